#include "store/base/ids.hpp"
#include "test/support/process_rig.hpp"

#include <whilst/text.hpp>

#include <boost/json.hpp>
#include <doctest/doctest.h>

#include <cstdlib>

namespace whilst::test {
namespace {

TEST_CASE_FIXTURE(process_rig, "the main job, with a real process") {
    model->call({job_call("slow", gate() + "; echo background done"), shell_call("fast", "echo meanwhile")});
    const auto running = begin();
    until_requests(2);
    CHECK(result("fast") == "meanwhile\n");
    CHECK(record_count() == 1);
    workspace.write("go");
    finish(running);
    CHECK(model->request_count() == 3);
    CHECK(events().at(0).at("result").at("content") == "background done\n");
    run(worker().async_close());
    CHECK(descendants().empty());
}

TEST_CASE_FIXTURE(process_rig, "a command has merged output, an empty stdin, no terminal and no descriptor of ours") {
    CHECK(foreground("echo one; echo two >&2; cat; echo three").content == "one\ntwo\nthree\n");
    CHECK(foreground("pwd").content == workspace.path().native() + "\n");
    CHECK(foreground("ls /proc/$$/fd; true").content == "0\n1\n2\n");
    CHECK(foreground("exec 3</dev/tty").status == job_status::failed);
    CHECK(foreground("echo $GIT_PAGER $EDITOR").content == "cat false\n");
    CHECK(foreground("yes | head -1; echo ${PIPESTATUS[0]}").content == "y\n141\n");
    CHECK(is_empty(workspace.path()));
    CHECK(is_empty(state.path()));
}

TEST_CASE_FIXTURE(process_rig, "a command may be of any length, need not be text, and is in no argv") {
    CHECK(foreground("x=" + std::string(1'000'000, 'y') + "; echo ${#x}").content == "1000000\n");
    CHECK(foreground("cat /proc/$$/cmdline /proc/$PPID/cmdline | grep -c unmistakable").content == "0\n");
    CHECK(foreground("printf '\xff' | od -An -tx1").content == " ff\n");
    CHECK(error_from([&] { foreground(std::string("echo a\0b", 8)); }).code() == "invalid_arguments");
}

TEST_CASE_FIXTURE(process_rig, "exit 9 and SIGKILL are told apart") {
    const job_end exited = end_of(submit("exit 9"));
    const job_end killed = end_of(submit("kill -KILL $$"));
    CHECK(exited.exit_code == 9);
    CHECK_FALSE(exited.signal);
    CHECK(killed.signal == 9);
    CHECK_FALSE(killed.exit_code);
    CHECK(killed.status == job_status::failed);
}

TEST_CASE_FIXTURE(process_rig, "a lone program's death by signal is the command's, and other commands are unchanged") {
    CHECK(foreground("sh -c 'echo \"it'\\''s\"; kill -KILL $$' 2>&1\n").signal == 9);
    CHECK(foreground("/bin/sh -c 'kill -KILL $$'").signal == 9);
    CHECK(foreground("env true # it's\necho 'second'").content == "second\n");
    CHECK(foreground("env echo one && echo two").content == "one\ntwo\n");
    CHECK(foreground("exit 3").exit_code == 3);
    CHECK(contains(foreground("time true").content, "real"));
    CHECK(contains(foreground("-x").content, "command not found"));
}

TEST_CASE_FIXTURE(process_rig, "a command that stops its keeper still meets its deadline") {
    const job_spec spec{.command = "kill -STOP $PPID; sleep 300", .timeout = duration(200)};
    CHECK(end_of(submit(spec)).status == job_status::timed_out);
}

TEST_CASE_FIXTURE(process_rig, "long output names its file only if there is one") {
    const job_record command = run(worker().jobs().async_run({.command = "seq 100000"}, {}));
    CHECK(contains(command.end->content, command.output_file()));
    CHECK(state.read(command.output_file()).ends_with("\n100000\n"));

    block(records.logs_folder());
    const std::string unsaved = foreground("seq 100000").content;
    CHECK(unsaved.starts_with("1\n2\n"));
    CHECK(unsaved.ends_with("\n100000\n"));
    CHECK(contains(unsaved, "could not be saved"));
}

TEST_CASE_FIXTURE(process_rig, "an end that cannot be stored is delivered, and leaves no keeper behind") {
    model->call({job_call("j", gate() + "; exit 5")});
    const auto running = begin();
    until_requests(2);
    block(records.records_folder());
    workspace.write("go");
    finish(running);
    CHECK(events().at(0).at("exit_code") == 5);
    restart(close_mode::cancel);
    until([] { return descendants().empty(); });

    std::filesystem::remove(records.records_folder());
    play("And now?");
    CHECK(records.load(std::string(events().at(0).at("job_id").as_string())).value().end.value().exit_code == 5);
}

TEST_CASE_FIXTURE(process_rig, "no page of output shows part of a secret") {
    options.secrets = {"sk-0123456789abcdef"};
    workspace.write("key", "a sk-0123456789abcdef z");
    model->call({job_call("j", "cat key")});
    play();
    model->call({call("q", "query_background_job", {{"job_id", "bg_0001"}, {"offset", 10}})});
    play();
    CHECK(result_json("q").at("output") == " z");
    CHECK(result_json("q").at("next_offset") == 12);
}

TEST_CASE_FIXTURE(process_rig, "cancel returns when the whole tree is gone") {
    const job_record job = submit(stubborn_tree);
    until_sleepers(3);
    CHECK(run(worker().jobs().async_cancel(job.id())).status() == job_status::cancelled);
    CHECK(sleepers() == 0);
}

TEST_CASE_FIXTURE(process_rig, "a deadline stops a command and keeps its output") {
    model->call({shell_call("f", "echo so far; sleep 300", {{"timeout_s", 1}}),
                 job_call("j", "trap 'exit 0' TERM; sleep 300 & wait", {{"timeout_s", 0.2}})});
    play();
    CHECK(failed_with("f", "shell_timeout"));
    CHECK(result("f").ends_with("\nso far\n"));
    CHECK(events().at(0).at("status") == "timed_out");
    CHECK(sleepers() == 0);
}

TEST_CASE_FIXTURE(process_rig, "exit, cancel and deadline racing give one end, the stored one") {
    for (int round = 0; round < 30; ++round) {
        const job_record job = submit(job_spec{.command = "true", .timeout = duration(1 + round % 5)});
        const auto cancelling = start(worker().jobs().async_cancel(job.id()));
        const job_end end = end_of(job);
        until([&] { return cancelling.done(); });
        const auto stored = json::parse(state.read(records.record_path(job.id())));
        REQUIRE(stored.at("status") == json::string_view(to_string(end.status)));
    }
    play();
    CHECK(events().size() == 30);
}

TEST_CASE_FIXTURE(process_rig, "what a command leaves behind is named, and lives until the close") {
    const job_end end = foreground("setsid sleep 300 & until grep -qx sleep /proc/$!/comm; do :; done; echo started");
    CHECK(end.status == job_status::completed);
    CHECK(contains(end.content, "started\n[left running"));
    CHECK(contains(end.content, "sleep 300 (pid "));
    CHECK(sleepers() == 1);
    run(worker().async_close());
    CHECK(descendants().empty());
}

TEST_CASE_FIXTURE(process_rig, "a flood of binary output keeps both ends within the cap") {
    options.processes.max_log_bytes = 200'000;
    const job_record job = submit("echo FIRST; head -c 20000000 /dev/urandom; echo; echo; echo; echo LAST");
    const job_end end = end_of(job);
    CHECK(end.output_bytes == 20'000'014);
    CHECK(end.content.size() <= text::result_limit);
    CHECK(text::valid_utf8(end.content) == end.content);
    const std::string log = state.read(job.output_file());
    CHECK(log.size() <= 200'000);
    CHECK(log.starts_with("FIRST\n"));
    CHECK(log.ends_with("LAST\n"));
}

TEST_CASE_FIXTURE(process_rig, "a secret is in no command's environment, and is masked in its record") {
    options.secrets = {"sk-0123456789abcdef"};
    workspace.write("key", "sk-0123456789abcdef");
    ::setenv("WHILST_TEST_ALIAS", "Bearer sk-0123456789abcdef", 1);
    const job_record job = submit("echo ${WHILST_TEST_ALIAS:-unset}; cat key");
    ::unsetenv("WHILST_TEST_ALIAS");
    CHECK(end_of(job).content == "unset\n[masked]");
}

TEST_CASE_FIXTURE(process_rig, "a job reports its exit and output after its record and log are deleted") {
    const job_record job = submit("echo before; touch printed; " + gate() + "; echo after; exit 4");
    until([&] { return workspace.has("printed"); });
    std::filesystem::remove_all(records.records_folder());
    std::filesystem::remove_all(records.logs_folder());
    workspace.write("go");
    const job_end end = end_of(job);
    CHECK(end.exit_code == 4);
    CHECK(end.content == "before\nafter\n");
    CHECK(record_count() == 1);
}

TEST_CASE_FIXTURE(process_rig, "a job that cannot be recorded, or has no keeper, does not start") {
    std::string code = "background_storage_error";
    SUBCASE("a link") {
        std::filesystem::create_directories(records.records_folder().parent_path());
        std::filesystem::create_directory_symlink(workspace.path(), records.records_folder());
    }
    SUBCASE("no keeper") {
        options.processes.keeper = workspace.path() / "missing";
        code = "shell_start_failed";
    }
    CHECK(error_from([&] { submit("touch ran"); }).code() == code);
    run(worker().async_close());
    CHECK_FALSE(workspace.has("ran"));
    CHECK(descendants().empty());
}

TEST_CASE_FIXTURE(process_rig, "close cancels jobs and waits for every process") {
    const job_record job = submit("setsid sleep 300 & sleep 300");
    until_sleepers(2);
    run(worker().async_close());
    CHECK(descendants().empty());
    CHECK(worker().jobs().find(job.id())->status() == job_status::cancelled);
    CHECK(records.load(job.id()).value().end.value().cancelled_by == canceller::shutdown);
}

TEST_CASE_FIXTURE(process_rig, "a keeper stores who cancelled its job") {
    model->call({job_call("j", "sleep 300")}).call({call("c", "cancel_background_job", {{"job_id", "bg_0001"}})});
    play();
    CHECK(result_json("c").at("cancelled_by") == "model");
    const std::string id(result_json("j").at("job_id").as_string());
    CHECK(records.load(id).value().end.value().cancelled_by == canceller::model);
}

TEST_CASE_FIXTURE(process_rig, "a command whose promotion cannot be recorded stays in the foreground, with its log") {
    const job_spec spec{.command = "seq 100000; touch printed; " + gate(), .id = store::random_uuid()};
    std::filesystem::create_directories(records.records_folder());
    std::filesystem::create_symlink(workspace.path(), store::draft_of(records.record_path(spec.id)));
    const auto command = start(worker().jobs().async_run(spec, {.may_promote = true}));
    until([&] { return workspace.has("printed"); });
    REQUIRE(worker().jobs().promote());
    until([&] { return is_empty(records.records_folder()); });
    workspace.write("go");
    CHECK(finish(command).handle.empty());
    CHECK(state.read(records.log_path(spec.id)).ends_with("\n100000\n"));
}

}  // namespace
}  // namespace whilst::test

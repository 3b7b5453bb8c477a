#include "runtime/linux/system.hpp"
#include "test/support/process_rig.hpp"

#include <doctest/doctest.h>

namespace whilst::test {
namespace {

bool has_open(pid_t process, const std::string& file) {
    std::error_code gone;
    const std::filesystem::directory_iterator open("/proc/" + std::to_string(process) + "/fd", gone);
    return std::any_of(open, {}, [&](const auto& entry) { return std::filesystem::read_symlink(entry, gone) == file; });
}

TEST_CASE_FIXTURE(process_rig, "a pipeline in one reply costs one wake-up, and waits for a service to be ready") {
    model->call({shell_call("s", gate() + "; touch up; echo Ready; sleep 300",
                            {{"name", "db"}, {"service", true}, {"notify_on", {"Ready"}}}),
                 shell_call("a", "test -e up", {{"name", "migrate"}, {"after", {"db"}}}),
                 shell_call("b", "echo last", {{"after", "migrate"}, {"timeout_s", 30}})});
    const auto running = begin();
    until_requests(2);
    CHECK(result_json("b").at("status") == "queued");
    workspace.write("go");
    finish(running);
    CHECK(model->request_count() == 3);
    REQUIRE(events().size() == 2);
    CHECK(events().back().at("result").at("content") == "last\n");
}

TEST_CASE_FIXTURE(process_rig, "nothing runs on an older success of a name whose latest call started no job") {
    model->call({shell_call("old", "true", {{"name", "build"}})});
    play();
    model->call({shell_call("bad", "true", {{"name", "build"}, {"odd", 1}}),
                 shell_call("now", "touch ran", {{"after", {"build"}}})});
    model->call(
        {shell_call("later", "touch ran", {{"after", {"build"}}}), shell_call("handle", "true", {{"name", "bg_7"}})});
    play();
    CHECK(failed_with("now", "background_job_not_found"));
    CHECK(failed_with("later", "background_job_not_found"));
    CHECK(failed_with("handle", "invalid_arguments"));
    CHECK(record_count() == 1);
}

TEST_CASE_FIXTURE(process_rig, "the queue goes on past a keeper that is killed, and its dependents are skipped") {
    options.limits = {.max_jobs = 1, .max_queued = 3};
    const job_record first = submit("sleep 300");
    const job_record dependent = submit({.command = "touch ran", .after = {first.id()}});
    const job_record next = submit("echo next");
    submit("true");
    CHECK(error_from([&] { submit("touch ran"); }).code() == "background_capacity");
    until_sleepers(1);
    kill_descendant(parent_of(descendants_running("sleep 300").front()));
    CHECK(end_of(next).content == "next\n");
    CHECK(end_of(dependent).status == job_status::skipped);
    CHECK(contains(end_of(dependent).content, "bg_0001"));
    CHECK_FALSE(workspace.has("ran"));
}

TEST_CASE_FIXTURE(process_rig, "closing cancels the queue, and starts none of it") {
    options.limits.max_jobs = 2;
    std::vector<job_record> submitted;
    submitted.reserve(20);
    for (int i = 0; i < 20; ++i) submitted.push_back(submit(i < 2 ? "sleep 300" : "touch ran"));
    run(worker().async_close());
    for (const job_record& job : submitted) CHECK(records.load(job.id()).value().status() == job_status::cancelled);
    CHECK_FALSE(workspace.has("ran"));
}

TEST_CASE_FIXTURE(process_rig, "a queued job that ends says that it never started") {
    workspace.write("sub/file");
    const job_record first = submit("sleep 300; true");
    until_sleepers(1);
    const job_record queued = submit({.command = "true", .after = {submit(gate()).id()}, .folder = "sub"});
    const auto its_keeper = [&] {
        auto found = descendants_running("whilst-keeper");
        std::erase_if(found, [&](pid_t one) { return !has_open(one, queued.output_file()); });
        return found.at(0);
    };
    job_status expected = job_status::interrupted;
    SUBCASE("it is cancelled") {
        expected = job_status::cancelled;
        run(worker().jobs().async_cancel(queued.id()));
    }
    SUBCASE("it fails to start") {
        expected = job_status::failed;
        std::filesystem::remove_all(workspace.path() / "sub");
        workspace.write("go");
    }
    SUBCASE("its keeper is asked to stop") {
        kill_descendant(its_keeper(), SIGTERM);
    }
    SUBCASE("its keeper is killed") {
        kill_descendant(its_keeper());
    }
    const job_end end = end_of(queued);
    CHECK(end.status == expected);
    CHECK(end.never_started);
    CHECK(contains(end.content, "never started"));
    CHECK_FALSE(run(worker().jobs().async_cancel(first.id())).end.value().never_started);
}

TEST_CASE_FIXTURE(process_rig, "a service that prints but is never ready is reported, to a later owner too") {
    options.processes.stall_after = duration(250);
    std::vector<job_notice::kind> told;
    const supervisor_options listening{
        .storage = options.storage,
        .processes = options.processes,
        .on_notice = [&](const auto&, const job_notice& notice) { told.push_back(notice.what); }};
    supervisor first(executor(), listening);
    const job_record service = run(first.async_submit(
        {.command = "while :; do echo waiting; sleep 0.01; done", .service = true, .bash = {.notify_on = {"Ready"}}}));
    until([&] { return std::ranges::count(told, job_notice::kind::not_ready) == 1; });
    run(first.async_close(close_mode::detach));
    supervisor second(executor(), listening);
    run(second.async_adopt({service}));
    until([&] { return std::ranges::count(told, job_notice::kind::not_ready) == 2; });
    run(second.async_close());
}

TEST_CASE_FIXTURE(process_rig, "a confined job that was queued before a rename can still write" *
                                   doctest::skip(os::landlock_level() < 2)) {
    const scratch home;
    options.storage.workspace = workspace.write("old/sub/file").parent_path().parent_path();
    const confinement sandbox(options.storage, {.mode = mode::automatic, .home = home.path()});
    job_spec spec{.command = "touch ran; cd ..; test -d sub && touch ran; true", .after = {submit(gate()).id()}};
    spec.bash.sandbox = sandbox.rules_for(confined::to_work);
    SUBCASE("in the workspace") {}
    SUBCASE("in a folder of it") {
        spec.folder = "sub";
    }
    const job_record job = submit(spec);
    rename(workspace.path() / "old", workspace.path() / "new");
    workspace.write("new/go");
    CHECK(end_of(job).status == job_status::completed);
    CHECK(workspace.has("new/ran"));
    CHECK_FALSE(workspace.has("old"));
}

TEST_CASE_FIXTURE(process_rig, "a name in another case means the job that the same reply gave it to") {
    model->call({shell_call("old", "true", {{"name", "build"}})});
    play();
    model->call(
        {shell_call("new", "false", {{"name", "build"}}), shell_call("d", "touch ran", {{"after", {"Build"}}})});
    play();
    CHECK(events().back().at("status") == "skipped");
    CHECK_FALSE(workspace.has("ran"));
}

}  // namespace
}  // namespace whilst::test

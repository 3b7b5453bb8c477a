#include "store/records/job_store.hpp"
#include "test/support/process_rig.hpp"

#include <doctest/doctest.h>

namespace whilst::test {
namespace {

struct lifetime_rig : process_rig {
    /// Has the model start `command` as a job, and ends the run at once.
    job_record start_job(const std::string& command, json::object more = {}) {
        options.wait_for_jobs = false;
        model->call({job_call("j", "echo >>runs; " + command, std::move(more))});
        play();
        options.wait_for_jobs = true;
        return worker().jobs().running().at(0);
    }

    job_record stored(const job_record& job) const { return records.load(job.id()).value(); }
    void until_stored_end(const job_record& job) {
        until([&] { return stored(job).end.has_value(); });
    }

    /// The keeper of the one `sleep 300` that is its shell's child.
    pid_t keeper_of_sleeper() {
        until_sleepers(2);
        for (const pid_t sleeper : descendants_running("sleep 300")) {
            if (::getsid(sleeper) != sleeper) return parent_of(parent_of(sleeper));
        }
        return 0;
    }
};

constexpr const char* two_sleepers = "echo so far; setsid sleep 300 & sleep 300; true";

TEST_CASE_FIXTURE(lifetime_rig, "a job that ends with no agent is told once, with its true result") {
    const job_record job = start_job(gate() + "; echo RESULT; exit 7");
    restart(close_mode::keep_jobs);
    workspace.write("go");
    until_stored_end(job);
    play("");
    REQUIRE(events().size() == 1);
    CHECK(events()[0].at("exit_code") == 7);
    CHECK(events()[0].at("result").at("content") == "RESULT\n");
    restart(close_mode::cancel);
    play("");
    CHECK(model->request_count() == 0);
    CHECK(workspace.read("runs") == "\n");
    until([] { return descendants().empty(); });
}

TEST_CASE_FIXTURE(lifetime_rig, "a re-attached job outlasts a close, and the deletion of its record") {
    const job_record job = start_job("echo before; " + gate() + "; exit 3");
    restart(close_mode::detach);
    const auto waiting = begin("");
    CHECK(run(worker().jobs().async_read(job.id(), 0, 0)).offset == 0);
    restart(close_mode::cancel);
    CHECK(stored(job).status() == job_status::running);

    std::filesystem::remove_all(records.records_folder());
    std::filesystem::remove_all(records.logs_folder());
    const auto running = begin("");
    workspace.write("go");
    finish(running);
    CHECK(events().at(0).at("exit_code") == 3);
    CHECK(events().at(0).at("result").at("content") == "before\n");
}

TEST_CASE_FIXTURE(lifetime_rig, "the deadline and the log's cap hold with no agent") {
    options.processes.max_log_bytes = 50'000;
    const job_record job = start_job("setsid sleep 300 & yes", {{"timeout_s", 1}});
    restart(close_mode::keep_jobs);
    until_stored_end(job);
    CHECK(stored(job).status() == job_status::timed_out);
    CHECK(stored(job).end->output_bytes > 50'000);
    CHECK(state.read(job.output_file()).size() <= 50'000);
    CHECK(sleepers() == 0);
}

TEST_CASE_FIXTURE(lifetime_rig, "if a keeper alone is killed, its whole job is ended and reported") {
    const job_record job = start_job(two_sleepers);
    const pid_t keeper = keeper_of_sleeper();
    until([&] { return !state.read(job.output_file()).empty(); });
    restart(close_mode::keep_jobs);
    const auto running = begin("");
    kill_descendant(keeper);
    finish(running);
    REQUIRE(events().size() == 1);
    CHECK(events()[0].at("status") == "interrupted");
    CHECK(events()[0].at("result").at("content") == "so far\n");
    until_sleepers(0);
}

TEST_CASE_FIXTURE(lifetime_rig, "if the launcher is killed too, the job's process group ends and the agent works on") {
    const job_record job = start_job(two_sleepers);
    const pid_t keeper = keeper_of_sleeper();
    const pid_t launcher = parent_of(keeper);
    kill_descendant(launcher);
    until([&] { return parent_of(keeper) != launcher; });
    kill_descendant(keeper);
    CHECK(end_of(job).status == job_status::interrupted);
    until_sleepers(1);
    CHECK(foreground("echo again").content == "again\n");
}

TEST_CASE_FIXTURE(lifetime_rig, "after a reboot a job is interrupted, once") {
    start_job("sleep 300");
    until_sleepers(1);
    restart(close_mode::keep_jobs);
    kill_all_descendants();
    play("");
    CHECK(events().at(0).at("result").at("error_code") == "background_interrupted");
    restart(close_mode::cancel);
    play("");
    CHECK(model->request_count() == 0);
}

TEST_CASE_FIXTURE(lifetime_rig, "an end that no agent has heard outlasts the emptying of the workspace") {
    const job_record job = start_job(gate() + "; echo RESULT; exit 7");
    restart(close_mode::keep_jobs);
    workspace.write("go");
    until([] { return descendants().empty(); });
    std::filesystem::remove_all(workspace.path());
    std::filesystem::create_directory(workspace.path());
    play("");
    CHECK(events().at(0).at("exit_code") == 7);
    CHECK(events().at(0).at("result").at("content") == "RESULT\n");
}

TEST_CASE_FIXTURE(lifetime_rig, "a job that is read before the first resumed run is still adopted") {
    const job_record job = start_job(gate() + "; exit 7");
    restart(close_mode::detach);
    run(worker().jobs().async_read(job.id(), 0, 100));
    const auto running = begin("");
    until([&] { return !worker().jobs().running().empty(); });
    workspace.write("go");
    finish(running);
    REQUIRE(events().size() == 1);
    CHECK(events()[0].at("exit_code") == 7);
}

TEST_CASE_FIXTURE(lifetime_rig, "a job ends truly in a workspace that has been moved") {
    const job_record job = start_job(gate() + "; exit 7");
    restart(close_mode::keep_jobs);
    until([&] { return workspace.has("runs"); });
    std::filesystem::rename(workspace.path(), state.path() / "moved");
    state.write("moved/go");
    until([] { return descendants().empty(); });
    CHECK(stored(job).end.value().exit_code == 7);
}

TEST_CASE_FIXTURE(lifetime_rig, "a record from a newer whilst is not guessed at") {
    const job_record job = start_job(gate() + "; exit 7");
    workspace.write("go");
    end_of(job);
    restart(close_mode::cancel);
    const std::string sound = state.read(records.record_path(job.id()));
    state.write(records.record_path(job.id()), R"({"format":3})");
    play("");
    CHECK(model->request_count() == 0);
    restart(close_mode::cancel);
    state.write(records.record_path(job.id()), sound);
    play("");
    CHECK(events().at(0).at("exit_code") == 7);
}

TEST_CASE_FIXTURE(lifetime_rig, "a damaged record is left as it is, and its job is not waited for in vain") {
    const job_record job = start_job(gate());
    workspace.write("go");
    end_of(job);
    restart(close_mode::cancel);
    const auto record = state.write(records.record_path(job.id()), "{\"format\":1,\"id\"");
    play("");
    CHECK(events().at(0).at("status") == "interrupted");
    CHECK(contains(events().at(0).at("result").at("content").as_string(), record.native()));
    CHECK(state.read(record) == "{\"format\":1,\"id\"");
}

TEST_CASE_FIXTURE(lifetime_rig, "only a detach lets leftovers and services run on") {
    play();
    foreground("setsid sleep 300 &");
    submit(job_spec{.command = "sleep 300", .service = true});
    until_sleepers(2);
    SUBCASE("a failed run") {
        restart(close_mode::keep_jobs);
        CHECK(sleepers() == 0);
    }
    SUBCASE("a detach") {
        const job_record service = worker().jobs().running().at(0);
        restart(close_mode::detach);
        CHECK(run(worker().jobs().async_cancel(service.id())).status() == job_status::cancelled);
        CHECK(sleepers() == 1);
    }
}

TEST_CASE_FIXTURE(lifetime_rig, "another process can cancel a job, and only its own agent hears of it") {
    const job_record job = start_job("sleep 300");
    int strangers_ends = 0;
    supervisor stranger(executor(), {.storage = options.storage, .on_end = [&](const auto&) { ++strangers_ends; }});
    CHECK(run(stranger.async_cancel(job.id())).status() == job_status::cancelled);
    run(stranger.async_close(close_mode::cancel));
    end_of(job);
    play("And now?");
    CHECK(events().at(0).at("status") == "cancelled");
    CHECK(events().at(0).at("cancelled_by") == "user");
    CHECK(strangers_ends == 0);
}

TEST_CASE_FIXTURE(lifetime_rig, "with no agent, a job's group dies with its keeper and launcher") {
    job_spec spec{.command = "trap '' HUP TERM; sleep 300 & sleep 300"};
    SUBCASE("a plain job") {}
    SUBCASE("a job with a terminal") {
        spec.bash.interactive = true;
    }
    SUBCASE("a terminal's foreground group") {
        spec = {.command = "set -m; sleep 300 | sleep 300; true", .bash = {.interactive = true}};
    }
    play();
    const job_record job = submit(spec);
    until_sleepers(2);
    restart(close_mode::keep_jobs);
    const auto keepers = descendants_running("whilst-keeper");
    for (const int signal : {SIGSTOP, SIGKILL}) {
        for (const pid_t process : keepers) kill_descendant(process, signal);
    }
    until([] { return descendants().empty(); });
    CHECK(end_of(job).status == job_status::interrupted);
}

TEST_CASE_FIXTURE(lifetime_rig, "a service's stdin stays open, and another job's is empty") {
    job_spec spec{.command = "read -t 0 && exit 9; touch up; cat", .service = true};
    SUBCASE("although a standby shell is there") {
        foreground("true");
        until([] { return waiting_shells().size() == 2; });
    }
    SUBCASE("with watched output") {
        spec.bash.notify_on = {"ready"};
    }
    SUBCASE("after it was queued") {
        spec.after = {submit(gate()).id()};
    }
    const job_record service = submit(spec);
    workspace.write("go");
    until([&] { return workspace.has("up") || stored(service).end; });
    CHECK(end_of(submit("cat")).status == job_status::completed);
    CHECK(run(worker().jobs().async_cancel(service.id())).status() == job_status::cancelled);
}

}  // namespace
}  // namespace whilst::test

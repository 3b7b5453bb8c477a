#include "test/support/process_rig.hpp"

#include <doctest/doctest.h>

namespace whilst::test {
namespace {

TEST_CASE_FIXTURE(process_rig, "a promoted command is the same process, with all its output") {
    model->call({shell_call("s", "echo >>runs; echo early; touch printed; " + gate() + "; echo late")});
    const auto running = begin();
    until([&] { return workspace.has("printed"); });
    REQUIRE(worker().jobs().promote());
    until_requests(2);
    CHECK(result_json("s").at("output") == "early\n");
    workspace.write("go");
    finish(running);
    CHECK(events().at(0).at("result").at("content") == "early\nlate\n");
    CHECK(workspace.read("runs") == "\n");
}

TEST_CASE_FIXTURE(process_rig, "live output is plain, and a read stops short of a split character") {
    model->call(
        {shell_call("j", R"(printf '\e[1m10%%\r99%%\e[0m\n\xe6\xb1'; )" + gate() + R"(; printf '\x89\n'; sleep 300)",
                    {{"service", true}})});
    play();
    const auto query_at = [&](const char* id, std::uint64_t offset, std::uint64_t total) {
        const std::string job = worker().jobs().running().at(0).id();
        while (run(worker().jobs().async_read(job, 0, 0)).total < total) {
        }
        model->call({call(id, "query_background_job", {{"job_id", "bg_0001"}, {"offset", offset}})});
        play();
        return result_json(id);
    };
    const auto first = query_at("q1", 0, 18);
    CHECK(first.at("output") == "10%\n99%\n");
    CHECK(first.at("next_offset") == 16);
    workspace.write("go");
    CHECK(query_at("q2", 16, 20).at("output") == "汉\n");
}

TEST_CASE_FIXTURE(process_rig, "a question on a terminal is noticed and answered") {
    options.processes.stall_after = duration(50);
    model->call(
        {shell_call("j", "read -p 'Overwrite? (y/n) ' reply </dev/tty && echo got-$reply", {{"interactive", true}})});
    const auto running = begin();
    const auto is_prompt = [](const json::object& event) { return event.at("reason") == "prompt"; };
    until([&] { return std::ranges::any_of(events("job_stalled"), is_prompt); });
    model->call({call("t", "send_job_input", {{"job_id", "bg_0001"}, {"text", "y\n"}})});
    worker().send("Say yes.");
    finish(running);
    CHECK(events().at(0).at("result").at("content") == "Overwrite? (y/n) y\ngot-y\n");
}

TEST_CASE_FIXTURE(process_rig, "only an interactive job takes input") {
    const job_record job = submit("sleep 300");
    CHECK(error_from([&] { run(worker().jobs().async_type(job.id(), "y\n")); }).code() == "background_job_state");
}

TEST_CASE_FIXTURE(process_rig, "a line that matched with no agent is told after a resume, once") {
    options.wait_for_jobs = false;
    model->call({shell_call("s", gate() + "; echo ready; sleep 300", {{"service", true}, {"notify_on", {"ready"}}})});
    play();
    restart(close_mode::detach);
    workspace.write("go");
    until_sleepers(1);
    options.wait_for_jobs = true;
    play("");
    CHECK(events("job_output").size() == 1);
    restart(close_mode::detach);
    play("");
    restart(close_mode::cancel);
    CHECK(sleepers() == 0);
    play("");
    CHECK(model->request_count() == 0);
    play("And now?");
    CHECK(events("job_output").size() == 1);
    CHECK(events().at(0).at("status") == "cancelled");
}

TEST_CASE_FIXTURE(process_rig, "typing gives the job's status as it is afterwards") {
    options.clock = time;
    model->call({shell_call("j", "read reply; exit 3", {{"interactive", true}})});
    model->call({call("t", "send_job_input", {{"job_id", "bg_0001"}, {"text", "y\n"}})});
    const auto running = begin();
    until([&] { return time->delays.contains(duration(250)) && worker().jobs().running().empty(); });
    time->advance(duration(250));
    finish(running);
    CHECK(result_json("t").at("status") == "failed");
    CHECK(result_json("t").at("exit_code") == 3);
    CHECK(events().size() == 1);
}

}  // namespace
}  // namespace whilst::test

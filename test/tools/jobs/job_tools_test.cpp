#include "test/support/agent_rig.hpp"

#include <whilst/tool_server.hpp>
#include <whilst/tools/standard.hpp>

#include <doctest/doctest.h>

namespace whilst::test {

TEST_CASE_FIXTURE(agent_rig, "through a tool server, a wait for a service ends when that is ready, and says so") {
    tool_server server(executor(), options);
    const json::object serve{{"command", "serve"}, {"service", true}, {"notify_on", {"READY"}}, {"name", "srv"}};
    run(server.call("shell", serve));
    const auto waiting = start(server.call("wait_background_jobs", {{"job_ids", {"srv"}}}));
    settle();
    jobs->jobs.at(0)->tell({job_notice::kind::matched, "READY"});
    settle();
    time->advance(std::chrono::seconds(1));
    CHECK(contains(finish(waiting).text, R"("ready":true)"));
    run(server.close());
}

TEST_CASE_FIXTURE(agent_rig, "a wait with no limit of its own lasts for the default that the tools were made with") {
    options.tools = tools::job_tools({.default_wait = std::chrono::seconds(50)});
    options.tools.push_back(tools::shell());
    model->call(
        {job_call("job", "make"), call("wait", "wait_background_jobs", {{"job_ids", json::array(1, "bg_0001")}})});
    begin();
    until([&] { return time->last_delay == std::chrono::seconds(50); });
    time->advance(std::chrono::seconds(50));
    until_requests(2);
    CHECK(result_json("wait").at("jobs").at(0).at("status") == "running");
}

}  // namespace whilst::test

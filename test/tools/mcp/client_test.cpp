#include "test/support/processes.hpp"
#include "test/tools/mcp/mcp_agent.hpp"

#include <doctest/doctest.h>

namespace whilst::test {
namespace {

using namespace std::chrono_literals;

constexpr const char* picture_answer = R"({"result":{"content":[{"type":"image","data":"R0lGODlh"}]}})";

TEST_CASE_FIXTURE(mcp_agent, "a quick call gives its text and its pictures, and makes no job") {
    connect();
    for (const char* answer :
         {text_answer, picture_answer, R"({"result":{"isError":true}})", R"({"error":{"message":"no"}})"})
        script.will_answer("tools/call", answer);
    model->call(
        {call("a", "mcp__s__act"), call("b", "mcp__s__act"), call("c", "mcp__s__act"), call("d", "mcp__s__act")});
    play();
    CHECK(result("a") == "THE-RESULT");
    CHECK(result("b") == "[a picture]");
    CHECK(model->last_request().at(3)->pictures.at(0).media_type == "image/gif");
    CHECK(failed_with("c", "tool_failed"));
    CHECK(result("d") == "Error [tool_failed]: no");
    CHECK(record_count() == 0);
}

TEST_CASE_FIXTURE(mcp_agent, "start waits five seconds, and a server that is later is reached through the pair") {
    script.ignored = {"tools/list"};
    client.emplace(executor(), settings, options);
    std::optional<std::exception_ptr> started;
    client->start([&](const std::exception_ptr& failure) { started = failure; });
    until([&] { return script.count("tools/list") == 1; });
    time->advance(4999ms);
    settle();
    CHECK_FALSE(started);
    time->advance(1ms);
    until([&] { return started.has_value(); });
    CHECK(client->describe() == std::vector<std::string>{"s: starting"});
    client->add_to(options);
    CHECK(options.tools.size() == own_tools.size() + 2);

    script.answer_now(R"({"result":{"tools":[{"name":"late"}]}})");
    run(client->start());
    script.will_answer("tools/call", text_answer);
    model->call({call("c", "call_mcp_tool", {{"name", "mcp__s__late"}, {"arguments", {{"a", 1}}}})});
    play();
    CHECK(result("c") == "THE-RESULT");
    CHECK(script.last("tools/call").at("params").at("arguments").at("a") == 1);
}

TEST_CASE_FIXTURE(mcp_agent, "forty tools are listed, and more are searched for") {
    json::array& tools = script.tools.emplace_array();
    for (int i = 0; i < 40; ++i) tools.push_back({{"name", "t" + std::to_string(i)}, {"description", "Common."}});
    connect();
    CHECK(options.tools.size() == own_tools.size() + 42);
    close_client();
    tools.push_back(json::parse(R"({"name":"common","inputSchema":{"required":["needed"]}})"));
    connect();
    CHECK(options.tools.size() == own_tools.size() + 2);
    model->call({call("f", "find_mcp_tools", {{"query", "COMMON"}}), call("n", "find_mcp_tools", {{"query", "zzz"}}),
                 call("e", "find_mcp_tools"), call("u", "call_mcp_tool", {{"name", "shell"}}),
                 call("v", "call_mcp_tool", {{"name", "mcp__s__common"}})});
    play();
    CHECK(result("f").starts_with("Server s: ready, 41 tools, revision 2026-07-28\n\nmcp__s__common: \nArguments: {"));
    CHECK(result("f").ends_with("\nmcp__s__t38\nmcp__s__t39\n"));
    CHECK(contains(result("n"), "No tool matches"));
    CHECK(contains(result("e"), "mcp__s__t39"));
    CHECK(failed_with("u", "unknown_tool"));
    CHECK(failed_with("v", "invalid_arguments"));
}

TEST_CASE_FIXTURE(mcp_agent, "a call's timeout names the server's setting, and cancels the request") {
    settings.servers[0].timeout = 3s;
    connect();
    const auto running = begin_call();
    time->advance(3s);
    finish(running);
    CHECK(
        result("c0") ==
        "Error [tool_timeout]: stopped after 3 s. The user can raise \"timeout\" in the settings of the MCP server s.");
    until([&] { return !script.http.is_open(script.waiting); });
}

TEST_CASE_FIXTURE(mcp_agent, "a slow call becomes a job, whose hooks see the call's own arguments") {
    add_hook();
    connect();
    const auto running = begin_call({{"word", "hi"}});
    promote();
    CHECK(result_json("c0").at("status") == "running");
    script.answer_now(text_answer);
    finish(running);
    CHECK(last_content() == "THE-RESULT");
    CHECK(hook_inputs == std::vector<json::object>(2, {{"word", "hi"}}));
}

TEST_CASE_FIXTURE(mcp_agent, "a task is followed as a job, whose hooks see the call's own arguments") {
    json::object arguments{{"word", "hi"}};
    bool is_late = false;
    SUBCASE("at once") {}
    SUBCASE("after promotion") {
        is_late = true;
    }
    SUBCASE("with no arguments") {
        arguments.clear();
    }
    add_hook();
    connect();
    const auto running = begin_task(is_late, arguments);
    script.answer_now(task_completed);
    finish(running);
    CHECK(last_content() == "THE-RESULT");
    CHECK(record_count() == 1);
    CHECK(hook_inputs == std::vector<json::object>(is_late ? 2 : 1, arguments));
}

TEST_CASE_FIXTURE(mcp_agent, "an answer that comes whilst the promotion's hooks run is the job's") {
    const char* answer = task_answer;
    std::string content = "THE-RESULT";
    SUBCASE("a task") {
        script.will_answer("tasks/get", task_completed);
    }
    SUBCASE("a picture") {
        answer = picture_answer;
        content = "[a picture was left out, since a job's result is only text]";
    }
    holds_hooks = true;
    add_hook();
    connect();
    const auto running = begin_call();
    time->advance(settings.promote_after);
    until([&] { return !hook_inputs.empty(); });
    script.answer_now(answer);
    until([&] { return worker().jobs().running().empty(); });
    holds_hooks = false;
    hooks_released.notify_all();
    finish(running);
    CHECK(last_content() == content);
    for (const auto& one : model->last_request()) CHECK(one->pictures.empty());
}

awaitable<void> do_steps_apart(std::function<void()> first, int steps, std::function<void()> second) {
    first();
    for (int i = 0; i < steps; ++i) co_await yield();
    second();
}

TEST_CASE_FIXTURE(mcp_agent, "at whichever step of promotion a task comes, its result is fetched") {
    connect();
    const std::function<void()> answer = [this] { script.answer_now(task_answer); };
    const std::function<void()> make_due = [this] { time->advance(settings.promote_after); };
    constexpr int widest = 24;
    std::set<bool> was_promoted;
    for (int round = 0; round < 2 * widest; ++round) {
        script.will_answer("tasks/get", task_completed);
        const auto running = begin_call();
        const int lead = widest - round;
        run(lead > 0 ? do_steps_apart(answer, lead, make_due) : do_steps_apart(make_due, -lead, answer));
        finish(running);
        was_promoted.insert(result_json("c" + std::to_string(round)).contains("output"));
        CHECK(std::ssize(events()) == round + 1);
        CHECK(last_content() == "THE-RESULT");
    }
    CHECK(was_promoted.size() == 2);
}

TEST_CASE_FIXTURE(mcp_agent, "a task is left running by a close, and the next agent collects it") {
    bool is_late = false;
    SUBCASE("made at once") {}
    SUBCASE("made after promotion") {
        is_late = true;
    }
    connect();
    begin_task(is_late);
    restart(close_mode::keep_jobs);
    close_client();
    connect();
    script.will_answer("tasks/get", task_completed);
    play("");
    CHECK(last_content() == "THE-RESULT");
    CHECK(script.count("tools/call") == 1);
    CHECK(script.count("tasks/cancel") == 0);
}

TEST_CASE_FIXTURE(mcp_agent, "a task whose server is no longer configured fails") {
    connect();
    begin_task(false);
    restart(close_mode::keep_jobs);
    close_client();
    settings.servers[0].name = "other";
    connect();
    play("");
    CHECK(last_content() == "its MCP server is no longer configured");
}

TEST_CASE("a task is cancelled on the server when its job is stopped") {
    for (const bool is_late : {false, true}) {
        for (const std::string how : {"cancelled", "timed_out", "closed"}) {
            mcp_agent one;
            one.settings.servers[0].timeout = 1h;
            one.script.will_answer("tasks/cancel", R"({"result":{}})");
            one.connect();
            const auto running = one.begin_task(is_late);
            if (how == "cancelled") one.run(one.worker().jobs().async_cancel_all());
            if (how == "timed_out") one.time->advance(1h);
            if (how == "closed") one.run(one.worker().async_close());
            one.until([&] { return running.done(); });
            one.run(one.client->close());
            CHECK(one.script.count("tasks/cancel") == 1);
        }
    }
}

TEST_CASE_FIXTURE(mcp_agent, "a task that cannot become a job is cancelled on the server") {
    options.limits = {.max_jobs = 1, .max_queued = 0};
    options.wait_for_jobs = false;
    connect();
    script.will_answer("tools/call", task_answer);
    model->call({job_call("j", "work"), call("c", "mcp__s__act")});
    play();
    CHECK(failed_with("c", "background_capacity"));
    until([&] { return script.count("tasks/cancel") == 1; });
}

TEST_CASE("a workspace's client uses its folder, limit on descriptors and clock, and leaves its launcher running") {
    const process_guard guard;
    loop events;
    const scratch folder;
    const scratch state;
    const auto time = std::make_shared<manual_clock>(events.executor());
    workspace_options options;
    options.storage = {folder.path(), state.path()};
    options.processes.descriptor_limit = 77;
    options.clock = time;
    const workspace home(events.executor(), options);
    const mcp_server_options mute{.name = "s", .command = {"bash", "-c", "ulimit -n >limit; exec cat >/dev/null"}};
    mcp_client client(home, {.servers = {mute}, .patience = 1s});
    const auto starting = events.start(client.start());
    events.until([&] { return !descendants_running("cat").empty(); });
    CHECK(folder.read("limit") == "77\n");
    const pid_t launcher = parent_of(parent_of(descendants_running("cat").at(0)));
    time->advance(1s);
    events.finish(starting);

    bool is_closed = false;
    client.close([&](const std::exception_ptr& failure) { is_closed = !failure; });
    events.until([&] { return is_closed; });
    CHECK(descendants_running("cat").empty());
    CHECK(std::ranges::count(descendants(), launcher) == 1);
    events.run(home.async_close());
}

}  // namespace
}  // namespace whilst::test

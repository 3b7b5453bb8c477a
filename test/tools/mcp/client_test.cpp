#include "test/support/agent_rig.hpp"
#include "test/support/processes.hpp"
#include "test/tools/mcp/scripted_mcp.hpp"

#include <whilst/rules.hpp>

#include <doctest/doctest.h>

namespace whilst::test {
namespace {

using namespace std::chrono_literals;

constexpr const char* picture_answer = R"({"result":{"content":[{"type":"image","data":"R0lGODlh"}]}})";

/// An agent whose client has one modern server on loopback.
struct mcp_agent : agent_rig {
    mcp_agent() { script.is_modern = true; }
    mcp_agent(const mcp_agent&) = delete;
    mcp_agent& operator=(const mcp_agent&) = delete;
    ~mcp_agent() {
        run(worker().async_close());
        close_client();
    }

    void connect() {
        client.emplace(executor(), settings, options);
        run(client->start());
        options.tools = own_tools;
        client->add_to(options);
    }

    void close_client() {
        const auto closing = start(client->close());
        until([&] { return time->advance(1ms), closing.done(); });
    }

    /// Keeps what the PostToolUse hooks are given. They pass it once `holds_hooks` is false.
    void add_hook() {
        options.hooks.push_back({hook_event::post_tool_use, {"mcp__s"}, std::bind_front(&mcp_agent::on_hook, this)});
    }

    awaitable<hook_output> on_hook(const hook_input& input) {
        hook_inputs.push_back(input.tool_input);
        while (holds_hooks) co_await hooks_released.wait();
        co_return hook_output{};
    }

    /// Starts a run with one call, and waits until the server has that.
    pending<run_result> begin_call(const json::object& arguments = {}) {
        const std::size_t before = script.count("tools/call");
        model->call({call("c" + std::to_string(before), "mcp__s__act", arguments)});
        auto running = begin();
        until([&] { return script.count("tools/call") > before; });
        return running;
    }

    void promote() {
        time->advance(settings.promote_after);
        until_requests(2);
    }

    /// Has the call make a task, which it does at once or after promotion, and waits for the first poll.
    pending<run_result> begin_task(bool is_late, const json::object& arguments = {}) {
        auto running = begin_call(arguments);
        if (is_late) promote();
        script.answer_now(task_answer);
        until([&] { return script.count("tasks/get") == 1 && model->request_count() == 2; });
        return running;
    }

    json::value last_end() const { return events().back(); }
    std::string last_content() const { return std::string(last_end().at("result").at("content").as_string()); }

    scripted_http_mcp script{*this};
    mcp_options settings{.servers = {{.name = "s", .url = script.http.url()}}};
    std::vector<tool> own_tools = options.tools;
    std::optional<mcp_client> client;
    std::vector<json::object> hook_inputs;
    bool holds_hooks = false;
    condition hooks_released{executor()};
};

TEST_CASE_FIXTURE(mcp_agent,
                  "a rule or a hook allows only the tool that it names, among others that look alike to a provider") {
    script.tools = json::parse(R"([{"name":"a.b"},{"name":"a_b"}])");
    own_tools.clear();
    connect();
    std::string allowed = "dotted";
    options.approver = nullptr;
    options.policy = default_policy;
    SUBCASE("a rule") {
        options.policy = make_rule_policy(std::vector<rule>{{permission::allow, "mcp__s__a.b"}}, {}, workspace.path());
    }
    SUBCASE("a hook") {
        allowed = "plain";
        options.hooks.push_back(
            {hook_event::pre_tool_use, {"mcp__s__a_b"}, [](const hook_input&) -> awaitable<hook_output> {
                 hook_output output;
                 output.decision.emplace().permission = permission::allow;
                 co_return output;
             }});
    }
    script.will_answer("tools/call", text_answer);
    model->call({call("dotted", options.tools.at(0).spec.name), call("plain", options.tools.at(1).spec.name)});
    play();
    CHECK(result(allowed) == "THE-RESULT");
    CHECK(failed_with(allowed == "plain" ? "dotted" : "plain", "permission_denied"));
}

/// Has the log of a finished job of the tool `a.b`, whose hook hides any text that has `RESULT`.
struct mcp_log : mcp_agent {
    void make_log(int other_tools) {
        script.tools = json::parse(R"([{"name":"a.b"}])");
        for (int i = 0; i < other_tools; ++i)
            script.tools.as_array().push_back(json::object{{"name", std::to_string(i)}});
        connect();
        const auto redact = [](const hook_input& input) -> awaitable<hook_output> {
            hook_output output;
            if (contains(input.text, "RESULT")) output.updated_output = "[redacted]";
            co_return output;
        };
        options.hooks.push_back({hook_event::post_tool_use, {"/a\\.b$/"}, redact});
        add_hook();
        script.will_answer("tools/call", task_answer);
        script.will_answer("tasks/get", task_completed);
        model->call({call("c", "call_mcp_tool", {{"name", "mcp__s__a_b"}})});
        play();
        log = last_end().at("output_file").as_string().c_str();
        REQUIRE(contains(state.read(log), "THE-RESULT"));
        restart(close_mode::cancel);
        hook_inputs.clear();
    }

    std::string read_log() {
        model->call({call("log", "read_file", {{"path", log.native()}})});
        play();
        return result("log");
    }

    std::filesystem::path record() const {
        return records().records_folder() / log.filename().replace_extension("json");
    }

    std::filesystem::path log;
};

TEST_CASE_FIXTURE(mcp_log,
                  "a read of a job's log passes the hooks of the server's tool that wrote it, and no other's") {
    SUBCASE("a tool in the model's list") {
        make_log(10);
    }
    SUBCASE("one of too many to list") {
        make_log(50);
    }
    CHECK(read_log() == "[redacted]");
    CHECK(hook_inputs.size() == 1);
    state.write(log, state.read(log) + "\nRESULT=" + std::string(600, 'x') + " NEEDLE\n");
    model->call({call("short", "grep", {{"pattern", "THE-"}, {"path", log.parent_path().native()}}),
                 call("long", "grep", {{"pattern", "NEEDLE"}, {"path", log.parent_path().native()}})});
    play();
    CHECK(result("short") == "[redacted]");
    CHECK(result("long").ends_with(":[redacted]\n"));
}

TEST_CASE_FIXTURE(mcp_log, "a log whose record is damaged is withheld, since its hooks are not known") {
    make_log(50);
    options.conversation.clear();
    state.write(record(), "{junk");
    CHECK(contains(read_log(), record().filename().native()));
    CHECK(failed_with("log", "hook_blocked"));
}

TEST_CASE_FIXTURE(mcp_log, "a log that has no record passes the hooks of every listed tool") {
    make_log(1);
    options.conversation.clear();
    REQUIRE(std::filesystem::remove(record()));
    CHECK(read_log() == "[redacted]");
}

TEST_CASE_FIXTURE(mcp_agent, "a hook in the server's spelling sees the end of a task, after a restart too") {
    script.tools = json::parse(R"([{"name":"a.b"}])");
    own_tools.clear();
    connect();
    options.hooks.push_back({hook_event::post_tool_use, {"/a\\.b$/"}, std::bind_front(&mcp_agent::on_hook, this)});
    script.will_answer("tools/call", task_answer);
    model->call({call("c", "mcp__s__a_b")});
    begin();
    until([&] { return script.count("tasks/get") == 1 && model->request_count() == 2; });
    restart(close_mode::detach);
    const auto running = begin("");
    until([&] { return script.count("tasks/get") == 2; });
    script.answer_now(R"({"result":{"status":"completed","result":{"content":[]}}})");
    finish(running);
    CHECK(hook_inputs.size() == 1);
}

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

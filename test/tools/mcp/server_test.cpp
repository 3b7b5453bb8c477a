#include "test/tools/mcp/server_rig.hpp"

#include <doctest/doctest.h>

namespace whilst::test {
namespace {

using namespace std::chrono_literals;

/// A link to a script, with no I/O.
struct fake_link : mcp::link {
    fake_link(rpc::peer& peer, const mcp::client_parts& parts, scripted_mcp& server)
        : link(peer, parts), script(server), changed(parts.processes.get_executor()) {}

    awaitable<void> run() override {
        while (cause_of_loss.empty()) co_await changed.wait();
        throw error(errc::tool_failed, cause_of_loss);
    }

    awaitable<void> close() override {
        is_closed = true;
        co_return;
    }

    void post(const json::value& message) override {
        if (json::value answer = script.hear(message); !answer.is_null()) send(std::move(answer));
    }

    void send(json::value message) { peer_.receive(std::move(message)); }

    scripted_mcp& script;
    condition changed;
    std::string cause_of_loss;
    bool is_closed = false;
};

struct faked_server : server_rig {
    faked_server() {
        make_link = [this](rpc::peer& peer, const mcp_server_options&, const mcp::client_parts& given) {
            return links.emplace_back(std::make_shared<fake_link>(peer, given, script));
        };
    }
    faked_server(const faked_server&) = delete;
    faked_server& operator=(const faked_server&) = delete;
    ~faked_server() { close(); }

    void send(std::string_view message) {
        links.back()->send(json::parse(message));
        settle();
    }

    void answer(std::string_view method, std::string_view text) {
        json::object message = json::parse(text).as_object();
        message["id"] = script.last(method).at("id");
        send(json::serialize(message));
    }

    void lose(std::string cause) {
        links.back()->cause_of_loss = std::move(cause);
        links.back()->changed.notify_all();
        settle();
    }

    pending<json::value> follow() {
        script.will_answer("tools/call", task_answer);
        return start(host->follow(finish(call()), log));
    }

    scripted_mcp script;
    std::vector<std::shared_ptr<fake_link>> links;
};

constexpr const char* list_changed = R"({"method":"notifications/tools/list_changed"})";

TEST_CASE_FIXTURE(faked_server, "a modern server gets no initialize, and each request names the revision") {
    script.is_modern = true;
    CHECK(connect() == "s: ready, 1 tool, revision 2026-07-28");
    CHECK(script.count("initialize") == 0);
    const json::value meta = script.last("tools/list").at("params").at("_meta");
    CHECK(meta.at(mcp_version_key) == modern_mcp);
    CHECK(meta.at(mcp_capabilities_key).at("extensions").at(mcp_tasks_extension).is_object());
}

TEST_CASE_FIXTURE(faked_server, "a legacy server is initialised, whatever it makes of the probe") {
    SUBCASE("an unknown method") {}
    SUBCASE("an empty result") {
        script.will_answer("server/discover", R"({"result":{}})");
    }
    SUBCASE("a list of legacy revisions") {
        script.will_answer("server/discover", R"({"error":{"code":-32022,"data":{"supported":["2025-11-25"]}}})");
    }
    CHECK(connect() == "s: ready, 1 tool, revision 2025-11-25");
    CHECK(script.heard.at(2).at("method") == "notifications/initialized");
    CHECK(script.last("tools/list").at("params") == json::object());
    CHECK(problems.empty());
}

TEST_CASE_FIXTURE(faked_server, "after two seconds of silence, initialize tells which kind a server is") {
    SUBCASE("legacy") {}
    SUBCASE("modern, and slow to start") {
        script.is_modern = true;
    }
    script.ignored = {"server/discover"};
    begin();
    script.ignored.clear();
    advance(1999ms);
    CHECK(host->describe() == "s: starting");
    advance(1ms);
    CHECK(host->describe().ends_with(script.is_modern ? modern_mcp : "2025-11-25"));
    CHECK(links.size() == 1);
}

TEST_CASE_FIXTURE(faked_server, "a child that dies of the probe is started again without it, in silence") {
    script.ignored = {"server/discover"};
    begin();
    lose("it crashed");
    CHECK(host->describe() == "s: ready, 1 tool, revision 2025-11-25");
    CHECK(script.count("server/discover") == 1);
    CHECK(links.at(0)->is_closed);
    CHECK(problems.empty());
}

TEST_CASE_FIXTURE(faked_server, "a server that cannot start is reported with the cause") {
    settings.url = "unused";
    std::string cause;
    SUBCASE("its settings") {
        cause = settings.problem = "TOKEN is not set";
    }
    SUBCASE("a check") {
        cause = "not trusted";
        settings.check = [&] { return cause; };
    }
    SUBCASE("silence") {
        script.ignored = {"initialize"};
        cause = "it has not answered in 60 s";
    }
    SUBCASE("no list") {
        script.ignored = {"tools/list"};
        cause = "it has not listed its tools in 60 s";
    }
    SUBCASE("a revision that would break a header") {
        script.will_answer("initialize", R"({"result":{"protocolVersion":"1\r\nA: b"}})");
        cause = "its answer to initialize has no revision";
    }
    SUBCASE("a refusal with no words") {
        script.will_answer("initialize", R"({"error":{}})");
        cause = "it gave no reason";
    }
    SUBCASE("a list without end") {
        for (int page = 0; page < 1100; ++page) script.will_answer("tools/list", R"({"result":{"nextCursor":""}})");
        cause = "its list of tools has no end";
    }
    begin();
    advance(60s);
    CHECK(host->describe() == "s: failed: " + cause);
    CHECK(problems == std::vector<std::string>{"the MCP server s has failed: " + cause});
    for (const auto& one : links) CHECK(one->is_closed);
}

TEST_CASE_FIXTURE(faked_server, "a list is read page by page, and a server with no tools is not asked") {
    script.will_answer("tools/list", R"({"result":{"tools":[{"name":"a"},{"name":""},4],"nextCursor":""}})");
    CHECK(contains(connect(), "2 tools"));
    CHECK(script.last("tools/list").at("params").at("cursor") == "");
    close();
    script.capabilities = json::object();
    CHECK(contains(connect(), "0 tools"));
    CHECK(script.count("tools/list") == 2);
}

TEST_CASE_FIXTURE(faked_server,
                  "a lost server fails its calls, which are not repeated, and the next call restarts it") {
    connect();
    for (std::size_t deaths = 1; deaths <= 2; ++deaths) {
        const auto first = call();
        const auto second = call();
        lose("it crashed");
        for (const auto& one : {first, second})
            CHECK(failure_of(one) ==
                  "interrupted: the server was lost, and may have done all, part or none of this: it crashed");
        advance(1h);
        CHECK(links.size() == deaths);
        CHECK(problems.size() == deaths);
        CHECK(script.count("tools/call") == 2 * deaths);
    }
}

TEST_CASE_FIXTURE(faked_server, "a restart is checked, and a cause that repeats is reported once") {
    std::string objection;
    settings.check = [&] { return objection; };
    connect();
    lose("it crashed");
    objection = "its script has changed";
    for (int i = 0; i < 3; ++i) CHECK(contains(failure_of(call()), objection));
    CHECK(problems.size() == 2);
    CHECK(links.size() == 1);
}

TEST_CASE_FIXTURE(faked_server, "a changed list is read again, and the old one stands whilst that fails") {
    connect();
    const auto made = call();
    script.tools = json::parse(R"([{"name":"act"},{"name":"new"}])");
    script.will_answer("tools/list", R"({"error":{"code":1,"message":"busy"}})");
    send(list_changed);
    advance(999ms);
    CHECK(host->tools().size() == 1);
    advance(1ms);
    CHECK(host->tools().size() == 2);
    for (int i = 0; i < 100; ++i) send(list_changed);
    advance(20ms);
    advance(20ms);
    CHECK(script.count("tools/list") == 4);
    answer("tools/call", text_answer);
    CHECK(text_in(finish(made)) == "THE-RESULT");
    CHECK(problems.empty());
}

TEST_CASE_FIXTURE(faked_server, "a new list that never comes is asked for again") {
    connect();
    script.ignored = {"tools/list"};
    send(list_changed);
    advance(60s);
    advance(1s);
    CHECK(script.count("tools/list") == 3);
}

TEST_CASE_FIXTURE(faked_server, "a modern server is asked for news of its tools, and again if that ends") {
    script.is_modern = true;
    script.capabilities = json::parse(R"({"tools":{"listChanged":true}})");
    connect();
    settle();
    CHECK(script.last("subscriptions/listen").at("params").at("notifications").at("toolsListChanged") == true);
    answer("subscriptions/listen", R"({"result":{}})");
    advance(30s);
    answer("subscriptions/listen", R"({"error":{"code":1}})");
    advance(1h);
    CHECK(script.count("subscriptions/listen") == 2);
    CHECK(contains(host->describe(), "ready"));
}

TEST_CASE_FIXTURE(faked_server, "a ready server sets no timer") {
    script.capabilities = json::parse(R"({"tools":{"listChanged":true}})");
    connect();
    settle();
    time->last_delay = {};
    advance(1h);
    CHECK(time->last_delay == 0ms);
}

TEST_CASE_FIXTURE(faked_server, "progress goes to the log of its own call, whilst that lasts") {
    connect();
    const auto made = call();
    const char* progress =
        R"({"method":"notifications/progress","params":{"progressToken":1,"progress":0.5,"message":"m"}})";
    send(progress);
    send(R"({"method":"notifications/progress","params":{"progressToken":2,"progress":9}})");
    answer("tools/call", text_answer);
    send(progress);
    CHECK(log.text == "0.5/? m\n");
}

TEST_CASE_FIXTURE(faked_server, "a cancelled call tells the server") {
    connect();
    auto made = call();
    made.cancel();
    settle();
    CHECK(made.was_cancelled());
    CHECK(script.last("notifications/cancelled").at("params").at("requestId") == script.last("tools/call").at("id"));
}

TEST_CASE_FIXTURE(faked_server, "a server's ping is answered, and its other requests are refused") {
    connect();
    send(R"({"id":"p","method":"ping"})");
    CHECK(script.heard.back().at("result") == json::object());
    send(R"({"id":"q","method":"elicitation/create"})");
    CHECK(script.heard.back().at("error").at("code") == rpc::method_not_found);
}

TEST_CASE_FIXTURE(faked_server, "a server's questions are declined, up to ten times") {
    const char* asks = R"({"result":{"resultType":"input_required","inputRequests":{"q":{}},"requestState":"R"}})";
    connect();
    script.will_answer("tools/call", asks);
    script.will_answer("tools/call", R"({"result":{"resultType":"input_required"}})");
    script.will_answer("tools/call", text_answer);
    CHECK(text_in(finish(call({{"a", 1}}))) == "THE-RESULT");
    const json::value second = script.heard.at(script.heard.size() - 2).at("params");
    CHECK(second.at("inputResponses").at("q").at("action") == "decline");
    CHECK(second.at("requestState") == "R");
    CHECK(second.at("arguments").at("a") == 1);
    CHECK(field(script.heard.back().at("params"), "requestState").is_null());
    for (int i = 0; i < 10; ++i) script.will_answer("tools/call", asks);
    CHECK(contains(failure_of(call()), "keeps asking"));
}

TEST_CASE_FIXTURE(faked_server, "a modern task is polled as often as it asks, within limits") {
    script.is_modern = true;
    connect();
    const auto followed = follow();
    const std::map<int, duration> delays{{0, 1s}, {1, 100ms}, {2500, 2500ms}, {99999, 30s}};
    for (const auto& [asked, delay] : delays) {
        answer("tasks/get", R"({"result":{"status":"working","statusMessage":"busy","pollIntervalMs":)" +
                                std::to_string(asked) + "}}");
        CHECK(time->last_delay == delay);
        advance(delay);
    }
    script.will_answer("tasks/update", R"({"result":{}})");
    answer("tasks/get", R"({"result":{"status":"input_required","inputRequests":{"q":{}}}})");
    CHECK(script.last("tasks/update").at("params").at("inputResponses").at("q").at("action") == "decline");
    advance(1s);
    answer("tasks/get", task_completed);
    CHECK(text_in(finish(followed)) == "THE-RESULT");
    CHECK(log.text == "busy\n");
}

TEST_CASE_FIXTURE(faked_server, "a legacy task is asked for where it is required, and its result is fetched") {
    script.capabilities = json::parse(R"({"tools":{},"tasks":{}})");
    script.tools = json::parse(R"([{"name":"act","execution":{"taskSupport":"required"}}])");
    connect();
    script.will_answer("tools/call", R"({"result":{"task":{"taskId":"T"}}})");
    script.will_answer("tasks/get", R"({"result":{"status":"completed"}})");
    script.will_answer("tasks/result", text_answer);
    CHECK(text_in(run(host->follow(finish(call()), log))) == "THE-RESULT");
    CHECK(script.last("tools/call").at("params").at("task").at("ttl") == 86'400'000);
    CHECK(script.last("tasks/result").at("params").at("taskId") == "T");
}

TEST_CASE_FIXTURE(faked_server, "a task that ends with no result is a failure") {
    script.is_modern = true;
    connect();
    const std::map<std::string, std::string> ends{
        {R"({"result":{"status":"failed","error":{"message":"oops"}}})", "the task has failed with no result: oops"},
        {R"({"result":{"status":"cancelled","statusMessage":"by them"}})", "cancelled with no result: by them"},
        {R"({"result":{"status":"completed"}})", "completed with no result"},
        {R"({"error":{"code":-32602,"message":"unknown"}})", "cannot say how the task ended: unknown"}};
    for (const auto& [end, words] : ends) {
        script.will_answer("tasks/get", end);
        CHECK(contains(failure_of(follow()), words));
    }
    const auto followed = follow();
    lose("it crashed");
    CHECK(contains(failure_of(followed), "it crashed"));
}

TEST_CASE_FIXTURE(faked_server, "a close gives a task's cancellation one second") {
    connect();
    script.will_answer("tasks/cancel", R"({"error":{"message":"too late"}})");
    host->cancel({{"taskId", "A"}});
    host->cancel({{"taskId", "B"}});
    const auto closing = start(host->close());
    advance(999ms);
    CHECK_FALSE(links.back()->is_closed);
    advance(1ms);
    finish(closing);
    CHECK(script.count("tasks/cancel") == 2);
    CHECK(problems == std::vector<std::string>{"the MCP server s did not cancel a task: too late"});
}

TEST_CASE_FIXTURE(faked_server, "a close ends the calls, and nothing starts afterwards") {
    connect();
    const auto made = call();
    run(host->close());
    CHECK(contains(failure_of(made), "it has been stopped"));
    CHECK(contains(failure_of(call()), "it has been stopped"));
    host->cancel({{"taskId", "T"}});
    CHECK(links.size() == 1);
    CHECK(problems.empty());
}

TEST_CASE_FIXTURE(faked_server, "a close at any step of the start leaves no link open") {
    for (int steps = 0; steps < 80; ++steps) {
        host.emplace(settings, parts, make_link).start();
        context.restart();
        for (int i = 0; i < steps; ++i) context.poll_one();
        run(host->close());
        settle();
        CHECK(context.stopped());
    }
    for (const auto& one : links) CHECK(one->is_closed);
    CHECK(problems.empty());
}

}  // namespace
}  // namespace whilst::test

#include "test/tools/mcp/server_rig.hpp"

#include <doctest/doctest.h>

namespace whilst::test {
namespace {

using namespace std::chrono_literals;

struct remote_server : server_rig {
    remote_server() {
        make_link = mcp::make_http_link;
        settings.url = script.http.url();
    }
    remote_server(const remote_server&) = delete;
    remote_server& operator=(const remote_server&) = delete;
    ~remote_server() { close(); }

    /// Makes a call, and waits until the server has it.
    pending<json::value> held_call(json::object arguments = {}) {
        const std::size_t before = script.count("tools/call");
        auto made = call(std::move(arguments));
        until([&] { return script.count("tools/call") > before; });
        return made;
    }

    pending<json::value> answered_call(json::object arguments = {}) {
        script.will_answer("tools/call", text_answer);
        return call(std::move(arguments));
    }

    std::string answer_event() const {
        json::object answer = json::parse(text_answer).as_object();
        answer["id"] = script.last("tools/call").at("id");
        return "data: " + json::serialize(answer) + "\n\n";
    }

    /// Waits until the client sleeps for `delay`, and lets that pass.
    void pass(duration delay) {
        until([&] { return time->delays.contains(delay); });
        time->delays.clear();
        time->advance(delay);
    }

    std::map<std::string, std::string> last_headers() const { return script.http.requests.back().headers; }

    scripted_http_mcp script{*this};
};

TEST_CASE_FIXTURE(remote_server, "a legacy session and revision are echoed, and the session is ended on close") {
    settings.url += "/?a=b";
    settings.headers["Authorization"] = "Bearer t";
    connect();
    CHECK_FALSE(script.http.requests.at(1).headers.contains("mcp-protocol-version"));
    CHECK(script.heard.at(2).at("method") == "notifications/initialized");
    finish(answered_call());
    CHECK(script.http.requests.back().line == "POST /v1/?a=b HTTP/1.1");
    CHECK(last_headers()["authorization"] == "Bearer t");
    CHECK(last_headers()["mcp-protocol-version"] == "2025-11-25");
    CHECK_FALSE(last_headers().contains("mcp-method"));
    run(host->close());
    CHECK(script.http.requests.back().line.starts_with("DELETE"));
    CHECK(last_headers()["mcp-session-id"] == "s1");
    CHECK(script.http.accepted() == 1);
}

TEST_CASE_FIXTURE(remote_server, "a modern request repeats its method, name and marked arguments as headers") {
    script.is_modern = true;
    script.tools = json::parse(R"([
        {"name":"act","inputSchema":{"properties":{
            "a/b":{"properties":{"c":{"type":"string","x-mcp-header":"Deep"}}},
            "n":{"type":"integer","x-mcp-header":"N"},"absent":{"type":"boolean","x-mcp-header":"Absent"}}}},
        {"name":"bad","inputSchema":{"properties":{"a":{"type":"string","x-mcp-header":"a b"}}}}])");
    CHECK(contains(connect(), "1 tool,"));
    finish(answered_call({{"a/b", {{"c", "x\r\ny"}}}, {"n", 4}}));
    CHECK(last_headers()["mcp-protocol-version"] == modern_mcp);
    CHECK(last_headers()["mcp-method"] == "tools/call");
    CHECK(last_headers()["mcp-name"] == "act");
    CHECK(last_headers()["mcp-param-deep"] == "=?base64?eA0KeQ==?=");
    CHECK(last_headers()["mcp-param-n"] == "4");
    CHECK_FALSE(last_headers().contains("mcp-param-absent"));
}

TEST_CASE_FIXTURE(remote_server, "any status in answer to the probe leads on to initialize") {
    script.ignored = {"server/discover"};
    for (const auto& reply : {http_reply(500, "oops"), http_reply(404, "<html>"), http_reply(202, ""),
                              http_reply(400, R"({"jsonrpc":"2.0","id":null,"error":{"code":-32000}})")}) {
        script.http.responses.push_back({reply});
        CHECK(contains(connect(), "ready"));
        close();
    }
}

TEST_CASE_FIXTURE(remote_server, "a server that wants a token, or has a bad address, says so") {
    script.ignored = {"server/discover", "initialize"};
    script.http.responses.assign(2, {http_reply(401, "")});
    CHECK(contains(connect(), "(HTTP 401). Give it a token"));
    close();
    settings.url = "ftp://127.0.0.1/";
    CHECK(contains(connect(), "failed"));
}

TEST_CASE_FIXTURE(remote_server, "a bad response fails only its own call, which is not repeated") {
    const std::string huge(rpc::largest_message + 1, 'x');
    const std::vector<std::pair<scripted_response, std::string>> causes{
        {{http_reply(503, "later")}, "interrupted: HTTP 503: later"},
        {{http_reply(405, "<html>")}, "tool_failed: HTTP 405: <html>"},
        {{http_reply(200, "junk")}, "tool_failed: a message is not JSON"},
        {{http_reply(200, R"({"method":"x"})")}, "tool_failed: its answer is no answer"},
        {{http_reply(200, huge)}, "tool_failed: it sent a message of over 16 MiB"},
        {{stream_head() + http_chunk("data: " + huge)}, "tool_failed: it sent a message of over 16 MiB"},
        {{stream_head() + http_chunk("")}, "interrupted: the connection ended before the answer"},
        {{stream_head(), true}, "interrupted: the connection ended before the answer"},
        {{"", true}, "interrupted: the server was lost, and may have done all, part or none of this"}};
    connect();
    for (const auto& [response, cause] : causes) {
        script.http.responses.push_back(response);
        const std::string said = failure_of(call());
        CHECK_MESSAGE(said.starts_with(cause), said);
        CHECK(text_in(finish(answered_call())) == "THE-RESULT");
    }
    CHECK(script.count("tools/call") == 2 * causes.size());
}

TEST_CASE_FIXTURE(remote_server, "a stream brings progress and pings before the answer") {
    connect();
    const auto made = held_call();
    const std::size_t stream = script.waiting;
    script.http.send(stream, stream_head() + http_chunk(R"(: comment

data:

data: {"method":"notifications/progress","params":{"progressToken":1,"progress":1,"total":2}}

data: {"id":"p","method":"ping"}

)"));
    until([&] { return field(script.heard.back(), "id") == "p"; });
    CHECK(log.text == "1/2 \n");
    script.http.send(stream, http_chunk(answer_event()));
    SUBCASE("and its connection is kept if it then ends") {
        script.http.send(stream, http_chunk(""));
    }
    SUBCASE("and need not end") {
        pass(20ms);
        until([&] { return !script.http.is_open(stream); });
    }
    CHECK(text_in(finish(made)) == "THE-RESULT");
}

TEST_CASE_FIXTURE(remote_server, "a legacy stream that is cut is resumed from its last event, three times at most") {
    connect();
    const auto made = held_call();
    script.http.send(script.waiting, stream_head() + http_chunk("id: 7\nretry: 400\ndata:\n\ndata: {\"cut"));
    script.http.close(script.waiting);
    SUBCASE("with success") {
        script.http.responses.push_back({stream_head() + http_chunk(answer_event())});
        pass(400ms);
        CHECK(text_in(finish(made)) == "THE-RESULT");
    }
    SUBCASE("in vain") {
        script.http.responses.assign(3, {stream_head() + http_chunk("")});
        for (int i = 0; i < 3; ++i) pass(400ms);
        CHECK(contains(failure_of(made), "ended before the answer"));
    }
    CHECK(script.http.requests.back().line.starts_with("GET"));
    CHECK(last_headers()["last-event-id"] == "7");
    CHECK(script.count("tools/call") == 1);
}

TEST_CASE_FIXTURE(remote_server, "a cancellation closes the stream, and only a legacy server is also told") {
    SUBCASE("legacy") {}
    SUBCASE("modern") {
        script.is_modern = true;
    }
    connect();
    held_call().cancel();
    until([&] { return !script.http.is_open(script.waiting); });
    run(host->close());
    CHECK(script.count("notifications/cancelled") == (script.is_modern ? 0 : 1));
}

TEST_CASE_FIXTURE(remote_server, "a legacy server tells of new tools on a stream of its own, if it has one") {
    script.capabilities = json::parse(R"({"tools":{"listChanged":true}})");
    connect();
    until([&] { return script.http.requests.back().line.starts_with("GET"); });
    script.tools = json::array();
    script.http.send(script.waiting,
                     stream_head() + http_chunk("data: {\"method\":\"notifications/tools/list_changed\"}\n\n"));
    until([&] { return host->tools().empty(); });
    pass(20ms);
    script.http.responses.push_back({http_reply(405, "")});
    script.http.close(script.waiting);
    pass(30s);
    until([&] { return script.http.responses.empty() && !script.http.is_open(script.waiting); });
    const std::size_t requests = script.http.requests.size();
    advance(1h);
    run(host->close());
    CHECK(script.http.requests.size() == requests + 1);
}

TEST_CASE_FIXTURE(remote_server, "calls that find their session lost share one new session, and each runs once") {
    SUBCASE("404") {}
    SUBCASE("400") {
        script.status_of_lost_session = 400;
    }
    connect();
    script.sessions.clear();
    const auto first = answered_call();
    const auto second = answered_call();
    for (const auto& one : {first, second}) CHECK(text_in(finish(one)) == "THE-RESULT");
    CHECK(last_headers()["mcp-session-id"] == "s2");
    CHECK(script.count("initialize") == 2);
    CHECK(script.count("tools/call") == 2);
    CHECK(problems.empty());
}

TEST_CASE_FIXTURE(remote_server, "a call under way survives the loss of its session") {
    connect();
    const auto slow = held_call();
    script.sessions.clear();
    finish(answered_call());
    script.answer_now(text_answer);
    CHECK(text_in(finish(slow)) == "THE-RESULT");
}

TEST_CASE_FIXTURE(remote_server, "a call that loses a second session gives up") {
    connect();
    script.http.responses.assign(2, {http_reply(404, "who?")});
    CHECK(contains(failure_of(call()), "it has forgotten the session (HTTP 404: who?)"));
    CHECK(script.count("initialize") == 2);
}

TEST_CASE_FIXTURE(remote_server, "a legacy task is followed in the session that made it, which a close leaves open") {
    connect();
    script.will_answer("tools/call", R"({"result":{"task":{"taskId":"T"}}})");
    const json::value task = finish(call());
    close();
    CHECK_FALSE(script.http.requests.back().line.starts_with("DELETE"));
    connect();
    script.will_answer("tasks/get", R"({"result":{"status":"completed"}})");
    script.will_answer("tasks/result", text_answer);
    CHECK(text_in(run(host->follow(task, log))) == "THE-RESULT");
    CHECK(last_headers()["mcp-session-id"] == "s1");
    script.sessions.erase("s1");
    CHECK(contains(failure_of(start(host->follow(task, log))), "cannot say how the task ended"));
    CHECK(script.count("initialize") == 2);
}

TEST_CASE_FIXTURE(remote_server, "a task is waited for whilst its server is down, which is reported once") {
    script.is_modern = true;
    script.ignored = {"server/discover", "initialize"};
    script.http.responses.assign(8, {http_reply(503, "down")});
    connect();
    const auto followed = start(host->follow({{"taskId", "T"}}, log));
    for (int i = 0; i < 2; ++i) pass(10s);
    until([&] { return time->delays.contains(10s); });
    script.ignored.clear();
    script.will_answer("tasks/get", task_completed);
    pass(10s);
    CHECK(text_in(finish(followed)) == "THE-RESULT");
    CHECK(log.text == "the server cannot be reached\n");
    CHECK(problems.size() == 1);
}

}  // namespace
}  // namespace whilst::test

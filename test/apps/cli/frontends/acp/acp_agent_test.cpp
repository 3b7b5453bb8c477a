#include "store/base/json_fields.hpp"
#include "store/base/strings.hpp"
#include "test/apps/cli/second_terminal.hpp"

#include <csignal>

namespace whilst::test {
namespace {

/// Plays an editor with one session open.
struct scripted_editor : second_terminal {
    void connect(std::vector<std::string> flags = {"--yes"}) {
        stdin_from = wiring::fed_pipe;
        flags.insert(flags.begin(), "acp");
        start(std::move(flags));
        const json::value opened =
            answer_to(request("session/new", {{"cwd", workspace.path().native()}, {"mcpServers", json::array()}}));
        session_id = string_of(field(field(opened, "result"), "sessionId"));
    }

    void tell(json::object said) {
        said["jsonrpc"] = "2.0";
        feed(json::serialize(said) + '\n');
    }

    int request(std::string_view method, json::object params) {
        params["sessionId"] = session_id;
        tell({{"id", ++last_id}, {"method", method}, {"params", std::move(params)}});
        return last_id;
    }

    int prompt(std::string_view words) {
        json::object params;
        params["prompt"].emplace_array().push_back(json::object{{"type", "text"}, {"text", words}});
        return request("session/prompt", std::move(params));
    }

    void cancel() {
        json::object said;
        said["method"] = "session/cancel";
        said["params"].emplace_object()["sessionId"] = session_id;
        tell(std::move(said));
    }

    json::value until_heard(const std::function<bool(const json::value&)>& is_wanted) {
        json::value found;
        events.until([&] {
            const std::string all = out();
            for (std::string_view rest(all.data(), all.rfind('\n') + 1); !rest.empty();) {
                found = json::parse(text::take_field(rest, '\n'));
                if (is_wanted(found)) return true;
            }
            return false;
        });
        return found;
    }

    json::value answer_to(int id) {
        return until_heard(
            [id](const json::value& one) { return field(one, "id") == id && field(one, "method").is_null(); });
    }

    std::string stop_reason_of(int id) {
        return std::string(string_of(field(field(answer_to(id), "result"), "stopReason")));
    }

    std::string session_id;
    int last_id = 100;
};

TEST_CASE_FIXTURE(scripted_editor, "an editor is asked, and hears the whole turn before its prompt is answered") {
    will_run(gate() + "; touch ran", true);
    will_say("waiting");
    will_say("ALL-FINISHED");
    connect({});
    const int id = prompt("work");
    const json::value asked =
        until_heard([](const auto& one) { return field(one, "method") == "session/request_permission"; });
    tell({{"id", field(asked, "id")}, {"result", json::parse(R"({"outcome":{"optionId":"yes"}})")}});
    until_requests(2);
    workspace.write("go");
    CHECK(stop_reason_of(id) == "end_turn");
    CHECK(out().find("ALL-FINISHED") < out().find("end_turn"));
    CHECK(workspace.has("ran"));
}

TEST_CASE_FIXTURE(scripted_editor, "an editor sees what a write replaces, though nobody was asked") {
    workspace.write("a", "BEFORE");
    will_call("read_file", {{"path", "a"}});
    will_call("write_file", {{"path", "a"}, {"content", "AFTER"}});
    will_say("done");
    connect({"--allow", "write_file"});
    CHECK(stop_reason_of(prompt("work")) == "end_turn");
    CHECK(workspace.read("a") == "AFTER");
    CHECK(contains(out(), R"("newText":"AFTER","oldText":"BEFORE")"));
}

TEST_CASE_FIXTURE(scripted_editor, "a cancelled prompt keeps its job, whose end waits for the next prompt") {
    will_run(gate(), true);
    will_say("waiting");
    connect();
    const int id = prompt("work");
    events.until([this] { return contains(out(), "waiting"); });
    cancel();
    CHECK(stop_reason_of(id) == "cancelled");
    std::string status = "completed";
    SUBCASE("it ends") {
        workspace.write("go");
    }
    SUBCASE("/stop ends it") {
        CHECK(stop_reason_of(prompt("/stop")) == "end_turn");
        status = "cancelled";
    }
    events.until([&] { return contains(out(), status + " bg_0001"); });
    will_say("noted");
    CHECK(stop_reason_of(prompt("NEXT-PROMPT")) == "end_turn");
    REQUIRE(server.requests.size() == 3);
    for (const std::string& part : {status, std::string("user_stopped"), std::string("NEXT-PROMPT")})
        CHECK(contains(server.requests.back().body, part));
}

TEST_CASE_FIXTURE(scripted_editor, "a failed turn is its prompt's answer, and the session goes on") {
    connect({"--yes", "--max-turns", "1"});
    SUBCASE("the limit of requests") {
        will_run("true");
        CHECK(stop_reason_of(prompt("work")) == "max_turn_requests");
    }
    SUBCASE("a refusal") {
        server.responses.push_back({http_reply(400, R"({"error":{"message":"no good"}})")});
        CHECK(contains(json::serialize(field(answer_to(prompt("work")), "error")), "no good"));
    }
    will_say("done");
    CHECK(stop_reason_of(prompt("again")) == "end_turn");
}

TEST_CASE_FIXTURE(scripted_editor, "a prompt that cannot be stored is an error") {
    will_say("done");
    connect();
    REQUIRE(stop_reason_of(prompt("work")) == "end_turn");
    break_inbox();
    CHECK(field(answer_to(prompt("keep me")), "error").is_object());
    events.until([this] { return contains(out(), "not sent: keep me"); });
    CHECK(server.requests.size() == 1);
}

TEST_CASE_FIXTURE(scripted_editor, "closing a session ends its prompt and keeps its job") {
    will_run("exec sleep 300", true);
    connect();
    const int id = prompt("work");
    until_requests(2);
    SUBCASE("by the editor") {
        CHECK(field(answer_to(request("session/close", {})), "result").is_object());
        CHECK(stop_reason_of(id) == "cancelled");
        end_input();
        CHECK(finish() == 0);
    }
    SUBCASE("by a signal") {
        signal(SIGTERM);
        CHECK(finish() == 143);
    }
    CHECK(contains(err(), "still running bg_0001"));
    CHECK(json_of({"jobs", "show", "bg_0001"}).at("status") == "running");
}

TEST_CASE_FIXTURE(scripted_editor, "a loaded session shows a job that runs on as a call in progress") {
    will_run(gate(), true);
    will_say("waiting");
    connect();
    prompt("work");
    until_requests(2);
    answer_to(request("session/close", {}));
    const std::size_t before = out().size();
    answer_to(request("session/load", {{"cwd", workspace.path().native()}, {"mcpServers", json::array()}}));
    CHECK(contains(out().substr(before), "in_progress"));
    CHECK_FALSE(contains(out().substr(before), "completed"));
    workspace.write("go");
}

TEST_CASE_FIXTURE(scripted_editor, "calls that overlap each end when they do, even if their ids are the same") {
    will_delegate_twice();
    will_say("done");
    connect();
    const int id = prompt("work");
    const auto id_of = [&](std::string_view title) {
        const json::value told = until_heard([&](const json::value& one) {
            return string_of(field(field(field(one, "params"), "update"), "title")).starts_with(title);
        });
        CHECK(told.at("params").at("update").at("status") == "in_progress");
        return told.at("params").at("update").at("toolCallId");
    };
    const auto end_of = [&](const json::value& call) {
        return json::serialize(until_heard([&](const json::value& one) {
            const json::value& update = field(field(one, "params"), "update");
            return field(update, "toolCallId") == call && field(update, "status") == "completed";
        }));
    };
    const json::value north = id_of("until [ -e north");
    const json::value south = id_of("until [ -e south");
    workspace.write("south");
    CHECK(contains(end_of(south), "south2"));
    end_of(id_of("task south"));
    workspace.write("north");
    CHECK(contains(end_of(north), "north2"));
    CHECK(stop_reason_of(id) == "end_turn");
}

}  // namespace
}  // namespace whilst::test

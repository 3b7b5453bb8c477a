#include "apps/cli/frontends/json_lines/json_lines.hpp"

#include "test/apps/cli/served_program.hpp"

#include <whilst/model.hpp>
#include <whilst/session.hpp>

#include <boost/json/parse.hpp>
#include <doctest/doctest.h>

#include <array>
#include <csignal>
#include <set>
#include <sstream>

#include <fcntl.h>

namespace whilst::test {
namespace {

std::vector<json::object> parse_lines(const std::string& bytes) {
    std::vector<json::object> lines;
    std::istringstream stream(bytes);
    for (std::string line; std::getline(stream, line);) lines.push_back(json::parse(line).as_object());
    return lines;
}

std::string types_of(const std::vector<json::object>& lines) {
    std::string types;
    for (const auto& line : lines) types.append(types.empty() ? "" : " ").append(line.at("type").as_string());
    return types;
}

std::string user_says(const std::string& text) {
    return R"({"type":"user","text":")" + text + "\"}\n";
}

struct piped_lines {
    piped_lines() {
        std::array<int, 2> ends{};
        REQUIRE(::pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) == 0);
        reader = store::descriptor(ends[0]);
        writer = store::descriptor(ends[1]);
        lines.emplace(stream.emplace(events.executor(), writer.get()));
    }

    ~piped_lines() {
        if (current) events.run(current->agent().async_close());
    }

    /// Has a session's events written, and finishes it after one turn.
    pending<void> start_session() {
        current.emplace(events.executor(),
                        agent_options{.model = script, .storage = {folder.path(), folder.path() / "state"}},
                        session_options{.ends_on_failure = true});
        current->submit(commands::finish{});
        return events.start(alongside(assign(result, current->async_run("Go.")), lines->follow(*current, nullptr)));
    }

    std::vector<json::object> read_all(const std::function<bool()>& is_over = [] { return true; }) {
        std::string bytes;
        events.until([&] {
            std::array<char, 65536> piece{};
            for (ssize_t size = 0; (size = ::read(reader.get(), piece.data(), piece.size())) > 0;) {
                bytes.append(piece.data(), static_cast<std::size_t>(size));
            }
            return stream->is_drained() && is_over();
        });
        events.run(stream->close());
        return parse_lines(bytes);
    }

    loop events;
    store::descriptor reader;
    store::descriptor writer;
    std::optional<cli::output> stream;
    std::optional<cli::json_lines_output> lines;
    std::shared_ptr<scripted_model> script = std::make_shared<scripted_model>();
    scratch folder;
    std::optional<session> current;
    run_result result;
};

TEST_CASE("a JSON line holds nothing that ends a line or drives a terminal") {
    const json::object line{{"text", "a\n\u2028\xC2\x85\x1b\xFF"}, {"number", 1}};
    CHECK(cli::json_line(line) == "{\"text\":\"a\\n\\u2028\\u0085\\u001b\uFFFD\",\"number\":1}\n");
}

TEST_CASE_FIXTURE(piped_lines, "a slow reader loses no line, and holds back the next request") {
    const std::string long_notice(100'000, 'x');
    script->then([&](const model_request& asked) -> awaitable<model_reply> {
        for (int i = 0; i < 30; ++i) asked.on_retry(long_notice);
        for (int i = 0; i < 10; ++i) co_await yield();
        co_return model_reply{.cut_short = true};
    });
    const auto running = start_session();
    CHECK(script->request_count() == 1);

    const auto is_notice = [&](json::object line) { return line["message"] == long_notice.c_str(); };
    CHECK(std::ranges::count_if(read_all([&] { return running.done(); }), is_notice) == 30);
    CHECK(result.text == "done");
}

TEST_CASE_FIXTURE(piped_lines, "text that a retry or a failure voids is taken back") {
    script->then([](const model_request& asked) -> awaitable<model_reply> {
        asked.on_text("one");
        asked.on_retry("again");
        asked.on_text("two");
        co_await yield();
        throw error("model_failed", "down");
    });
    CHECK(error_from([this] { events.finish(start_session()); }).code() == "model_failed");
    CHECK(types_of(read_all()) == "text text_discarded notice text text_discarded");
}

TEST_CASE_FIXTURE(piped_lines, "a job's end is the last line about it") {
    job_record job{.spec = {.id = "0b1c6a52-8f0e-4c57-9d0a-3f4f6b1e27c9"}, .end = job_end{}};
    std::size_t expected = 1;
    SUBCASE("an old stall is left out") {}
    SUBCASE("a matched line goes first") {
        job.spec.bash.notify_on = {"ready"};
        expected = 2;
    }
    lines->show({"", events::job_ended{job}});
    json::array batch;
    batch.push_back(json::object{{"job_id", job.id()}, {"kind", expected == 1 ? "job_stalled" : "job_output"}});
    batch.push_back(json::object{{"job_id", job.id()}, {"kind", "background_job"}});
    lines->show({"", events::delivered{batch}});
    const auto seen = read_all();
    REQUIRE(seen.size() == expected);
    CHECK(seen.back().at("kind") == "background_job");
}

TEST_CASE_FIXTURE(served_program, "JSON lines tell of a job from its call to the result") {
    will_run("until [ -e go ]; do sleep 0.01; done; cat go", true);
    will_say("waiting");
    will_say("finished");
    start({"run", "--yes", "--output-format", "jsonl", "task"});
    events.until([&] { return contains(out(), R"("type":"waiting")"); });
    workspace.write("draft", key);
    std::filesystem::rename(workspace.path() / "draft", workspace.path() / "go");
    CHECK(finish() == 0);
    const auto lines = parse_lines(out());
    CHECK(types_of(lines) == "usage tool_call job_started tool_result text usage waiting job_event text usage result");
    CHECK(lines.back().at("text") == "finished");
    CHECK_FALSE(lines.back().contains("error"));
    CHECK(contains(out(), "[masked]"));
    CHECK_FALSE(contains(out(), key));
}

TEST_CASE_FIXTURE(served_program, "every kind of exit ends with a result") {
    const auto ends_with = [this](int status, const char* code) {
        CHECK(finish() == status);
        const auto last = parse_lines(out()).back();
        CHECK(last.at("type") == "result");
        CHECK(last.at("status") == status);
        CHECK(last.at("error").at("code") == code);
    };
    SUBCASE("a bad option") {
        start({"run", "--nonsense", "--output-format=jsonl", "task"});
        ends_with(2, "invalid_configuration");
    }
    SUBCASE("no message") {
        start({"run", "--output-format=jsonl", "--input-format=jsonl"});
        ends_with(2, "invalid_configuration");
    }
    SUBCASE("a refusal") {
        server.responses.push_back({http_reply(401, std::string("wrong key ") + key)});
        start({"run", "--output-format=jsonl", "task"});
        ends_with(1, "model_failed");
        CHECK_FALSE(contains(out(), key));
    }
    SUBCASE("no approval") {
        will_run("true");
        will_say("refused");
        start({"run", "--output-format=jsonl", "task"});
        ends_with(3, "approval_needed");
    }
    SUBCASE("a signal") {
        will_run("sleep 300", true);
        start({"run", "--yes", "--output-format=jsonl", "task"});
        events.until([&] { return server.requests.size() == 2; });
        signal(SIGTERM);
        ends_with(143, "signal");
        CHECK(contains(out(), R"("status":"cancelled")"));
        CHECK(contains(out(), R"("cancelled_by":"shutdown")"));
    }
}

TEST_CASE_FIXTURE(served_program, "bad input lines are reported by number, and the rest are sent") {
    input =
        "\uFEFF{\"type\":\"user\",\"text\":\"first\"}\r\n\r\nwords\n[]\n"
        R"({"type":"tool"})"
        "\n"
        R"({"type":"user","text":"x","urgency":"soon"})"
        "\n"
        R"({"type":"user","text":"x","urgncy":"deferred"})"
        "\n"
        R"({"type":"user","text":" "})"
        "\n" +
        user_says(std::string(9U << 20U, 'x')) + "{\n" + R"({"type":"user","text":"last"})";
    for (int i = 0; i < 3; ++i) will_say("ok");
    CHECK(run({"run", "--input-format=jsonl", "--output-format=jsonl", "prompt"}) == 0);
    for (const char* report :
         {"3: not JSON", "4: not a JSON object", "5: unknown type \"tool\"", "6: unknown urgency",
          "7: unknown field \"urgncy\"", "8: text must", "9: the line is over 8 MiB", "10: not JSON"}) {
        CHECK(contains(err(), std::string("input line ") + report));
    }
    CHECK(std::ranges::count_if(parse_lines(out()), [](auto& line) { return line.at("type") == "input_error"; }) == 8);
    // Messages that arrive together are merged, so only their order is certain.
    const std::string& body = server.requests.back().body;
    std::size_t at = body.find(R"("role":"user")");
    for (const char* said : {"prompt", "first", "last"}) {
        at = body.find(said, at);
        CHECK(at != std::string::npos);
    }
}

TEST_CASE_FIXTURE(served_program, "more messages than the agent can queue wait their turn") {
    constexpr int count = 1500;
    for (int i = 0; i < count; ++i) input += user_says("<" + std::to_string(i) + ">");
    will_run("sleep 0.3");
    for (int i = 0; i < 20; ++i) will_say("ok");
    CHECK(run({"run", "--yes", "--input-format=jsonl", "prompt"}) == 0);
    std::size_t at = 0;
    for (int i = 0; i < count; ++i) at = server.requests.back().body.find("<" + std::to_string(i) + ">", at);
    CHECK(at != std::string::npos);
}

TEST_CASE_FIXTURE(served_program, "an unread message is kept at SIGTERM and given back at SIGINT") {
    int number = SIGTERM;
    SUBCASE("SIGTERM") {}
    SUBCASE("SIGINT") {
        number = SIGINT;
    }
    stdin_from = wiring::fed_pipe;
    start({"run", "--input-format=jsonl", "--output-format=jsonl", "task"});
    until_requests(1);
    feed(user_says("UNREAD") + "junk\n");
    until_shown("input line 2");
    signal(number);
    CHECK(finish() == 128 + number);
    const bool is_kept = number == SIGTERM;
    CHECK(parse_lines(out()).back().contains("unread_messages") == is_kept);
    CHECK(contains(err(), "1 unread message") == is_kept);
    CHECK(contains(out(), R"({"type":"unsent","text":"UNREAD"})") != is_kept);

    stdin_from = wiring::file;
    will_say("done");
    REQUIRE(run({"run", "--continue", "go on"}) == 0);
    CHECK(contains(server.requests.back().body, "UNREAD") == is_kept);
}

TEST_CASE_FIXTURE(served_program, "a message that cannot be stored is given back, and fails the run") {
    stdin_from = wiring::fed_pipe;
    start({"run", "--input-format=jsonl", "--output-format=jsonl", "task"});
    until_requests(1);
    break_inbox();
    feed(user_says("DO-NOT-DEPLOY"));
    CHECK(finish() == 1);
    CHECK(contains(out(), R"({"type":"unsent","text":"DO-NOT-DEPLOY"})"));
    CHECK(parse_lines(out()).back().at("error").at("code") == "storage_error");
}

TEST_CASE_FIXTURE(served_program, "between messages a service runs on and its end wakes the agent") {
    stdin_from = wiring::terminal;
    const auto flags = terminal_flags();
    const json::object arguments{{"command", "until [ -e go ]; do sleep 0.01; done"}, {"service", true}};
    will_call_shell(arguments);
    for (const char* answer : {"serving", "it stopped", "bye"}) will_say(answer);
    start({"run", "--yes", "--input-format=jsonl", "--output-format=jsonl"});
    const auto until_idle = [this](const std::string& answer) {
        events.until([&] { return contains(out(), R"("type":"idle","text":")" + answer); });
    };
    type(user_says("serve"));
    until_idle("serving");
    CHECK(terminal_flags() == flags);
    workspace.write("go");
    until_idle("it stopped");
    type(user_says("thanks") + "\x04");
    CHECK(finish() == 0);
    CHECK(contains(out(), R"("status":"completed")"));
    CHECK(parse_lines(out()).back().at("text") == "bye");
}

TEST_CASE_FIXTURE(served_program, "on a terminal, the answer to a question is not taken for a message") {
    stdin_from = stderr_to = wiring::terminal;
    will_run("touch ran");
    will_say("done");
    start({"run", "--input-format=jsonl", "task"});
    until_shown("Allow shell");
    type("y\n");
    events.until([&] { return server.requests.size() == 2; });
    type("\x04");
    CHECK(finish() == 0);
    CHECK(workspace.has("ran"));
    CHECK_FALSE(contains(screen(), "input line"));
}

TEST_CASE_FIXTURE(served_program, "a call's lines come whilst its reply streams, and a break takes no text back") {
    const std::string words = R"(data: {"choices":[{"delta":{"content":"first sk-"}}]})"
                              "\n\n";
    server.responses.push_back({stream_head() + http_chunk(words) + call_chunk("a", "shell", {{"command", "true"}}) +
                                call_chunk("b", "shell", {{"command", "touch never"}})});
    will_say("done");
    start({"run", "--yes", "--output-format", "jsonl", "Go."});
    events.until([&] { return contains(out(), "tool_result"); });
    server.close(0);
    CHECK(finish() == 0);
    CHECK(types_of(parse_lines(out())) == "text text tool_call tool_result notice text usage result");
    CHECK_FALSE(workspace.has("never"));
}

TEST_CASE_FIXTURE(served_program, "a subagent's calls say whose they are") {
    will_delegate_twice();
    will_say("done");
    for (const char* name : {"north", "south"}) workspace.write(name);
    CHECK(run({"run", "--yes", "--output-format", "jsonl", "Go."}) == 0);
    std::set<std::string> makers;
    std::map<std::string, std::string> task_calls;
    for (const json::object& line : parse_lines(out())) {
        if (line.at("type") == "subagent_started")
            task_calls[std::string(line.at("subagent").as_string())] = line.at("source_tool_call_id").as_string();
        if (!line.contains("id")) continue;
        if (line.contains("subagent") && line.contains("content")) {
            const bool is_north = line.at("content") == "north2\n";
            CHECK(task_calls.at(std::string(line.at("subagent").as_string())) == (is_north ? "n" : "s"));
        }
        CHECK(line.contains("subagent") == (line.at("id") == "same"));
        if (line.contains("subagent")) makers.emplace(line.at("subagent").as_string());
    }
    CHECK(makers.size() == 2);
}

TEST_CASE_FIXTURE(served_program, "the cost that a provider reports is summed, in the last line and in [USAGE]") {
    const std::string usage = R"(data: {"usage":{"prompt_tokens":9,"cost":0.25}})"
                              "\n\n";
    for (int i = 0; i < 2; ++i)
        server.responses.push_back({http_reply(200, usage + chat_events(i == 0 ? "" : "done"))});
    SUBCASE("JSON lines") {
        CHECK(run({"run", "--output-format", "jsonl", "Go."}) == 0);
        CHECK(parse_lines(out()).back().at("usage").at("cost_usd") == 0.5);
    }
    SUBCASE("text") {
        CHECK(run({"run", "Go."}) == 0);
        CHECK(contains(err(), "0 out, $0.50"));
    }
}

}  // namespace
}  // namespace whilst::test

#include "test/support/processes.hpp"
#include "test/tools/mcp/server_rig.hpp"

#include <doctest/doctest.h>

namespace whilst::test {
namespace {

/// A server in bash, whose one tool runs the file `deed`.
constexpr const char* obedient_server = R"bash(
say() { echo "{\"id\":$id,$1}"; }
reply() { say "\"result\":{\"content\":[{\"type\":\"text\",\"text\":\"$1\"}]}"; }
while read -r line; do
    [[ $line =~ \"id\":([0-9]+) ]] || continue
    id=${BASH_REMATCH[1]}
    case $line in
    *'"initialize"'*) say '"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}}}' ;;
    *tools/list*) say '"result":{"tools":[{"name":"act"}]}' ;;
    *tools/call*) . ./deed ;;
    *) eval "${ON_PROBE-}"; say '"error":{"code":-32601}' ;;
    esac
done
echo >stdin-ended)bash";

struct child_server : process_guard, server_rig {
    child_server() {
        make_link = mcp::make_stdio_link;
        settings.command = {"bash", "-c", obedient_server};
    }
    child_server(const child_server&) = delete;
    child_server& operator=(const child_server&) = delete;
    ~child_server() {
        close();
        run(parts.processes.async_close());
    }

    pending<json::value> call_to(std::string_view deed, json::object arguments = {}) {
        workspace.write("deed", deed);
        return call(std::move(arguments));
    }

    std::string reply_to(std::string_view deed) { return text_in(finish(call_to(deed))); }
};

TEST_CASE_FIXTURE(child_server, "a child runs in the workspace with its own variables, and stops when stdin ends") {
    settings.environment["GIVEN"] = "a b $c";
    CHECK(connect() == "s: ready, 1 tool, revision 2025-06-18");
    CHECK(reply_to(R"(reply "$PWD $GIVEN")") == workspace.path().native() + " a b $c");
    run(host->close());
    CHECK(workspace.has("stdin-ended"));
}

TEST_CASE_FIXTURE(child_server, "a child that outlasts its stdin is stopped, with all that it started") {
    connect();
    reply_to("setsid sleep 301 & reply a; exec sleep 302");
    until([] { return descendants_running("sleep 301").size() + descendants_running("sleep 302").size() == 2; });
    const auto closing = start(host->close());
    advance(duration(299));
    CHECK_FALSE(closing.done());
    advance(duration(1));
    finish(closing);
    CHECK(descendants_running("sleep 301").empty());
    CHECK(descendants_running("sleep 302").empty());
}

TEST_CASE_FIXTURE(child_server, "a program that is missing is named") {
    settings.command = {"no-such-server"};
    CHECK(contains(connect(), "failed: it exited with code 127"));
    CHECK(contains(host->describe(), "no-such-server"));
    CHECK(problems.size() == 1);
}

TEST_CASE_FIXTURE(child_server, "a child that dies of the probe is used all the same") {
    settings.environment["ON_PROBE"] = "exit 1";
    CHECK(contains(connect(), "ready"));
}

TEST_CASE_FIXTURE(child_server, "a child that dies or runs wild fails its call, and the next call starts another") {
    const std::map<std::string, std::string> causes{
        {"echo farewell >&2; exit 3", "it exited with code 3: farewell"},
        {"yes '' | head -n 20000", "it sent over 10,000 messages in a second"},
        {"kill -9 $$", "it was killed by signal 9"},
        {"sleep 303 & exit 0", "it exited with code 0"},
        {"head -c 20000000 /dev/zero; exit", "it sent a message of over 16 MiB"},
        {R"(yes '{"method":"x"}' | head -n 20000)", "it sent over 10,000 messages in a second"}};
    connect();
    for (const auto& [deed, cause] : causes) {
        CAPTURE(deed);
        const std::string before = reply_to("reply $$");
        CHECK(failure_of(call_to(deed)).ends_with(cause));
        CHECK(problems.back() == "the MCP server s has failed: " + cause);
        // Closing what is left of the old child takes its grace.
        const auto next = call_to("reply $$");
        until([&] { return time->advance(duration(time->last_delay == duration(300) ? 300 : 0)), next.done(); });
        CHECK(text_in(next.get()) != before);
    }
    until([] { return descendants_running("sleep 303").empty(); });
}

TEST_CASE_FIXTURE(child_server, "a child that closes its stdout and lives on fails its call, and is stopped") {
    connect();
    const auto stuck = call_to("exec >&-; sleep 304");
    until([&] { return time->advance(duration(time->last_delay == duration(1000) ? 1000 : 0)), stuck.done(); });
    CHECK(failure_of(stuck).ends_with("it has closed its stdout"));
    until([&] { return time->advance(duration(300)), descendants_running("sleep 304").empty(); });
}

TEST_CASE_FIXTURE(child_server, "an answer that is a child's last words still counts") {
    connect();
    for (int i = 0; i < 5; ++i) {
        CHECK(reply_to("reply last; exit") == "last");
        until([&] { return contains(host->describe(), "failed"); });
    }
}

TEST_CASE_FIXTURE(child_server, "many messages are no flood if they are spread over time") {
    connect();
    for (int second = 0; second < 2; ++second) {
        CHECK(reply_to(R"(yes '{"method":"x"}' | head -n 9000; reply a)") == "a");
        advance(std::chrono::seconds(1));
    }
}

TEST_CASE_FIXTURE(child_server, "a log on stdout is passed over, but a broken answer fails the call") {
    connect();
    const std::string child = reply_to("reply $$");
    CHECK(reply_to(R"(printf '%s\n' banner 42 '[INFO] up' '[[x]]' "{'debug': 1}" '{ a: 1 }' $'\xff' ''; reply a)") ==
          "a");
    CHECK(contains(failure_of(call_to(R"(say '"result":NaN')")), "a message is not JSON"));
    CHECK(contains(failure_of(call_to(R"sh(say "\"result\":$(printf '[%.0s' {1..99})")sh")), "nested over 64 deep"));
    CHECK(reply_to("reply $$") == child);
    CHECK(problems.empty());
}

TEST_CASE_FIXTURE(child_server, "a large request and a large answer pass whole") {
    connect();
    const auto made = call_to(R"sh(reply "${#line} $(head -c 3000000 /dev/zero | tr '\0' x)")sh",
                              {{"text", std::string(200'000, 'y')}});
    const std::string text = text_in(finish(made));
    CHECK(std::stoul(text) > 200'000);
    CHECK(text.size() == 3'000'007);
}

TEST_CASE_FIXTURE(child_server, "requests do not pile up for a child that has stopped reading") {
    connect();
    reply_to("reply a; exec sleep 304");
    std::vector<pending<json::value>> calls;
    calls.reserve(5);
    for (int i = 0; i < 5; ++i) calls.push_back(call({{"text", std::string(12 << 20, 'x')}}));
    for (const auto& one : calls) CHECK(contains(failure_of(one), "does not read its input"));
}

}  // namespace
}  // namespace whilst::test

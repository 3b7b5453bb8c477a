#include "runtime/rpc/json_rpc.hpp"
#include "test/apps/cli/served_program.hpp"
#include "test/support/processes.hpp"

#include <boost/json/parse.hpp>
#include <doctest/doctest.h>

#include <csignal>

namespace whilst::test {
namespace {

/// A server in bash, whose one tool does what its argument `do` says.
constexpr const char* small_server = R"bash(
echo a banner
say() { echo "{\"jsonrpc\":\"2.0\",\"id\":$id,$1}"; }
while read -r line; do
    [[ $line =~ \"id\":([0-9]+) ]] || { echo "$line" >>heard; continue; }
    id=${BASH_REMATCH[1]}
    case $line in
    *'"initialize"'*) say '"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}}}' ;;
    *'"cursor"'*) say '"result":{"tools":[{"name":"act","inputSchema":{}}]}' ;;
    *tools/list*) say '"result":{"tools":[{"name":"a.b"}],"nextCursor":""}' ;;
    *'"do":"die"'*) echo farewell >&2; exit 3 ;;
    *'"do":"nest"'*) say "\"result\":$(printf '[%.0s' {1..99})" ;;
    *'"do":"swell"'*) head -c 20000000 /dev/zero ;;
    *'"do":"flood"'*) yes '{"jsonrpc":"2.0","method":"x"}' ;;
    *'"do":"hang"'*) echo >>hung; sleep 300 & ;;
    *tools/call*) say "\"result\":{\"content\":[{\"type\":\"text\",\"text\":\"key-${OPENAI_API_KEY:-none}\"}]}" ;;
    *) say '"error":{"code":-32601,"message":"no"}' ;;
    esac
done)bash";

struct program_with_server : process_guard, served_program {
    program_with_server() {
        const json::object entry{{"command", "bash"},
                                 {"args", json::array(1, json::value(home.write("server", small_server).native()))}};
        json::object settings;
        settings["mcpServers"].emplace_object()["s"] = entry;
        home.write(".config/whilst/settings.json", json::serialize(settings));
    }
};

TEST_CASE_FIXTURE(program_with_server, "a server that misbehaves gets a clear error, and is started again") {
    const std::map<std::string, std::string> causes{
        {"die", "code 3: farewell"}, {"nest", "over 64 deep"}, {"swell", "over 16 MiB"}, {"flood", "10,000 messages"}};
    for (const auto& [deed, cause] : causes) will_call("mcp__s__act", {{"do", deed}});
    will_call("mcp__s__act", {});
    will_say("done");
    CHECK(run({"run", "--allow", "mcp__s", "task"}) == 0);
    for (const auto& [deed, cause] : causes) CHECK_MESSAGE(contains(server.requests.back().body, cause), err());
    CHECK(contains(server.requests.back().body, "key-none"));
    CHECK(contains(server.requests.back().body, "mcp__s__a_b"));
}

TEST_CASE_FIXTURE(program_with_server, "rules see through the tool that calls others") {
    will_call("find_mcp_tools", {{"query", "act"}});
    will_call("call_mcp_tool", {{"name", "mcp__s__act"}});
    will_say("done");
    CHECK(run({"run", "--yes", "--deny", "mcp__s__a*", "task"}) == 0);
    CHECK(contains(server.requests.back().body, "ready, 2 tools"));
    CHECK(contains(server.requests.back().body, "denied by the rule mcp__s__a*"));
}

TEST_CASE_FIXTURE(program_with_server,
                  "after a kill, no server is left, and its call is interrupted and not repeated") {
    will_call("mcp__s__act", {{"do", "hang"}});
    will_say("waiting");
    start({"run", "--yes", "--promote-after", "0.1", "task"});
    events.until([this] { return server.requests.size() == 2 && !descendants_running("sleep 300").empty(); });
    until_shown("waiting for");
    signal(SIGKILL);
    finish();
    events.until([] { return descendants_running("sleep 300").empty(); });
    served_program next;
    next.environment["XDG_STATE_HOME"] = home.path() / ".local/state";
    next.will_say("noted");
    CHECK(next.run({"run", "--continue", "-C", workspace.path()}) == 0);
    CHECK(contains(next.server.requests.back().body, "interrupted"));
    CHECK(workspace.read("hung") == "\n");
}

TEST_CASE_FIXTURE(served_program, "a model that refuses a picture gets a note") {
    workspace.write("a.gif", "GIF89a");
    will_call("read_file", {{"path", "a.gif"}});
    server.responses.push_back({http_reply(400, R"({"error":{"message":"image input is not supported"}})")});
    will_say("done");
    CHECK(run({"run", "task"}) == 0);
    CHECK(contains(server.requests.at(1).body, "data:image/gif;base64,R0lGODlh"));
    CHECK(contains(server.requests.at(2).body, "this model refused it"));
    CHECK_FALSE(contains(server.requests.at(2).body, "R0lGODlh"));
}

TEST_CASE_FIXTURE(served_program, "whilst mcp answers junk with an error, and goes on") {
    input =
        "\xEF\xBB\xBFjunk\r\n[]\n"
        R"({"jsonrpc":"2.0","id":"a","method":"tools/call","params":{"name":"read_file"}})"
        "\n"
        R"({"jsonrpc":"2.0","id":2,"method":"tools/list","params":{"_meta":{"io.modelcontextprotocol/protocolVersion":"1"}}})"
        "\n"
        R"({"jsonrpc":"2.0","id":3,"method":"tools/list"})";
    CHECK(run({"mcp"}) == 0);
    for (const char* part :
         {"-32700", "-32600", R"("id":"a","error":{"code":-32602)", "-32022", "wait_background_jobs"})
        CHECK(contains(out(), part));
    CHECK(server.requests.empty());
}

TEST_CASE_FIXTURE(served_program, "whilst acp replays a conversation that it loads") {
    will_run("echo said");
    will_say("THE-ANSWER");
    REQUIRE(run({"run", "--yes", "THE-QUESTION"}) == 0);
    served_program editor;
    editor.environment["XDG_STATE_HOME"] = home.path() / ".local/state";
    const json::object params{{"cwd", workspace.path().native()}, {"sessionId", "newest"}};
    editor.input =
        json::serialize(json::object{{"jsonrpc", "2.0"}, {"id", 1}, {"method", "session/load"}, {"params", params}});
    CHECK(editor.run({"acp"}) == 0);
    CHECK(editor.out().find("THE-QUESTION") < editor.out().find("tool_call_update"));
    CHECK(editor.out().find("THE-ANSWER") < editor.out().find("availableModes"));
    CHECK(contains(editor.out(), "availableModes"));
}

}  // namespace
}  // namespace whilst::test

#include "bench/benchmarks.hpp"
#include "bench/driver.hpp"

#include <whilst/mcp.hpp>

#include <fstream>

#include <sys/stat.h>

namespace whilst::bench {
namespace {

constexpr const char* answering_server = R"bash(
while read -r line; do
    [[ $line =~ \"id\":([0-9]+) ]] || continue
    echo "{\"id\":${BASH_REMATCH[1]},\"result\":{\"protocolVersion\":\"2025-06-18\",\"capabilities\":{\"tools\":{}},\"tools\":[{\"name\":\"t\"}]}}"
done)bash";
constexpr int calls_a_round = 200;

double bare_round_trip() {
    const site where;
    const std::string in = where.root() / "in";
    const std::string out = where.root() / "out";
    for (const std::string& name : {in, out}) ::mkfifo(name.c_str(), 0600);
    const pid_t server = spawn({"bash", "-c", std::string(R"(exec <"$0" >"$1";)") + answering_server, in, out});
    std::ofstream requests(in);
    std::ifstream answers(out);
    const stopwatch asking;
    std::string line;
    for (int i = 0; i < calls_a_round; ++i) {
        requests << R"({"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"t","arguments":{}}})" << '\n'
                 << std::flush;
        std::getline(answers, line);
    }
    const double taken = asking.milliseconds();
    requests.close();
    reap(server);
    return taken / calls_a_round;
}

}  // namespace

report mcp_call() {
    row figure{"A turn with a quick MCP call", "ms", {}, "a bare round trip", {}, goal::difference_at_most, 1};
    std::optional<mcp_client> client;
    driver agent([&](agent_options& options, asio::io_context& context) {
        const mcp_server_options server{.name = "s", .command = {"bash", "-c", answering_server}};
        client.emplace(context.get_executor(), mcp_options{.servers = {server}}, options);
        run_to_end(context, client->start());
        client->add_to(options);
    });
    for (int round = 0; round < rounds; ++round) {
        for (int i = 0; i < calls_a_round; ++i) agent.script->call({{"", "mcp__s__t", "{}"}});
        figure.measured.add(agent.play() / calls_a_round);
        figure.reference.add(bare_round_trip());
    }
    run_to_end(agent.context, client.value().close());
    client.reset();
    return {figure};
}

}  // namespace whilst::bench

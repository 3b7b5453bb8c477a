#include "runtime/policy/rules/tool_matching.hpp"
#include "runtime/rpc/json_rpc.hpp"
#include "store/base/strings.hpp"
#include "test/fuzz/fuzz.hpp"
#include "tools/mcp/tool_list.hpp"

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>

namespace whilst::test {
namespace {

awaitable<json::value> read_as_tool(const json::value& request) {
    const json::value& listed = field(request, "params");
    json::object headers;
    mcp::add_headers(field(listed, "inputSchema"), field(listed, "arguments"), headers);
    const remote_name tool{"s", std::string(string_of(field(listed, "name")))};
    co_return json::string(mcp::spec_of(late_tool_names({&tool, 1}, {})[0], listed).name);
}

awaitable<void> call_tool(rpc::peer& other, bool& is_over) {
    try {
        const json::value result = co_await other.request("tools/call", nullptr);
        mcp::result_of(result, [](std::string_view) { return picture{}; });
    } catch (const error&) {
        // An error of ours is an answer too.
    }
    is_over = true;
}

}  // namespace

void fuzz(std::string_view /*name*/, std::string_view bytes) {
    asio::io_context context(1);
    const auto check = [](const json::value& sent) {
        expect(string_of(field(sent, "result")).size() <= 64, "a tool's name fits");
    };
    rpc::peer other(context.get_executor(), {.post = check, .on_request = read_as_tool});
    bool is_over = false;
    asio::co_spawn(context, call_tool(other, is_over), asio::detached);
    context.poll();
    const auto take = [&other](std::string_view line) {
        try {
            other.receive(rpc::parse_message(line));
        } catch (const rpc::failure& junk) {
            other.refuse(junk);
        }
    };
    text::line_splitter lines(rpc::largest_message);
    for (const std::string_view part : {bytes.substr(0, bytes.size() / 2), bytes.substr(bytes.size() / 2)})
        for (const auto& line : lines.feed(part)) take(line.text);
    other.fail_requests("the input has ended");
    context.restart();
    context.run();
    expect(is_over, "a request ends in a result or in an error of ours");
}

}  // namespace whilst::test

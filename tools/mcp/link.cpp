#include "tools/mcp/link.hpp"

namespace whilst::mcp {
namespace {

awaitable<json::value> answer_server(const json::value& request) {
    if (field(request, "method") != "ping") throw rpc::failure(rpc::method_not_found, "whilst does not offer this");
    co_return json::object();
}

rpc::peer::handlers with_answers(rpc::peer::handlers handle) {
    handle.on_request = answer_server;
    return handle;
}

}  // namespace

link::link(const asio::any_io_executor& executor, rpc::peer::handlers handle)
    : peer(executor, with_answers(std::move(handle))) {}

void link::count_message() {
    constexpr std::size_t most_a_second = 10'000;
    if (const std::int64_t now = unix_time() / 1000; std::exchange(second_, now) != now) messages_in_second_ = 0;
    if (++messages_in_second_ > most_a_second)
        throw error(errc::tool_failed, "it sent over 10,000 messages in a second");
}

}  // namespace whilst::mcp

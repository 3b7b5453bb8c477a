#include "runtime/net/connection_pool.hpp"

namespace whilst {

awaitable<http_response> connection_pool::send(const http_request& request, bool may_repeat) {
    http_response response{.connection = take_kept()};
    if (response.connection) {
        try {
            response.head = co_await response.connection->send(request);
            co_return response;
        } catch (const net_failure& failure) {
            // The server may have closed the idle connection just as the request set out.
            if (!may_repeat || failure.kind != failure_kind::connection || response.connection->was_answered()) throw;
        }
    }
    auto stream = co_await connector_->connect();
    response.connection = make_http_connection(std::move(stream));
    response.head = co_await response.connection->send(request);
    co_return response;
}

void connection_pool::give_back(std::unique_ptr<http_connection> connection) {
    constexpr std::size_t most_kept = 8;
    if (kept_.size() < most_kept && connection->is_reusable()) kept_.push_back(std::move(connection));
}

std::unique_ptr<http_connection> connection_pool::take_kept() {
    while (!kept_.empty()) {
        auto connection = std::move(kept_.back());
        kept_.pop_back();
        if (connection->is_reusable()) return connection;
    }
    return nullptr;
}

}  // namespace whilst

#pragma once

#include "store/base/json_fields.hpp"

#include <whilst/async.hpp>
#include <whilst/error.hpp>

#include <map>

/// JSON-RPC 2.0, for MCP in both directions and for ACP.
namespace whilst::rpc {

inline constexpr std::size_t largest_message = std::size_t{16} << 20U;

inline constexpr int parse_error = -32700;
inline constexpr int invalid_request = -32600;
inline constexpr int method_not_found = -32601;
inline constexpr int invalid_params = -32602;
inline constexpr int internal_error = -32603;

/// An error that the other side sent, or that it is to be sent.
class failure : public error {
public:
    failure(int given, const std::string& message, json::value details = {})
        : error(errc::tool_failed, message), number(given), data(std::move(details)) {}

    int number;
    json::value data;
};

/// Throws a `failure` for text that is not JSON, or is nested over 64 deep.
json::value parse_message(std::string_view text);

/// One side of a connection, with requests in both directions. It does no I/O.
class peer {
public:
    struct handlers {
        /// Sends a message, without waiting.
        std::function<void(const json::value&)> post{};
        /// Gives the result for a whole message, or throws. Up to 1,024 run side by side.
        std::function<awaitable<json::value>(const json::value&)> on_request{};
        std::function<void(std::string_view method, const json::value& params)> on_notification{};
    };

    /// Sends one request in place of `post`, and gives `receive` whatever comes back on that same exchange.
    using carrier = std::function<awaitable<void>(const json::value&)>;

    peer(const asio::any_io_executor& executor, handlers handle);

    /// Gives the result, or throws a `failure`. If it is cancelled, `on_cancel` is given the request's id.
    awaitable<json::value> request(std::string method, json::value params,
                                   std::function<void(std::int64_t)> on_cancel = {}, carrier exchange = {});
    /// For a `carrier`: whether its request has an answer. False for a null `id`.
    bool is_answered(const json::value& id) const { return id.is_int64() && !awaited_.at(id.get_int64()).is_null(); }
    void notify(std::string_view method, json::value params) const;

    void receive(json::value message);
    /// Answers with an error. A message that could not be read has no `id`.
    void refuse(const failure& cause, const json::value& id = nullptr) const;
    /// Cancels the handler of a request that came in, which then gets no answer.
    void abandon(const json::value& id);
    /// Makes the requests that are waiting throw `error(interrupted, why)`.
    void fail_requests(const std::string& why);

    /// Until no handler is running. Cancelling this leaves them running.
    awaitable<void> until_idle() { return serving_.until_at_most(0); }
    /// Cancels the handlers, and joins them.
    awaitable<void> stop() { return serving_.stop(); }

private:
    awaitable<void> serve(json::value message);

    handlers handle_;
    condition changed_;
    std::int64_t last_id_ = 0;
    std::map<std::int64_t, json::value> awaited_;  ///< Null, and then the answer or a string that says why none comes.
    std::map<std::string, bool> is_abandoned_;     ///< By the id as JSON.
    task_group serving_;
};

}  // namespace whilst::rpc

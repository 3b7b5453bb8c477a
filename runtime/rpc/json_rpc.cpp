#include "runtime/rpc/json_rpc.hpp"

#include "store/base/cut_characters.hpp"

#include <whilst/text.hpp>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

namespace whilst::rpc {

json::value parse_message(std::string_view text) {
    boost::system::error_code problem;
    json::value message = parse_mended(text, problem, 64);
    if (problem == json::error::too_deep) throw failure(parse_error, "a message is nested over 64 deep");
    if (problem) throw failure(parse_error, "a message is not JSON: " + text::valid_utf8(text::head(text, 100)));
    return message;
}

peer::peer(const asio::any_io_executor& executor, handlers handle)
    : handle_(std::move(handle)), changed_(executor), serving_(executor) {}

awaitable<json::value> peer::request(std::string method, json::value params,
                                     std::function<void(std::int64_t)> on_cancel, carrier exchange) {
    const std::int64_t id = ++last_id_;
    json::value message{{"jsonrpc", "2.0"}, {"id", id}, {"method", method}};
    message.as_object()["params"] = std::move(params);
    const json::value& slot = awaited_[id];
    try {
        if (exchange) co_await exchange(message);
        if (!exchange) handle_.post(message);
        while (slot.is_null()) co_await changed_.wait();
    } catch (const std::exception&) {
        const bool is_cancelled = is_cancellation(std::current_exception());
        if (is_cancelled && slot.is_null() && on_cancel) on_cancel(id);
        // An answer stands, whatever then became of its exchange.
        if (is_cancelled || slot.is_null()) {
            awaited_.erase(id);
            throw;
        }
    }
    json::value answer = std::move(awaited_.extract(id).mapped());
    if (answer.is_string()) throw error(errc::interrupted, std::string(answer.get_string()));
    const json::value& refusal = field(answer, "error");
    if (refusal.is_null()) co_return std::move(answer.as_object()["result"]);
    const auto* number = field(refusal, "code").if_int64();
    throw failure(number != nullptr ? static_cast<int>(*number) : internal_error,
                  std::string(text::head(string_of(field(refusal, "message")), 4000)), field(refusal, "data"));
}

void peer::notify(std::string_view method, json::value params) const {
    json::object message{{"jsonrpc", "2.0"}, {"method", method}};
    if (!params.is_null()) message["params"] = std::move(params);
    handle_.post(std::move(message));
}

void peer::receive(json::value message) {
    constexpr std::size_t most_served = 1024;
    const json::value id = field(message, "id");
    const std::string_view method = string_of(field(message, "method"));
    if (!message.is_object()) throw failure(invalid_request, "a message is not an object");
    if (method.empty()) {
        const auto found = id.is_int64() ? awaited_.find(id.get_int64()) : awaited_.end();
        if (found != awaited_.end() && found->second.is_null()) found->second = std::move(message);
        changed_.notify_all();
    } else if (id.is_null()) {
        if (handle_.on_notification) handle_.on_notification(method, field(message, "params"));
    } else if (serving_.size() >= most_served || !is_abandoned_.emplace(json::serialize(id), false).second) {
        refuse(failure(invalid_request, "too many requests are open, or one with this id is"), id);
    } else {
        serving_.spawn(serve(std::move(message)));
    }
}

awaitable<void> peer::serve(json::value message) {
    const json::value& id = field(message, "id");
    const std::string key = json::serialize(id);
    try {
        json::value result;
        const std::size_t first = co_await first_of(assign(result, handle_.on_request(message)),
                                                    changed_.until([&] { return is_abandoned_.at(key); }));
        if (first == 0) handle_.post({{"jsonrpc", "2.0"}, {"id", id}, {"result", std::move(result)}});
    } catch (const failure& cause) {
        refuse(cause, id);
    } catch (const std::exception& cause) {
        if (!is_cancellation(std::current_exception())) refuse(failure(internal_error, cause.what()), id);
    }
    is_abandoned_.erase(key);
}

void peer::refuse(const failure& cause, const json::value& id) const {
    json::object details{{"code", cause.number}, {"message", text::valid_utf8(cause.what())}};
    if (!cause.data.is_null()) details["data"] = cause.data;
    handle_.post({{"jsonrpc", "2.0"}, {"id", id}, {"error", std::move(details)}});
}

void peer::abandon(const json::value& id) {
    if (const auto found = is_abandoned_.find(json::serialize(id)); found != is_abandoned_.end()) found->second = true;
    changed_.notify_all();
}

void peer::fail_requests(const std::string& why) {
    for (auto& [id, answer] : awaited_) {
        if (answer.is_null()) answer = why;
    }
    changed_.notify_all();
}

}  // namespace whilst::rpc

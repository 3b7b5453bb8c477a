#include "runtime/rpc/json_rpc.hpp"

#include <whilst/text.hpp>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

namespace whilst::rpc {

json::value parse_message(std::string_view text) {
    json::parse_options limits;
    limits.max_depth = deepest_message;
    boost::system::error_code problem;
    json::value message = json::parse(text, problem, {}, limits);
    if (problem == json::error::too_deep) throw failure(parse_error, "a message is nested over 64 deep");
    if (problem) throw failure(parse_error, "a message is not JSON: " + text::valid_utf8(text::head(text, 100)));
    return message;
}

void line_splitter::feed(std::string_view bytes, const std::function<void(std::string_view)>& on_line,
                         const std::function<void()>& on_oversized) {
    while (!bytes.empty()) {
        const std::string_view part = bytes.substr(0, bytes.find('\n'));
        const bool is_ended = part.size() < bytes.size();
        bytes.remove_prefix(part.size() + (is_ended ? 1 : 0));
        if (!is_skipping_) line_ += part;
        if (line_.size() > largest_message) {
            line_ = {};
            is_skipping_ = true;
            on_oversized();
        }
        if (!is_ended) return;
        is_skipping_ = false;
        const std::string line = std::exchange(line_, {});
        if (line.find_first_not_of(" \t\r") != std::string::npos) on_line(line);
    }
}

peer::peer(const asio::any_io_executor& executor, handlers handle)
    : handle_(std::move(handle)), changed_(executor), serving_(executor) {}

awaitable<json::value> peer::request(std::string method, json::value params,
                                     std::function<void(std::int64_t)> on_cancel) {
    co_await throw_if_cancelled();
    const std::int64_t id = ++last_id_;
    json::object message{{"jsonrpc", "2.0"}, {"id", id}, {"method", method}};
    message["params"] = std::move(params);
    std::optional<json::value>& slot = awaited_[id];
    std::exception_ptr problem;
    try {
        co_await send_and_wait(std::move(message), slot);
    } catch (const std::exception&) {
        problem = std::current_exception();
    }
    std::optional<json::value> answer = std::move(slot);
    awaited_.erase(id);
    if (!answer && is_cancellation(problem) && on_cancel) on_cancel(id);
    if (!answer || is_cancellation(problem)) std::rethrow_exception(problem);
    if (answer->is_string()) throw error(errc::interrupted, std::string(answer->get_string()));
    const json::value& refusal = field(*answer, "error");
    if (refusal.is_null()) co_return std::move(answer->as_object()["result"]);
    const auto* number = field(refusal, "code").if_int64();
    throw failure(number != nullptr ? static_cast<int>(*number) : internal_error,
                  std::string(text::head(string_of(field(refusal, "message")), 4000)), field(refusal, "data"));
}

awaitable<void> peer::send_and_wait(json::value message, const std::optional<json::value>& answer) {
    if (handle_.exchange) {
        co_await handle_.exchange(message);
    } else {
        handle_.post(message);
    }
    while (!answer) co_await changed_.wait();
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
        if (found != awaited_.end() && !found->second) found->second = std::move(message);
        changed_.notify_all();
    } else if (id.is_null()) {
        if (handle_.on_notification) handle_.on_notification(method, field(message, "params"));
    } else if (serving_.size() >= most_served || !is_abandoned_.emplace(json::serialize(id), false).second) {
        answer_with(id, failure(invalid_request, "too many requests are open, or one with this id is"));
    } else {
        serving_.spawn(serve(std::move(message)));
    }
}

awaitable<void> peer::serve(json::value message) {
    const json::value& id = field(message, "id");
    const std::string key = json::serialize(id);
    try {
        json::object answer{{"jsonrpc", "2.0"}};
        answer["id"] = id;
        json::value result;
        const std::size_t first = co_await first_of(assign(result, handle_.on_request(message)), until_abandoned(key));
        answer["result"] = std::move(result);
        if (first == 0) handle_.post(std::move(answer));
    } catch (const failure& cause) {
        answer_with(id, cause);
    } catch (const std::exception& cause) {
        if (!is_cancellation(std::current_exception())) answer_with(id, failure(internal_error, cause.what()));
    }
    is_abandoned_.erase(key);
}

awaitable<void> peer::until_abandoned(std::string key) {
    while (!is_abandoned_.at(key)) co_await changed_.wait();
}

void peer::answer_with(const json::value& id, const failure& cause) const {
    json::object details{{"code", cause.number}, {"message", text::valid_utf8(cause.what())}};
    if (!cause.data.is_null()) details["data"] = cause.data;
    json::object answer{{"jsonrpc", "2.0"}};
    answer["id"] = id;
    answer["error"] = std::move(details);
    handle_.post(std::move(answer));
}

void peer::refuse(const failure& cause) const {
    answer_with(nullptr, cause);
}

void peer::abandon(const json::value& id) {
    if (const auto found = is_abandoned_.find(json::serialize(id)); found != is_abandoned_.end()) found->second = true;
    changed_.notify_all();
}

void peer::fail_requests(const std::string& why) {
    for (auto& [id, answer] : awaited_) {
        if (!answer) answer.emplace(json::string(why));
    }
    changed_.notify_all();
}

}  // namespace whilst::rpc

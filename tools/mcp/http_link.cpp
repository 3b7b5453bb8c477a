#include "runtime/net/base64.hpp"
#include "runtime/net/connection_pool.hpp"
#include "runtime/net/headers.hpp"
#include "runtime/net/sse_parser.hpp"
#include "tools/mcp/link.hpp"

#include <whilst/text.hpp>

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include <deque>

namespace whilst::mcp {
namespace {

std::string header_value(const json::value& value) {
    const std::string plain = value.is_string()   ? std::string(value.get_string())
                              : value.is_double() ? fmt::format("{}", value.get_double())
                                                  : json::serialize(value);
    const bool is_safe = std::ranges::all_of(plain, [](char byte) { return byte >= ' ' && byte <= '~'; }) &&
                         !plain.starts_with(' ') && !plain.ends_with(' ') && !plain.starts_with("=?base64?");
    return is_safe ? plain : "=?base64?" + to_base64(plain) + "?=";
}

class http_link final : public link {
public:
    http_link(const asio::any_io_executor& executor, const mcp_server_options& server, const mcp_options& options,
              listener on_notification)
        : link(executor, {.post = std::bind_front(&http_link::post, this),
                          .exchange = std::bind_front(&http_link::exchange, this),
                          .on_notification = std::move(on_notification)}),
          where_(parse_endpoint(server.url)),
          headers_(checked_extra_headers(server.headers)),
          pool_(make_connector(executor, {where_, options.ca_file, std::chrono::hours(24), time_,
                                          choose_proxy(where_, options.proxy_url, options.no_proxy)})),
          changed_(executor) {
        const std::string_view bare = std::string_view(server.url).substr(0, server.url.find('?'));
        target_ = where_.path + (bare.ends_with('/') || where_.path.empty() ? "/" : "") + where_.query;
        headers_.insert({{"host", where_.authority},
                         {"user-agent", "whilst/" WHILST_VERSION},
                         {"content-type", "application/json"},
                         {"accept", "application/json, text/event-stream"},
                         {"accept-encoding", "identity"}});
    }

    awaitable<void> run() override { co_await finally(send_posts(), stop()); }

    awaitable<void> listen() override {
        co_await until_posted();
        const http_request request = request_for(nullptr, "GET");
        http_response response = co_await pool_.send(request);
        sse_parser events;
        const json::value none;
        if (response.head.status == 200) co_await read_events(*response.connection, events, none);
    }

private:
    http_request request_for(const json::value& message, const char* verb) const {
        http_request request{target_, headers_, message.is_null() ? "" : json::serialize(message), verb};
        const json::value& params = field(message, "params");
        const bool is_modern = field(field(params, "_meta"), mcp_version_key).is_string();
        if (is_modern || !version.empty()) request.headers["mcp-protocol-version"] = is_modern ? modern_mcp : version;
        if (!session.empty()) request.headers["mcp-session-id"] = session;
        if (const auto own = task_sessions.find(string_of(field(params, "taskId"))); own != task_sessions.end())
            request.headers["mcp-session-id"] = own->second;
        if (!is_modern) return request;
        request.headers["mcp-method"] = string_of(field(message, "method"));
        for (const char* key : {"name", "taskId"}) {
            if (field(params, key).is_string()) request.headers["mcp-name"] = header_value(field(params, key));
        }
        const auto marked = header_arguments.find(string_of(field(params, "name")));
        if (marked == header_arguments.end()) return request;
        for (const auto& [pointer, name] : marked->second) {
            boost::system::error_code absent;
            const json::value* given = field(params, "arguments").find_pointer(pointer, absent);
            if (given != nullptr && !given->is_null())
                request.headers["mcp-param-" + boost::to_lower_copy(name)] = header_value(*given);
        }
        return request;
    }

    void post(const json::value& message) {
        constexpr std::size_t most_waiting = 256;
        if (posts_.size() < most_waiting) posts_.push_back(message);
        changed_.notify_all();
    }

    awaitable<void> send_posts() {
        for (;; posts_.pop_front(), changed_.notify_all()) {
            while (posts_.empty()) co_await changed_.wait();
            co_await first_of(send_unanswered(request_for(posts_.front(), "POST")),
                              time_->sleep(std::chrono::seconds(5)));
        }
    }

    awaitable<void> until_posted() {
        while (!posts_.empty()) co_await changed_.wait();
    }

    awaitable<void> send_unanswered(http_request request) {
        try {
            http_response response = co_await pool_.send(request);
            pool_.give_back(std::move(response.connection));
        } catch (const net_failure&) {
            co_return;  // The next request will meet the same failure, and report it.
        }
    }

    awaitable<void> send_last_words() {
        for (const json::value& message : std::exchange(posts_, {}))
            co_await send_unanswered(request_for(message, "POST"));
        if (!session.empty() && task_sessions.empty()) co_await send_unanswered(request_for(nullptr, "DELETE"));
    }

    awaitable<void> stop() {
        co_await peer.stop();
        co_await first_of(send_last_words(), time_->sleep(std::chrono::seconds(1)));
        changed_.notify_all();
    }

    awaitable<void> exchange(const json::value& message) {
        co_await until_posted();
        const http_request request = request_for(message, "POST");
        const bool has_effects = field(message, "method") == "tools/call";
        http_response response = co_await pool_.send(request, !has_effects);
        http_headers& headers = response.head.headers;
        if (field(message, "method") == "initialize") session = headers["mcp-session-id"];
        const json::value& id = field(message, "id");
        if (response.head.status != 200 || !headers["content-type"].starts_with("text/event-stream")) {
            std::string body;
            while (!response.connection->is_finished()) {
                body += co_await response.connection->read_body();
                if (body.size() > rpc::largest_message)
                    throw error(errc::tool_failed, "it sent a message of over 16 MiB");
            }
            pool_.give_back(std::move(response.connection));
            co_return take_whole(response.head.status, body, id);
        }
        sse_parser events;
        bool is_answered = co_await read_events(*response.connection, events, id);
        if (is_answered)
            co_await first_of(skip_rest(*response.connection), time_->sleep(std::chrono::milliseconds(20)));
        pool_.give_back(std::move(response.connection));
        if (!is_answered) co_await resume(events, id);
    }

    static awaitable<void> skip_rest(http_connection& connection) {
        while (!connection.is_finished()) co_await connection.read_body();
    }

    /// The older revisions let a server close a stream, and go on with it on a GET.
    awaitable<void> resume(sse_parser events, const json::value& id) {
        constexpr int most_in_vain = 3;
        for (int in_vain = 0; version != modern_mcp && !events.last_id.empty() && in_vain < most_in_vain;) {
            co_await time_->sleep(std::clamp(duration(events.retry_ms.value_or(1000)), duration(10), duration(60'000)));
            http_request request = request_for(nullptr, "GET");
            const std::string last = request.headers["last-event-id"] = events.last_id;
            http_response response = co_await pool_.send(request);
            if (response.head.status != 200) break;
            events.restart();
            const bool is_answered = co_await read_events(*response.connection, events, id);
            if (is_answered) co_return;
            in_vain = events.last_id == last ? in_vain + 1 : 0;
        }
        throw error(errc::interrupted, "the connection ended before the answer");
    }

    void take_whole(unsigned status, std::string_view body, const json::value& id) {
        if (status == 401 || status == 403) {
            throw error(
                errc::permission_denied,
                fmt::format("it refused us (HTTP {}). Give it a token in its \"headers\"; whilst does not do OAuth.",
                            status));
        }
        if (status == 404 && !session.empty()) throw session_lost();
        if (status == 429 || status >= 500)
            throw error(errc::interrupted, fmt::format("HTTP {}: {}", status, text::valid_utf8(text::head(body, 200))));
        if (status != 200 && (!body.starts_with('{') || body.find("\"jsonrpc\"") == std::string_view::npos))
            throw rpc::failure(rpc::internal_error,
                               fmt::format("HTTP {}: {}", status, text::valid_utf8(text::head(body, 200))));
        json::value answer = rpc::parse_message(body);
        if (!answer.is_object() || answer.get_object().contains("method"))
            throw rpc::failure(rpc::invalid_request, "its answer is no answer");
        answer.get_object()["id"] = id;
        peer.receive(std::move(answer));
    }

    /// True once the answer to `id` has come, and false if the stream ends first.
    awaitable<bool> read_events(http_connection& connection, sse_parser& events, const json::value& id) {
        while (!connection.is_finished()) {
            std::string_view bytes;
            try {
                bytes = co_await connection.read_body();
            } catch (const net_failure&) {
                co_return false;
            }
            while (const auto event = events.next(bytes)) {
                count_message();
                if (event->data.empty()) continue;
                json::value message = rpc::parse_message(event->data);
                const bool is_answer =
                    !id.is_null() && field(message, "id") == id && field(message, "method").is_null();
                peer.receive(std::move(message));
                if (is_answer) co_return true;
            }
            if (events.buffered() > rpc::largest_message)
                throw error(errc::tool_failed, "it sent a message of over 16 MiB");
        }
        co_return false;
    }

    std::shared_ptr<clock> time_ = real_clock();
    endpoint where_;
    http_headers headers_;
    connection_pool pool_;
    std::string target_;
    std::deque<json::value> posts_;
    condition changed_;
};

}  // namespace

std::shared_ptr<link> make_http_link(const asio::any_io_executor& executor, const mcp_server_options& server,
                                     const mcp_options& options, link::listener on_notification) {
    return std::make_shared<http_link>(executor, server, options, std::move(on_notification));
}

}  // namespace whilst::mcp

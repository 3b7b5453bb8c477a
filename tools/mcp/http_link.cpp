#include "runtime/net/base64.hpp"
#include "runtime/net/connection_pool.hpp"
#include "runtime/net/sse_parser.hpp"
#include "tools/mcp/link.hpp"

#include <boost/json/serialize.hpp>
#include <fmt/format.h>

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
    http_link(rpc::peer& peer, const mcp_server_options& server, const client_parts& parts, const endpoint& where)
        : link(peer, parts),
          headers_(checked_extra_headers(server.headers)),
          pool_(make_connector(parts.processes.get_executor(),
                               {where, parts.options.ca_file, std::chrono::hours(24), parts.clock,
                                choose_proxy(where, parts.options.proxy_url, parts.options.no_proxy)})),
          posts_(parts.processes.get_executor()) {
        const std::string_view bare = std::string_view(server.url).substr(0, server.url.find('?'));
        target_ = where.path + (bare.ends_with('/') || where.path.empty() ? "/" : "") + where.query;
        headers_.insert({{"host", where.authority},
                         {"user-agent", "whilst/" WHILST_VERSION},
                         {"content-type", "application/json"},
                         {"accept", "application/json, text/event-stream"},
                         {"accept-encoding", "identity"}});
    }

    awaitable<void> close() override { co_await first_of(end_session(), clock_.sleep(std::chrono::seconds(1))); }

    void post(const json::value& message) override {
        constexpr std::size_t most_at_once = 64;
        if (posts_.size() < most_at_once) posts_.spawn(send_unanswered(request_for("POST", message)));
    }

    awaitable<void> exchange(const json::object& headers, const json::value& message) override {
        // A request must not overtake `notifications/initialized`.
        co_await posts_.until_at_most(0);
        const json::value& id = field(message, "id");
        const json::value& method = field(message, "method");
        http_request request = request_for("POST", message);
        for (const auto& one : headers) {
            if (!one.value().is_null()) request.headers[one.key()] = header_value(one.value());
        }
        http_response response = co_await pool_.send(request, method != "tools/call");
        if (method == "initialize") session = response.head.headers["mcp-session-id"];
        sse_parser events;
        std::string body;
        if (response.head.status == 200 && response.head.headers["content-type"].starts_with("text/event-stream")) {
            co_await read_events(*response.connection, events, id);
            // Only a connection whose stream has ended can be used again.
            if (!response.connection->is_finished() && peer_.is_answered(id))
                co_await first_of(read_rest(*response.connection, body), clock_.sleep(std::chrono::milliseconds(20)));
        } else {
            co_await read_rest(*response.connection, body);
            take_whole(response.head.status, body, id, request.headers.contains("mcp-session-id"));
        }
        pool_.give_back(std::move(response.connection));
        co_await resume(events, id);
    }

    awaitable<bool> listen() override {
        sse_parser events;
        co_return co_await get_events(events, nullptr);
    }

private:
    http_request request_for(const char* verb, const json::value& message = nullptr) const {
        http_request request{target_, headers_, message.is_null() ? "" : json::serialize(message), verb};
        if (!version.empty()) request.headers["mcp-protocol-version"] = version;
        if (!session.empty()) request.headers["mcp-session-id"] = session;
        if (version != modern_mcp || field(message, "method").is_null()) return request;
        request.headers["mcp-method"] = string_of(field(message, "method"));
        for (const char* key : {"name", "taskId"}) {
            const json::value& name = field(field(message, "params"), key);
            if (name.is_string()) request.headers["mcp-name"] = header_value(name);
        }
        return request;
    }

    awaitable<void> send_unanswered(http_request request) {
        try {
            http_response response;
            co_await first_of(assign(response, pool_.send(request)), clock_.sleep(std::chrono::seconds(5)));
            if (response.connection) pool_.give_back(std::move(response.connection));
        } catch (const error&) {
            co_return;  // The next request will meet the same failure, and report it.
        }
    }

    awaitable<void> end_session() {
        co_await posts_.join();
        if (!session.empty() && !has_tasks) co_await send_unanswered(request_for("DELETE"));
    }

    static awaitable<void> read_rest(http_connection& connection, std::string& body) {
        while (!connection.is_finished()) {
            body += co_await connection.read_body();
            if (body.size() > rpc::largest_message) refuse_oversized();
        }
    }

    void take_whole(unsigned status, std::string_view body, const json::value& id, bool had_session) {
        const std::string what = fmt::format("HTTP {}: {}", status, text::valid_utf8(text::head(body, 200)));
        if (status == 401 || status == 403) {
            throw error(
                errc::permission_denied,
                fmt::format("it refused us (HTTP {}). Give it a token in its \"headers\"; whilst does not do OAuth.",
                            status));
        }
        // The specification says 404, but many servers answer 400 to a session that they do not know.
        if ((status == 404 || status == 400) && had_session)
            throw session_lost(rpc::internal_error, "it has forgotten the session (" + what + ")");
        if (status == 429 || status >= 500) throw error(errc::interrupted, what);
        if (status != 200 && (!body.starts_with('{') || body.find("\"jsonrpc\"") == std::string_view::npos))
            throw rpc::failure(rpc::internal_error, what);
        json::value answer = rpc::parse_message(body);
        if (!answer.is_object() || answer.get_object().contains("method"))
            throw rpc::failure(rpc::invalid_request, "its answer is no answer");
        // A server that could not read a request answers with a null id.
        answer.get_object()["id"] = id;
        peer_.receive(std::move(answer));
    }

    /// Until the request with this `id` is answered, or the stream ends or breaks.
    awaitable<void> read_events(http_connection& connection, sse_parser& events, const json::value& id) {
        while (!connection.is_finished() && !peer_.is_answered(id)) {
            std::string_view bytes;
            try {
                bytes = co_await connection.read_body();
            } catch (const error&) {
                co_return;
            }
            while (const auto event = events.next(bytes)) {
                count_messages(1);
                if (!event->data.empty()) peer_.receive(rpc::parse_message(event->data));
            }
            if (events.buffered() > rpc::largest_message) refuse_oversized();
        }
    }

    /// Reads on from the last of `events`, on a new stream. False if the server offers none.
    awaitable<bool> get_events(sse_parser& events, json::value id) {
        http_request request = request_for("GET");
        if (!events.last_id.empty()) request.headers["last-event-id"] = events.last_id;
        const http_response response = co_await pool_.send(request);
        events.restart();
        if (response.head.status == 200) co_await read_events(*response.connection, events, id);
        co_return response.head.status == 200;
    }

    /// The legacy revisions let a server close a stream before the answer, and go on with it on a GET.
    awaitable<void> resume(sse_parser& events, const json::value& id) {
        constexpr int most_in_vain = 3;
        for (int in_vain = 0; !peer_.is_answered(id);) {
            if (version == modern_mcp || events.last_id.empty() || in_vain == most_in_vain)
                throw error(errc::interrupted, "the connection ended before the answer");
            co_await clock_.sleep(duration(std::clamp(events.retry_ms.value_or(1000), 10U, 60'000U)));
            const std::string last = events.last_id;
            co_await get_events(events, id);
            in_vain = events.last_id == last ? in_vain + 1 : 0;
        }
    }

    http_headers headers_;
    connection_pool pool_;
    std::string target_;
    task_group posts_;
};

}  // namespace

std::shared_ptr<link> make_http_link(rpc::peer& peer, const mcp_server_options& server, const client_parts& parts) {
    return std::make_shared<http_link>(peer, server, parts, parse_endpoint(server.url));
}

}  // namespace whilst::mcp

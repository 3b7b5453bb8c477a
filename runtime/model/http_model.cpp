#include "model/connection_pool.hpp"
#include "model/dial.hpp"
#include "model/reply_stream.hpp"

#include <whilst/http_model.hpp>

#include <boost/algorithm/string/trim.hpp>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include <unistd.h>

namespace whilst {
namespace {

/// How long a whole reply waits for the end of its response, for the sake of keeping the connection.
constexpr std::chrono::milliseconds end_of_response_grace(250);

[[noreturn]] void refuse_model_option(const std::string& message) {
    throw error("invalid_configuration", message);
}

void check_model_options(const http_model_options& options, const endpoint& where) {
    if (!std::ranges::all_of(options.api_key, [](char c) { return c >= ' ' && c <= '~'; })) {
        refuse_model_option("the API key contains a control character, or one that is not ASCII");
    }
    if (options.model.empty()) refuse_model_option("no model is named");
    if (options.idle_timeout.count() <= 0) refuse_model_option("the idle timeout must be positive");
    if (!options.clock) refuse_model_option("the model has no clock");
    if (where.uses_tls && !options.ca_file.empty() && ::access(options.ca_file.c_str(), R_OK) != 0) {
        const std::string reason = std::generic_category().message(errno);
        refuse_model_option("cannot read the certificates in " + options.ca_file + ": " + reason);
    }
}

/// Adds to `body` until it ends, breaks or reaches `limit`.
awaitable<void> read_rest_of_body(http_connection& connection, std::string& body, std::size_t limit) {
    try {
        while (!connection.is_finished() && body.size() < limit) body += co_await connection.read_body();
    } catch (const model_failure&) {
        co_return;  // The outcome is already known, from the status or from the reply.
    }
}

/// Feeds `stream` until it is done or the body ends. Returns the failure if the connection gave out first.
awaitable<std::exception_ptr> pump_reply(http_connection& connection, reply_stream& stream) {
    while (!stream.done() && !connection.is_finished()) {
        std::string_view piece;
        try {
            piece = co_await connection.read_body();
        } catch (const model_failure&) {
            co_return std::current_exception();
        }
        stream.feed(piece);
    }
    co_return nullptr;
}

/// A reply that had finished stands, whatever then became of its connection.
model_reply finish_reply(reply_stream& stream, const std::exception_ptr& interruption) {
    try {
        return stream.finish();
    } catch (const model_failure& failure) {
        if (interruption && failure.details().kind != failure_kind::refused) std::rethrow_exception(interruption);
        throw;
    }
}

class http_model final : public model, public std::enable_shared_from_this<http_model> {
public:
    http_model(const asio::any_io_executor& executor, http_model_options options, const endpoint& where)
        : options_(std::move(options)),
          wire_(make_wire(options_, where, options_.model)),
          target_(where.target(wire_->route())),
          headers_(wire_->headers(options_.api_key)),
          pool_(make_connector(executor, {where, options_.ca_file, options_.idle_timeout, options_.clock})) {
        headers_.insert({{"host", where.authority},
                         {"user-agent", "whilst/" WHILST_VERSION},
                         {"content-type", "application/json"},
                         {"accept", "text/event-stream"},
                         {"accept-encoding", "identity"}});
    }

    awaitable<model_reply> complete(const model_request& request) override {
        const auto keep_alive = shared_from_this();
        try {
            co_return co_await attempt(request);
        } catch (const model_failure& failure) {
            throw failure.presentable(options_.api_key);
        }
    }

private:
    awaitable<model_reply> attempt(const model_request& request) {
        auto response = co_await send(request);
        auto& connection = *response.connection;
        std::string rest;
        if (response.head.status / 100 != 2) {
            co_await read_rest_of_body(connection, rest, limits_.error_bytes);
            pool_.give_back(std::move(response.connection));
            throw status_failure(response.head.status, std::move(response.head.headers), rest);
        }

        reply_stream stream(wire_->decoder(request, limits_), limits_);
        const auto interruption = co_await pump_reply(connection, stream);
        auto reply = finish_reply(stream, interruption);
        if (interruption) co_return reply;
        if (!connection.is_finished()) {
            co_await finishes_within(read_rest_of_body(connection, rest, limits_.error_bytes), *options_.clock,
                                     end_of_response_grace);
        }
        pool_.give_back(std::move(response.connection));
        co_return reply;
    }

    awaitable<http_response> send(const model_request& request) {
        http_post post;
        post.target = target_;
        post.headers = headers_;
        post.body = wire_->encode(request);
        co_return co_await pool_.send(post);
    }

    http_model_options options_;
    reply_limits limits_;
    std::unique_ptr<wire> wire_;
    std::string target_;
    http_headers headers_;
    connection_pool pool_;
};

}  // namespace

std::shared_ptr<model> make_http_model(const asio::any_io_executor& executor, http_model_options options) {
    const endpoint where = parse_endpoint(options.base_url);
    check_model_options(options, where);
    boost::trim(options.api_key);
    return std::make_shared<http_model>(executor, std::move(options), where);
}

}  // namespace whilst

#include "runtime/model/cost.hpp"
#include "runtime/model/model_list.hpp"
#include "runtime/model/overflow.hpp"
#include "runtime/model/pictures.hpp"
#include "runtime/model/reply_stream.hpp"
#include "runtime/model/retry_policy.hpp"
#include "runtime/model/thoughts.hpp"
#include "runtime/model/wire_parts.hpp"
#include "runtime/net/connection_pool.hpp"
#include "runtime/net/dial.hpp"
#include "runtime/net/headers.hpp"
#include "store/base/strings.hpp"

#include <whilst/http_model.hpp>
#include <whilst/text.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include <unistd.h>

namespace whilst {
namespace {

/// How long a whole reply waits for the end of its response, for the sake of keeping the connection.
constexpr std::chrono::milliseconds end_of_response_grace(250);

[[noreturn]] void refuse_model_option(const std::string& message) {
    throw error(errc::invalid_configuration, message);
}

void check_model_options(const http_model_options& options, const endpoint& where) {
    if (!std::ranges::all_of(options.api_key, [](char c) { return c >= ' ' && c <= '~'; })) {
        refuse_model_option("the API key contains a control character, or one that is not ASCII");
    }
    if (options.model.empty()) refuse_model_option("no model is named");
    if (options.idle_timeout.count() <= 0) refuse_model_option("the idle timeout must be positive");
    if (options.progress_timeout.count() <= 0) refuse_model_option("the progress timeout must be positive");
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
    } catch (const net_failure&) {
        co_return;  // The outcome is already known, from the status or from the reply.
    }
}

/// Feeds `stream` until it is done or the body ends. Returns the failure if the connection gave out first.
awaitable<std::exception_ptr> pump_reply(http_connection& connection, reply_stream& stream,
                                         const http_model_options& options) {
    auto last_progress = options.clock->now();
    while (!stream.done() && !connection.is_finished()) {
        std::string_view piece;
        try {
            piece = co_await connection.read_body();
        } catch (const net_failure& failure) {
            co_return std::make_exception_ptr(model_failure(failure));
        }
        const std::size_t before = stream.progress();
        stream.feed(piece);
        if (stream.progress() != before) last_progress = options.clock->now();
        if (stream.done() || options.clock->now() - last_progress < options.progress_timeout) continue;
        const std::chrono::duration<double> limit = options.progress_timeout;
        throw model_failure(failure_kind::timeout,
                            fmt::format("the provider sent only keep-alives for {:g} s", limit.count()));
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

/// What a provider's error might repeat and nobody should see. Any extra header may hold a credential.
std::vector<std::string> request_secrets(const std::string& key, const http_headers& extra) {
    constexpr std::size_t shortest_token = 16;
    std::vector<std::string> secrets{key};
    for (const auto& [name, value] : extra) {
        auto last_word = value.substr(value.rfind(' ') + 1);
        if (last_word.size() >= shortest_token) secrets.push_back(std::move(last_word));
    }
    return secrets;
}

std::string brief_cause(const model_failure& failure) {
    constexpr std::size_t longest_cause = 300;
    const std::string_view whole = failure.what();
    std::string cause(text::head(whole, longest_cause));
    std::ranges::replace(cause, '\n', ' ');
    return cause.size() < whole.size() ? cause + "..." : cause;
}

class http_model final : public model, public std::enable_shared_from_this<http_model> {
public:
    http_model(const asio::any_io_executor& executor, http_model_options options, const endpoint& where)
        : options_(std::move(options)),
          where_(where),
          headers_(checked_extra_headers(options_.extra_headers)),
          secrets_(request_secrets(options_.api_key, headers_)),
          wire_(make_wire(options_, where, options_.model)),
          pool_(make_connector(executor, {where, options_.ca_file, options_.idle_timeout, options_.clock,
                                          choose_proxy(where, options_.proxy_url, options_.no_proxy)})) {
        headers_.insert({{"host", where.authority},
                         {"user-agent", "whilst/" WHILST_VERSION},
                         {"content-type", "application/json"},
                         {"accept", "text/event-stream"},
                         {"accept-encoding", "identity"}});
    }

    awaitable<model_reply> complete(const model_request& request) override {
        const auto keep_alive = shared_from_this();
        // The seed only has to differ between clients that fail together.
        const auto seed = std::chrono::steady_clock::now().time_since_epoch().count();
        retry_policy policy(options_.max_retries, static_cast<std::uint_fast32_t>(seed), request.last_breakage);
        bool has_reported = false;
        while (true) {
            // The wire is held, since another request may switch to the fallback meanwhile.
            const auto format = wire_;
            std::chrono::milliseconds delay{};
            try {
                co_return co_await attempt_adapting(*format, request, has_reported);
            } catch (const model_failure& failure) {
                const provider_error& cause = failure.details().cause;
                if (failure.code() == errc::context_overflow) {
                    learn_window(cause.window > 0 ? cause.window : stated_window(cause.message));
                    has_met_window_ = options_.known_window > 0;
                }
                delay = recover(failure.presentable(secrets_), policy, request, has_reported);
            }
            if (has_reported) co_return model_reply{.broken = policy.as_breakage(delay)};
            co_await options_.clock->sleep(delay);
        }
    }

    std::size_t window() const override { return options_.known_window; }
    bool reports_calls() const override { return true; }

    std::optional<std::chrono::milliseconds> short_cache_for(const model_request& request) const override {
        return wire_->caching().short_cache_for(request);
    }

    awaitable<void> look_up_window() override {
        constexpr std::chrono::seconds patience(5);
        // An overflow tells of the very server that answers, whilst a router lists its best.
        if (has_met_window_) co_return;
        const auto keep_alive = shared_from_this();
        std::vector<listed_model> models;
        try {
            co_await finishes_within(assign(models, list()), *options_.clock, patience);
        } catch (const model_failure&) {
            co_return;  // Many servers have no such list.
        }
        learn_window(listed_window(models, options_.model));
    }

    awaitable<std::vector<listed_model>> list() {
        http_request request{.target = wire_->models_target(where_), .headers = headers_, .method = "GET"};
        request.headers.merge(wire_->headers(options_.api_key));
        request.headers["accept"] = "application/json";
        try {
            auto response = co_await send(request);
            std::string body;
            co_await read_rest_of_body(*response.connection, body, limits_.event_bytes);
            pool_.give_back(std::move(response.connection));
            co_return read_model_list(body);
        } catch (const model_failure& failure) {
            throw failure.presentable(secrets_);
        }
    }

private:
    void learn_window(std::size_t tokens) {
        constexpr std::size_t smallest_window = 256;
        if (tokens < smallest_window) return;
        options_.known_window = tokens;
        if (options_.on_window) options_.on_window(options_.model, tokens);
    }

    /// Says what happens next and gives the wait before it, or throws the final failure.
    std::chrono::milliseconds recover(const model_failure& failure, retry_policy& policy, const model_request& request,
                                      bool has_reported) {
        const bool can_fall_back = !options_.fallback_model.empty() && options_.fallback_model != options_.model;
        const auto step = policy.after(failure, can_fall_back, std::chrono::system_clock::now());
        if (step.next == retry_step::action::give_up) {
            const auto remark = step.remark.empty() ? "" : " (" + step.remark + ")";
            throw model_failure(failure.details(), failure.what() + remark);
        }
        std::string plan = fmt::format("in {:.1f} s", std::chrono::duration<double>(step.delay).count());
        if (step.next == retry_step::action::fall_back) {
            options_.model = options_.fallback_model;
            options_.known_window = 0;
            has_met_window_ = false;
            wire_ = make_wire(options_, where_, options_.model);
            plan = "with the fallback model " + text::printable(options_.model);
        }
        const std::string retry = fmt::format("retry {} of {} {}", policy.failures(), options_.max_retries, plan);
        if (has_reported) {
            request.on_notice(
                fmt::format("{}; the calls so far stand, and the rest of the reply is lost: {}, or once they end",
                            brief_cause(failure), retry));
        } else {
            request.on_retry(fmt::format("{}; {}", brief_cause(failure), retry));
        }
        return step.delay;
    }

    /// A refusal that the wire can learn from is no failure: the request is made again in the form that it asks for.
    awaitable<model_reply> attempt_adapting(wire& format, const model_request& request, bool& has_reported) {
        constexpr int most_adaptations = 8;
        for (int round = 0;; ++round) {
            const auto known = adaptations_;
            for (std::string notice; !(notice = format.take_notice()).empty();) request.on_notice(notice);
            try {
                co_return co_await attempt(format, request, has_reported);
            } catch (const model_failure& failure) {
                const bool is_complaint = failure.details().kind == failure_kind::refused && !is_refused_reply(failure);
                if (!is_complaint || round == most_adaptations || has_reported) throw;
                if (gives_up_pictures(failure, request, true) || format.adapt(failure) ||
                    gives_up_pictures(failure, request, false)) {
                    ++adaptations_;
                    continue;
                }
                // An overlapping request may have met the same refusal first, and taught the wire.
                if (adaptations_ == known || is_transient(failure)) throw;
            }
        }
    }

    bool gives_up_pictures(const model_failure& refusal, const model_request& request, bool only_if_named) {
        const complaint said(refusal);
        const bool is_named = said.mentions("image") || said.mentions("vision") || said.mentions("modal");
        const bool is_likely =
            only_if_named ? is_named : said.may_concern_encoding() || refusal.details().status == 413;
        if (refuses_pictures_ || !is_likely || !has_pictures(request.messages)) return false;
        request.on_notice("the model refused a picture, so it gets notes in their place: " +
                          brief_cause(refusal.presentable(secrets_)));
        return refuses_pictures_ = true;
    }

    awaitable<model_reply> attempt(wire& format, const model_request& request, bool& has_reported) {
        const auto prices = options_.prices.find(options_.model);
        http_request post = post_for(format, request);
        auto response = co_await send(std::move(post));
        auto& connection = *response.connection;
        thought_splitter splitter(
            request.on_text ? request.on_text : [](std::string_view) {}, request.on_reasoning);
        model_request split = request;
        split.on_text = [&splitter](std::string_view piece) { splitter.add(piece); };
        if (request.on_call) {
            split.on_call = [&](tool_call call, provider_state state) {
                has_reported = true;
                request.on_call(std::move(call), std::move(state));
            };
        }
        reply_stream stream(format.decoder(split, limits_));
        const auto interruption = co_await pump_reply(connection, stream, options_);
        auto reply = finish_reply(stream, interruption);
        splitter.finish();
        if (reply.cut_short) format.make_room();
        if (!reply.usage.cost_usd && prices != options_.prices.end() && reply.usage.input + reply.usage.output > 0)
            reply.usage.cost_usd = cost_at(prices->second, reply.usage);
        if (interruption) co_return reply;
        if (std::string rest; !connection.is_finished()) {
            co_await finishes_within(read_rest_of_body(connection, rest, limits_.error_bytes), *options_.clock,
                                     end_of_response_grace);
        }
        pool_.give_back(std::move(response.connection));
        co_return reply;
    }

    /// Gives only a response whose status is a success.
    awaitable<http_response> send(http_request request) {
        http_response response;
        try {
            response = co_await pool_.send(request);
        } catch (const net_failure& failure) {
            throw model_failure(failure);
        }
        if (response.head.status / 100 == 2) co_return response;
        std::string body;
        co_await read_rest_of_body(*response.connection, body, limits_.error_bytes);
        pool_.give_back(std::move(response.connection));
        throw status_failure(response.head.status, std::move(response.head.headers), body);
    }

    http_request post_for(wire& format, const model_request& request) const {
        http_request post{where_.target(format.route()), headers_};
        post.headers.merge(format.headers(options_.api_key));
        constexpr std::size_t most_pictures = 20;
        if (has_pictures(request.messages)) {
            const auto shown = with_fewer_pictures(request.messages, refuses_pictures_ ? 0 : most_pictures);
            model_request fitted = request;
            fitted.messages = shown;
            post.body = format.encode(fitted);
        } else {
            post.body = format.encode(request);
        }
        return post;
    }

    http_model_options options_;
    endpoint where_;
    reply_limits limits_;
    bool refuses_pictures_ = false;
    http_headers headers_;
    std::vector<std::string> secrets_;
    std::shared_ptr<wire> wire_;
    std::size_t adaptations_ = 0;
    bool has_met_window_ = false;
    connection_pool pool_;
};

}  // namespace

std::shared_ptr<model> make_http_model(const asio::any_io_executor& executor, http_model_options options) {
    const endpoint where = parse_endpoint(options.base_url);
    check_model_options(options, where);
    options.api_key = text::strip(options.api_key);
    return std::make_shared<http_model>(executor, std::move(options), where);
}

url_origin origin_of(std::string_view base_url) {
    const endpoint where = parse_endpoint(base_url);
    return {.host = where.host, .is_loopback = is_loopback(where.host), .authority = where.authority};
}

awaitable<std::vector<listed_model>> list_models(http_model_options options) {
    const auto executor = co_await asio::this_coro::executor;
    options.model = "none";
    const auto provider = std::static_pointer_cast<http_model>(make_http_model(executor, std::move(options)));
    co_return co_await provider->list();
}

}  // namespace whilst

#pragma once

#include <whilst/model.hpp>

#include <chrono>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace whilst {

enum class model_api { chat, anthropic, responses };

/// How long the provider's cache should keep a prompt. `hour` asks for its long cache, which may last longer still.
/// `automatic` buys only Claude's, and only whilst jobs are pending.
enum class cache_lifetime { automatic, five_minutes, hour };

/// In dollars a million tokens.
struct token_prices {
    double input = 0;
    double output = 0;
    std::optional<double> cache_read{};   ///< The default is `input`.
    std::optional<double> cache_write{};  ///< The default is `input`.
};

struct http_model_options {
    model_api api = model_api::chat;
    std::string base_url{};  ///< Such as `https://api.deepseek.com`. It may end in `/`.
    std::string api_key{};   ///< Empty sends none.
    std::string model{};
    std::string fallback_model{};  ///< Takes over after three overloads in a row. Empty means none.
    std::map<std::string, std::string> extra_headers{};
    json::object
        extra_body{};         ///< Added to each request's top level, in place of any field of ours with the same name.
    std::string proxy_url{};  ///< An HTTP proxy for HTTPS requests, as in `HTTPS_PROXY`. Empty means none.
    std::string no_proxy{};   ///< Hosts to reach directly, as in `NO_PROXY`.
    unsigned max_retries = 10;
    std::string ca_file{};  ///< Certificates to trust. Empty takes the system's store.
    /// How long connecting, sending or receiving may make no progress at all.
    std::chrono::milliseconds idle_timeout = std::chrono::minutes(5);
    std::shared_ptr<whilst::clock> clock = real_clock();

    /// How long a reply may bring only keep-alives and empty deltas.
    std::chrono::milliseconds progress_timeout = std::chrono::minutes(30);
    bool is_bearer_token = false;  ///< For `anthropic`: the key goes as a bearer token.
    std::string effort{};          ///< How hard to reason, in the provider's words, such as `high`.
    whilst::cache_lifetime cache_lifetime = cache_lifetime::automatic;
    std::size_t known_window = 0;  ///< What `on_window` was told in an earlier run.
    /// Optional: told of a window that the provider has made known for the model with that name.
    std::function<void(const std::string& name, std::size_t tokens)> on_window{};
    /// By the model's name, for replies whose cost the provider does not report.
    std::map<std::string, token_prices> prices{};
};

/// A model behind a provider's streaming HTTP API. It connects on first use and keeps the connection, which
/// holds no pending operation between requests. Requests may overlap, each on a connection of its own.
/// Throws `whilst::error` with the code `invalid_configuration` for an option that cannot be used.
std::shared_ptr<model> make_http_model(const asio::any_io_executor& executor, http_model_options options);

struct listed_model {
    std::string name;
    std::size_t context_tokens = 0;  ///< 0 if the provider does not say.
};

/// The models that the provider offers. `options.model` is not needed. Fails as a request does, with no retry.
awaitable<std::vector<listed_model>> list_models(http_model_options options);

/// The parts of a base URL that decide which key it may be sent. Throws as `make_http_model` does.
struct url_origin {
    std::string host;
    bool is_loopback = false;
    std::string authority;  ///< The host, and the port if it is not the usual one.
};
url_origin origin_of(std::string_view base_url);

}  // namespace whilst

#pragma once

#include <whilst/http_model.hpp>

namespace whilst {

class complaint;

/// Whose way of asking for a cache a provider follows.
enum class cache_dialect {
    none,
    claude,            ///< `cache_control`, without which nothing is cached.
    openai,            ///< `prompt_cache_options`, needed only for the long cache.
    openai_retention,  ///< `prompt_cache_retention`, which older models take in its place.
};

/// Claude's if the name says that the model is Claude, whoever serves it, and otherwise `usual`.
cache_dialect cache_dialect_for(std::string_view model, cache_dialect usual);

/// Decides what each request asks of the provider's cache, and learns from refusals. It does no I/O.
class prompt_cache {
public:
    prompt_cache(cache_dialect dialect, cache_lifetime wanted)
        : dialect_(dialect), lifetime_(wanted), owes_notice_(wanted == cache_lifetime::hour) {}

    /// Claude's `cache_control`. Null if the request is not to be cached.
    json::value marker(const model_request& request) const;
    /// Adds to the top level of a request, leaving out what the user's own fields settle.
    void add_fields(json::object& fields, const model_request& request, const json::object& users) const;
    /// Returns true if the refusal was of what this asks, which it now asks differently.
    bool adapt(const complaint& said, const json::object& users);
    /// As `model::short_cache_for`.
    std::optional<std::chrono::milliseconds> short_cache_for(const model_request& request) const;
    /// Says, once, that the cache which was wanted cannot be had.
    std::string take_notice();

private:
    cache_dialect dialect_;
    cache_lifetime lifetime_;
    bool owes_notice_;
    bool has_lost_cache_ = false;
};

}  // namespace whilst

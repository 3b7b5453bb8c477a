#pragma once

#include <boost/json/value.hpp>

#include <chrono>
#include <map>

namespace whilst::bench {

/// A provider's cache, by Claude's rules: a prefix is stored only where the request has a marker, is found only within
/// twenty blocks before one, and expires five minutes or an hour after its last use.
class prefix_cache {
public:
    struct use {
        std::size_t sent = 0;  ///< In bytes of content, as is `served`.
        std::size_t served = 0;
    };

    /// `request` is in Anthropic's format.
    use serve(const boost::json::value& request, std::chrono::milliseconds now);

private:
    struct entry {
        std::chrono::milliseconds lifetime{};
        std::chrono::milliseconds used_at{};
    };

    std::map<std::size_t, entry> entries_;  ///< By the prefix's hash.
};

}  // namespace whilst::bench

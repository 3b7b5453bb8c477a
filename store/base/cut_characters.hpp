#pragma once

#include "store/base/json_fields.hpp"

#include <functional>
#include <string>

/// A server may end a delta inside a character: between its bytes, or between the halves of a surrogate pair. The
/// pieces are kept as they come, each half in the three bytes that UTF-8 would give it, and mended once they are
/// joined.
namespace whilst {

inline constexpr std::size_t payload_depth_limit = 32;

/// Parses a provider's JSON. Its strings may hold parts of characters, for `mended`.
json::value parse_payload(std::string_view text, boost::system::error_code& failure, json::storage_ptr storage = {});

/// Parses a whole message from a peer, which may have cut a string inside a character. That part becomes U+FFFD.
json::value parse_mended(std::string_view text, boost::system::error_code& failure,
                         std::size_t most_depth = payload_depth_limit);

/// Valid UTF-8. What still makes no character becomes U+FFFD.
std::string mended(std::string_view joined);
void mend_strings(boost::json::value& value);

/// Passes text on as it arrives, in whole characters.
class text_relay {
public:
    /// `to` may be empty, and must outlive this.
    explicit text_relay(const std::function<void(std::string_view)>& to) : to_(to) {}

    void add(std::string_view piece);
    void finish();

private:
    const std::function<void(std::string_view)>& to_;
    std::string held_;
};

}  // namespace whilst

#pragma once

#include <boost/json/value.hpp>

#include <functional>
#include <string>

/// A server may end a delta inside a character: between its bytes, or between the halves of a surrogate pair. The
/// pieces are kept as they come, each half in the three bytes that UTF-8 would give it, and mended once they are
/// joined.
namespace whilst {

/// `json_text` with each escape of a surrogate as those three bytes, which a lenient parser accepts unpaired.
std::string with_raw_surrogates(std::string_view json_text);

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

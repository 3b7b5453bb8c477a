#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace whilst {

/// Views that last until the parser is next used.
struct sse_event {
    std::string_view name;  ///< Empty if the event has none.
    std::string_view data;
};

/// Splits bytes into server-sent events, however they are cut. It does no I/O, and its caller bounds its buffers.
class sse_parser {
public:
    /// Consumes `bytes` up to the end of the next event, or all of them if they complete none.
    std::optional<sse_event> next(std::string_view& bytes);
    /// At the end of the stream: a last event that lacks its closing blank line.
    std::optional<sse_event> finish();

    /// The bytes held for the event under way.
    std::size_t buffered() const { return line_.size() + data_.size(); }
    /// The lines since the last event that were no part of the format, which is what an error page consists of.
    const std::string& stray() const { return stray_; }
    /// Drops an event that was cut short, for a stream that is resumed.
    void restart();

    std::string last_id;
    std::optional<unsigned> retry_ms;

private:
    std::optional<sse_event> take_line(std::string_view line);
    std::optional<sse_event> end_event();
    void forget_delivered();

    std::string line_;  ///< The start of a line whose end has yet to arrive.
    std::string name_;
    std::string id_;
    std::string data_;  ///< Each line with a newline after it.
    std::string stray_;
    bool at_start_ = true;
    bool after_cr_ = false;
    bool delivered_ = false;
};

}  // namespace whilst

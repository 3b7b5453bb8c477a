#pragma once

#include <whilst/http_model.hpp>

namespace whilst::test {

/// One event of a reply that has signed reasoning, and text before each of its calls to `step`.
struct stream_event {
    std::string bytes;
    std::size_t calls_begun = 0;  ///< With this event.
};

/// What a request holds of that reply.
struct reply_sent_back {
    std::string text;
    std::string calls;    ///< Their ids, joined.
    std::string results;  ///< Likewise.
    bool has_reasoning = false;
    std::string flaws;  ///< Why the provider would refuse the request.
};

enum class stream_ending { calls, answer, length, refusal };

/// A provider's side of its format, written from its rules and not from our encoders.
struct provider_format {
    model_api api;
    /// Each character of `marks` is a call's id, and in upper case the text before it.
    std::vector<stream_event> (*events)(std::string_view marks);
    std::string (*ending)(stream_ending how);
    reply_sent_back (*read)(const json::value& request);
};

std::vector<provider_format> provider_formats();

}  // namespace whilst::test

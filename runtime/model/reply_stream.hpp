#pragma once

#include "runtime/model/wire.hpp"
#include "runtime/net/sse_parser.hpp"

namespace whilst {

/// Turns the body of a successful response into a reply, within limits. It does no I/O, and throws `model_failure`.
class reply_stream {
public:
    explicit reply_stream(std::unique_ptr<reply_decoder> decoder) : decoder_(std::move(decoder)) {}

    void feed(std::string_view bytes);
    /// The API's last event has come, and anything after it is ignored.
    bool done() const { return done_; }
    std::size_t progress() const { return decoder_->progress() + whole_.size(); }

    /// Called once, when done or at the end of the body.
    model_reply finish();

private:
    void take(const sse_event& event);
    void take_unclosed(const sse_event& event);
    static model_failure not_a_stream(std::string_view body);
    void take_whole();

    std::unique_ptr<reply_decoder> decoder_;
    reply_limits limits_ = decoder_->limits();
    sse_parser parser_;
    std::size_t received_ = 0;
    bool has_events_ = false;
    bool has_begun_ = false;
    std::string whole_;  ///< A body that is JSON, from a server that does not stream.
    bool done_ = false;
};

}  // namespace whilst

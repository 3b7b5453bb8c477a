#pragma once

#include "runtime/model/failure.hpp"
#include "store/base/cut_characters.hpp"

#include <whilst/model.hpp>

namespace whilst {

/// How large one reply may be. docs/providers.md states these.
struct reply_limits {
    /// The whole stream. Framing takes some 300 bytes a token, so this leaves room for the longest outputs on offer.
    std::size_t stream_bytes = std::size_t{256} << 20U;
    std::size_t event_bytes = std::size_t{16} << 20U;
    /// What is kept: text, reasoning and calls.
    std::size_t content_bytes = std::size_t{16} << 20U;
    std::size_t calls = 16'384;
    /// What is read of a body that is not an event stream.
    std::size_t error_bytes = std::size_t{64} << 10U;
};

/// Throws the failure for a reply that is past a limit, if `amount` is.
inline void check_reply_limit(std::size_t amount, std::size_t limit, const char* unit) {
    if (amount <= limit) return;
    throw model_failure(failure_kind::malformed,
                        "the reply is past the limit of " + std::to_string(limit) + ' ' + unit);
}

struct decoder_setup {
    std::string provider;  ///< Labels the state of the reply.
    const model_request&
        request;  ///< Is given the text and the reasoning as they arrive, and must outlive the decoder.
    reply_limits limits;
};

/// Builds one reply from the events that `reply_stream` has parsed. Each step may throw `model_failure`.
class reply_decoder {
public:
    explicit reply_decoder(decoder_setup setup) : setup_(std::move(setup)), relay_(setup_.request.on_text) {}
    virtual ~reply_decoder() = default;

    /// Returns true if the API says that no event follows this one.
    virtual bool take(std::string_view type, const json::value& event) = 0;
    /// Takes `[DONE]`, which some gateways add to formats that have none.
    virtual void take_end_mark() {}
    /// Takes a reply that came as one JSON object, in place of events. False if it is no reply.
    virtual bool take_whole(const json::value& reply) = 0;
    /// Called once, when there are no more events.
    virtual model_reply finish() = 0;
    /// Grows with the reply, and not with keep-alives or empty deltas.
    virtual std::size_t progress() const { return kept_bytes_; }

    const reply_limits& limits() const { return setup_.limits; }

protected:
    void count(std::size_t bytes) {
        check_reply_limit(kept_bytes_ += bytes, limits().content_bytes, "bytes of text, reasoning and calls");
    }

    /// Counts what any part costs, even an empty one.
    void count_part(bool is_call) {
        constexpr std::size_t overhead = 64;
        count(overhead);
        if (is_call) check_reply_limit(++kept_calls_, limits().calls, "tool calls");
    }

    /// Counts a piece of the answer, adds it to `whole` and passes it on.
    void take_text(std::string& whole, std::string_view piece) {
        if (piece.empty()) return;
        count(piece.size());
        whole += piece;
        relay_.add(piece);
    }

    decoder_setup setup_;
    text_relay relay_;
    model_reply reply_;
    std::size_t kept_bytes_ = 0;
    std::size_t kept_calls_ = 0;
};

}  // namespace whilst

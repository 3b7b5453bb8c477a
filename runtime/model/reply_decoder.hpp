#pragma once

#include "runtime/model/failure.hpp"
#include "store/base/cut_characters.hpp"

#include <whilst/model.hpp>

#include <deque>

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

tool_call mended(const tool_call& call);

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

    /// Gives the request's `on_call` the calls that have arrived: they are whole, and the next has begun.
    void report_calls();

    const reply_limits& limits() const { return setup_.limits; }

protected:
    struct arrived_call {
        tool_call call;
        json::value state;  ///< As `model_request::on_call` takes it. It may be null.
    };

    /// The first call that has not been taken, if it is whole and nothing says that the reply is ending. Asked only
    /// once a later call has begun.
    virtual std::optional<arrived_call> take_whole_call() = 0;
    /// For that call's arguments so far.
    bool is_whole_object(std::string_view arguments);

    void begin_call() {
        check_reply_limit(++kept_calls_, limits().calls, "tool calls");
        if (setup_.request.on_call) text_after_calls_.emplace_back();
    }

    /// Passes on a piece of the answer, as soon as the calls before it have been.
    void show(std::string_view piece) {
        if (text_after_calls_.empty()) return relay_.add(piece);
        text_after_calls_.back() += piece;
    }
    void finish_showing();

    void count(std::size_t bytes) {
        check_reply_limit(kept_bytes_ += bytes, limits().content_bytes, "bytes of text, reasoning and calls");
    }

    /// Counts what any part costs, even an empty one.
    void count_part(bool is_call) {
        constexpr std::size_t overhead = 64;
        count(overhead);
        if (is_call) begin_call();
    }

    /// Counts a piece of the answer, adds it to `whole` and passes it on.
    void take_text(std::string& whole, std::string_view piece) {
        if (piece.empty()) return;
        count(piece.size());
        whole += piece;
        show(piece);
    }

    decoder_setup setup_;
    model_reply reply_;
    std::size_t kept_bytes_ = 0;
    std::size_t kept_calls_ = 0;

private:
    text_relay relay_;
    std::deque<std::string> text_after_calls_;  ///< For each call that has begun and is not reported.
    std::size_t size_found_wanting_ = 0;
    unsigned times_found_wanting_ = 0;
};

}  // namespace whilst

#include "model/reply_stream.hpp"

#include "model/cut_characters.hpp"
#include "model/payload.hpp"

#include <fmt/format.h>

namespace whilst {

reply_stream::reply_stream(std::unique_ptr<reply_decoder> decoder, const reply_limits& limits)
    : decoder_(std::move(decoder)), limits_(limits) {}

void reply_stream::feed(std::string_view bytes) {
    while (!done_ && !bytes.empty()) {
        const std::size_t offered = bytes.size();
        const auto event = parser_.next(bytes);
        received_ += offered - bytes.size();
        check_reply_limit(received_, limits_.stream_bytes, "bytes in its stream");
        check_reply_limit(parser_.buffered(), limits_.event_bytes, "bytes in one event");
        if (parser_.stray().size() > limits_.error_bytes) throw not_a_stream();
        if (event) take(*event);
    }
}

model_reply reply_stream::finish() {
    if (const auto last = done_ ? std::nullopt : parser_.finish()) take_unclosed(*last);
    if (!done_ && !parser_.stray().empty()) {
        // Some servers drop the framing to report an error, even after some events.
        boost::system::error_code not_json;
        const auto payload = parse_payload(parser_.stray(), not_json);
        if (!field(payload, "error").is_null()) throw stream_failure(read_provider_error(payload));
        if (!has_events_) throw not_a_stream();
    }
    model_reply reply = decoder_->finish();
    for (tool_call& call : reply.message.calls) call = {mended(call.id), mended(call.name), mended(call.arguments)};
    mend_strings(reply.message.state.data);
    return reply;
}

void reply_stream::take(const sse_event& event) {
    has_events_ = true;
    done_ = decoder_->take(event);
}

void reply_stream::take_unclosed(const sse_event& event) {
    try {
        take(event);
    } catch (const model_failure& failure) {
        if (failure.details().kind != failure_kind::malformed) throw;
        throw model_failure(failure_kind::connection,
                            fmt::format("the reply ended in the middle of an event ({})", failure.what()));
    }
}

model_failure reply_stream::not_a_stream() const {
    auto cause = read_error_body(parser_.stray());
    const auto message = "the reply is not an event stream; check the base URL. It says: " + cause.message;
    return {{.kind = failure_kind::malformed, .cause = std::move(cause)}, message};
}

void check_reply_limit(std::size_t amount, std::size_t limit, std::string_view unit) {
    if (amount <= limit) return;
    throw model_failure(failure_kind::malformed, fmt::format("the reply is past the limit of {} {}", limit, unit));
}

}  // namespace whilst

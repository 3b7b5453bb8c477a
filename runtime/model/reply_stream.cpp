#include "runtime/model/reply_stream.hpp"

#include "runtime/model/thoughts.hpp"
#include "runtime/model/wire_parts.hpp"
#include "store/base/cut_characters.hpp"
#include "store/base/strings.hpp"

#include <boost/json/monotonic_resource.hpp>
#include <fmt/format.h>

#include <array>

namespace whilst {

void reply_stream::feed(std::string_view bytes) {
    const std::size_t start = has_begun_ ? std::string_view::npos : bytes.find_first_not_of(" \t\r\n");
    has_begun_ = has_begun_ || start != std::string_view::npos;
    if (!whole_.empty() || (start != std::string_view::npos && bytes[start] == '{')) {
        whole_ += bytes;
        return check_reply_limit(whole_.size(), limits_.event_bytes, "bytes in one event");
    }
    while (!done_ && !bytes.empty()) {
        const std::size_t offered = bytes.size();
        const auto event = parser_.next(bytes);
        received_ += offered - bytes.size();
        check_reply_limit(received_, limits_.stream_bytes, "bytes in its stream");
        check_reply_limit(parser_.buffered(), limits_.event_bytes, "bytes in one event");
        if (parser_.stray().size() > limits_.error_bytes) throw not_a_stream(parser_.stray());
        if (event) take(*event);
    }
    // Only now, so that an ending which came with the calls is heeded.
    if (!done_) decoder_->report_calls();
}

model_reply reply_stream::finish() {
    if (!whole_.empty()) take_whole();
    if (const auto last = done_ ? std::nullopt : parser_.finish()) take_unclosed(*last);
    if (!done_ && !parser_.stray().empty()) {
        // Some servers drop the framing to report an error, even after some events.
        boost::system::error_code not_json;
        throw_if_error(parse_payload(parser_.stray(), not_json));
        if (!has_events_) throw not_a_stream(parser_.stray());
    }
    model_reply reply = decoder_->finish();
    for (tool_call& call : reply.message.calls) call = mended(call);
    mend_strings(reply.message.state.data);
    reply.message.text = without_thoughts(reply.message.text);
    return reply;
}

void reply_stream::take(const sse_event& event) {
    has_events_ = true;
    if (event.name == "error") throw stream_failure(read_error_body(event.data));
    const std::string_view data = text::strip(event.data);
    if (event.name == "ping" || data.empty()) return;
    done_ = data.starts_with("[DONE]");
    if (done_) return decoder_->take_end_mark();
    // An ordinary event fits, so that a token costs no allocation.
    std::array<unsigned char, 4096> arena;
    json::monotonic_resource storage(arena.data(), arena.size());
    const auto payload = parse_event_object(data, &storage);
    const auto type = field(payload, "type").is_string() ? string_of(field(payload, "type")) : event.name;
    if (type == "error") throw stream_failure(read_provider_error(payload));
    throw_if_error(payload);
    done_ = decoder_->take(type, payload);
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

void reply_stream::take_whole() {
    boost::system::error_code flaw;
    const json::value payload = parse_payload(whole_, flaw);
    if (flaw == json::error::incomplete) throw incomplete_reply();
    throw_if_error(payload);
    done_ = !flaw && decoder_->take_whole(parse_event_object(whole_, {}));
    if (!done_) throw not_a_stream(whole_);
}

model_failure reply_stream::not_a_stream(std::string_view body) {
    auto cause = read_error_body(body);
    const auto message = "the reply is not an event stream; check the base URL. It says: " + cause.message;
    return {{.kind = failure_kind::malformed, .cause = std::move(cause)}, message};
}

}  // namespace whilst

#include "test/fuzz/fuzz.hpp"
#include "test/runtime/model/stream_outcome.hpp"

namespace whilst::test {
namespace {

/// A call that is reported runs at once, whatever the rest of the stream holds.
void check_early_calls(std::string_view name, std::string_view bytes) {
    const auto codec = wire_named(name);
    model_request request;
    request.on_call = [](const tool_call& call, const provider_state& state) {
        boost::system::error_code flaw;
        expect(parse_payload(call.arguments, flaw).is_object(), "a call is reported only with whole arguments");
        json::parse_options deep;
        deep.max_depth = 64;
        expect(json::parse(json::serialize(state.data), flaw, {}, deep).kind() == state.data.kind(),
               "the state of a reported call can be saved");
    };
    reply_stream stream(codec->decoder(request, {}));
    try {
        for (std::size_t at = 0; at < bytes.size(); at += 7) stream.feed(bytes.substr(at, 7));
    } catch (const model_failure&) {
        return;
    }
}

}  // namespace

// `stream_outcome` also checks that any reply can go back in a valid request.
void fuzz(std::string_view name, std::string_view bytes) {
    expect(stream_outcome(name, bytes, [&] { return bytes.size(); }) ==
               stream_outcome(name, bytes, [&] { return 1 + bytes.size() % 61; }),
           "the outcome does not depend on how the stream is split");
    check_early_calls(name, bytes);
}

}  // namespace whilst::test

#pragma once

#include "runtime/model/formats.hpp"
#include "runtime/model/reply_stream.hpp"

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

namespace whilst::test {

inline std::unique_ptr<wire> wire_named(std::string_view format) {
    wire_setup setup{.provider = "here", .model = "m"};
    if (format == "anthropic") return make_anthropic_wire(std::move(setup));
    return format == "responses" ? make_responses_wire(std::move(setup)) : make_chat_wire(std::move(setup));
}

/// All that can be observed of decoding `bytes` in pieces of the given sizes, as text to compare. Throws if the
/// reply would make the next request, or its saved state, invalid JSON.
inline std::string stream_outcome(std::string_view format, std::string_view bytes,
                                  const std::function<std::size_t()>& piece_size) {
    const auto codec = wire_named(format);
    std::string shown;
    model_request request;
    request.on_text = [&](std::string_view piece) { shown.append(piece).push_back('|'); };
    reply_stream stream(codec->decoder(request, {}));
    model_reply reply;
    try {
        while (!bytes.empty()) {
            const auto piece = bytes.substr(0, piece_size());
            bytes.remove_prefix(piece.size());
            stream.feed(piece);
        }
        reply = stream.finish();
    } catch (const model_failure& failure) {
        return shown + " failed " + std::to_string(static_cast<int>(failure.details().kind)) + failure.what();
    }
    for (auto& call : reply.message.calls) {
        if (call.id.starts_with("call_")) call.id = "random";
    }
    const std::vector<message_ptr> history = {std::make_shared<const message>(reply.message)};
    json::parse_options deep;
    deep.max_depth = 64;
    json::array outcome{shown, reply.cut_short, reply.usage.input, reply.usage.output};
    outcome.push_back(json::parse(codec->encode({.messages = history}), {}, deep));
    outcome.push_back(json::parse(json::serialize(reply.message.state.data), {}, deep));
    return json::serialize(outcome);
}

}  // namespace whilst::test

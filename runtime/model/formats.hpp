#pragma once

#include "runtime/model/wire_parts.hpp"

namespace whilst {

/// Anthropic's Messages. reply_parts.hpp describes a reply's state.
std::unique_ptr<wire> make_anthropic_wire(wire_setup setup);
std::unique_ptr<reply_decoder> make_anthropic_decoder(decoder_setup setup);

/// OpenAI's Responses, with nothing stored by the provider. reply_parts.hpp describes a reply's state.
std::unique_ptr<wire> make_responses_wire(wire_setup setup);
std::unique_ptr<reply_decoder> make_responses_decoder(decoder_setup setup);

/// OpenAI's Chat Completions, and the many servers that imitate it.
///
/// A reply's `provider_state::data` is an object whose members go back as they came: `message` holds fields of the
/// assistant message, `thinking` holds Mistral's, and `calls` holds each call's `extra_content`, or null, by position.
std::unique_ptr<wire> make_chat_wire(wire_setup setup);
std::unique_ptr<reply_decoder> make_chat_decoder(decoder_setup setup);

}  // namespace whilst

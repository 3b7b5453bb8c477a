#pragma once

#include "runtime/model/wire_parts.hpp"

/// OpenAI's Chat Completions, and the many servers that imitate it.
///
/// A reply's `provider_state::data` is an object with up to two members, which go back as they came: `message` holds
/// fields of the assistant message, and `calls` holds each call's `extra_content`, or null, by position.
namespace whilst {

std::unique_ptr<wire> make_chat_wire(wire_setup setup);

/// `provider` labels the state of the reply. `on_text` must outlive the decoder.
std::unique_ptr<reply_decoder> make_chat_decoder(std::string provider,
                                                 const std::function<void(std::string_view)>& on_text,
                                                 const reply_limits& limits);

}  // namespace whilst

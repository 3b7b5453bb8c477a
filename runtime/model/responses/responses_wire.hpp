#pragma once

#include "runtime/model/wire_parts.hpp"

/// OpenAI's Responses, with nothing stored by the provider. reply_parts.hpp describes a reply's state.
namespace whilst {

std::unique_ptr<wire> make_responses_wire(wire_setup setup);

/// `provider` labels the state of the reply. `on_text` must outlive the decoder.
std::unique_ptr<reply_decoder> make_responses_decoder(std::string provider,
                                                      const std::function<void(std::string_view)>& on_text,
                                                      const reply_limits& limits);

}  // namespace whilst

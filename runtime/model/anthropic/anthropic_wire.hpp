#pragma once

#include "runtime/model/wire_parts.hpp"

/// Anthropic's Messages. reply_parts.hpp describes a reply's state.
namespace whilst {

std::unique_ptr<wire> make_anthropic_wire(wire_setup setup);

/// `provider` labels the state of the reply. `on_text` must outlive the decoder.
std::unique_ptr<reply_decoder> make_anthropic_decoder(std::string provider,
                                                      const std::function<void(std::string_view)>& on_text,
                                                      const reply_limits& limits);

}  // namespace whilst

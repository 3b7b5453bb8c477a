#pragma once

#include <whilst/model.hpp>

#include <string>
#include <string_view>
#include <vector>

/// Replies that are a sequence of reasoning, text and calls, and must go back in that order.
///
/// Their `provider_state::data` is a list with an element for each part: `{"opaque":…}` holds one whole, while
/// `{"text":size,"fields":…}` and `{"call":true,"fields":…}` mark the place of what the message itself holds.
namespace whilst {

class reply_builder {
public:
    void add_opaque(json::value part);
    void add_text(std::string_view joined, json::object fields = {});
    /// Supplies an id if the call has none of its own, and `{}` for no arguments.
    void add_call(tool_call call, json::object fields = {});
    message take(const std::string& provider);
    /// In place of `take`, after each `add_call`: that call, and the list's elements since the call before.
    std::pair<tool_call, json::array> take_last_call();

private:
    message message_{.role = role::assistant};
    json::array layout_;
    json::object call_ids_;  ///< As a set.
    bool has_state_ = false;
};

/// Text, unless it is a call or opaque.
struct reply_part {
    std::string_view text;
    const tool_call* call = nullptr;
    const json::value* opaque = nullptr;
    json::object fields;
};

/// Views of `reply`'s parts, none of them blank, in the order of its state or else with the text first.
std::vector<reply_part> parts_of(const message& reply, bool use_state);

}  // namespace whilst

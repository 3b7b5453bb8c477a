#include "runtime/model/reply_parts.hpp"

#include "runtime/model/wire_parts.hpp"
#include "store/base/cut_characters.hpp"
#include "store/base/strings.hpp"

#include <whilst/text.hpp>

namespace whilst {

void reply_builder::add_opaque(json::value part) {
    has_state_ = true;
    layout_.emplace_back(json::object_kind).get_object()["opaque"] = std::move(part);
}

void reply_builder::add_text(std::string_view joined, json::object fields) {
    const std::string text = mended(joined);
    has_state_ = has_state_ || !fields.empty();
    message_.text += text;
    layout_.push_back(json::object{{"text", text.size()}, {"fields", std::move(fields)}});
}

void reply_builder::add_call(tool_call call, json::object fields) {
    has_state_ = has_state_ || !fields.empty();
    if (call.id.empty() || !call_ids_.emplace(call.id, nullptr).second) call.id = made_up_call_id();
    if (text::is_blank(call.arguments)) call.arguments = "{}";
    message_.calls.push_back(std::move(call));
    layout_.push_back(json::object{{"call", true}, {"fields", std::move(fields)}});
}

message reply_builder::take(const std::string& provider) {
    if (has_state_) message_.state = {provider, std::move(layout_)};
    return std::move(message_);
}

std::pair<tool_call, json::array> reply_builder::take_last_call() {
    return {std::move(std::exchange(message_, {}).calls.back()), std::exchange(layout_, {})};
}

std::vector<reply_part> parts_of(const message& reply, bool use_state) {
    std::vector<reply_part> parts;
    std::string_view rest = reply.text;
    std::size_t calls = 0;
    // The layout can name more than the message has: a reply that was cut short has lost its calls.
    for (const auto& element : use_state ? items_of(reply.state.data) : std::span<const json::value>()) {
        reply_part part;
        if (const auto* fields = field(element, "fields").if_object()) part.fields = *fields;
        if (const auto& opaque = field(element, "opaque"); opaque.is_object()) {
            part.opaque = &opaque;
        } else if (field(element, "call").is_null()) {
            part.text = text::head(rest, count_of(field(element, "text")));
            rest.remove_prefix(part.text.size());
        } else if (calls < reply.calls.size()) {
            part.call = &reply.calls[calls++];
        }
        if (part.opaque != nullptr || part.call != nullptr || !text::is_blank(part.text))
            parts.push_back(std::move(part));
    }
    if (!text::is_blank(rest)) parts.push_back({.text = rest});
    for (; calls < reply.calls.size(); ++calls) parts.push_back({.call = &reply.calls[calls]});
    return parts;
}

}  // namespace whilst

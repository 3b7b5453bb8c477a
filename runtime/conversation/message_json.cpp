#include "runtime/conversation/message_json.hpp"

#include "store/base/fields.hpp"
#include "store/base/masked_json.hpp"

#include <whilst/text.hpp>

#include <boost/json/serialize.hpp>

namespace whilst {

BOOST_DESCRIBE_ENUM(role, user, assistant, tool)
BOOST_DESCRIBE_ENUM(origin, person, event, runtime)
BOOST_DESCRIBE_STRUCT(tool_call, (), (id, name, arguments))

namespace {

// The field names and brackets round a message or a call.
constexpr std::size_t framing_bytes = 80;

}  // namespace

json::object encode_message(const message& content, origin from, std::span<const std::string> secrets) {
    json::object stored{{"type", "message"},
                        {"role", store::to_value(content.role)},
                        {"at", unix_time()},
                        {"text", text::mask(text::valid_utf8(content.text), secrets)}};
    if (content.role == role::user) stored["from"] = store::to_value(from);
    if (content.role == role::tool) {
        stored["call_id"] = content.call_id;
        stored["is_error"] = content.is_error;
    }
    if (!content.calls.empty()) stored["calls"] = masked(store::to_value(content.calls), secrets);
    for (const picture& one : content.pictures) {
        auto& parts = stored.emplace("parts", json::array()).first->value().get_array();
        parts.push_back({{"type", "picture"}, {"media_type", one.media_type}, {"file", one.file}});
    }
    if (!content.state.provider.empty()) {
        stored["provider"] = content.state.provider;
        stored["provider_state"] = content.state.data;
    }
    return stored;
}

message decode_message(const json::object& stored) {
    using store::field;
    using store::optional_field;
    message decoded{.role = field<role>(stored, "role"), .text = field<std::string>(stored, "text")};
    if (stored.contains("calls")) decoded.calls = field<std::vector<tool_call>>(stored, "calls");
    if (const auto* parts = stored.if_contains("parts")) {
        for (const auto& part : parts->as_array()) {
            const auto& fields = part.as_object();
            if (fields.at("type") != "picture") throw error(errc::damaged_file, "a part's type is unknown");
            decoded.pictures.push_back({field<std::string>(fields, "media_type"), field<std::string>(fields, "file")});
        }
    }
    if (const auto provider = optional_field<std::string>(stored, "provider")) {
        decoded.state = {*provider, stored.at("provider_state")};
    }
    decoded.call_id = optional_field<std::string>(stored, "call_id").value_or("");
    decoded.is_error = optional_field<bool>(stored, "is_error").value_or(false);
    return decoded;
}

origin decode_origin(const json::object& stored) {
    return store::optional_field<origin>(stored, "from").value_or(origin::runtime);
}

std::size_t wire_size(std::string_view text) {
    std::size_t size = text.size() + 2;
    for (const char c : text) {
        const bool has_short_escape = c == '"' || c == '\\' || c == '\n' || c == '\t' || c == '\r';
        size += has_short_escape ? 1 : static_cast<unsigned char>(c) < ' ' ? 5 : 0;
    }
    return size;
}

std::size_t wire_size(const message& content) {
    std::size_t size = framing_bytes + wire_size(content.text) + content.call_id.size();
    // Providers charge for a picture about what they do for this much text.
    constexpr std::size_t picture_bytes = 6000;
    size += content.pictures.size() * picture_bytes;
    for (const auto& call : content.calls) {
        size += framing_bytes + call.id.size() + call.name.size() + wire_size(call.arguments);
    }
    return content.state.provider.empty() ? size : size + json::serialize(content.state.data).size();
}

}  // namespace whilst

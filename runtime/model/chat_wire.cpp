#include "model/chat_wire.hpp"

#include "model/message_cache.hpp"
#include "model/payload.hpp"

#include <whilst/text.hpp>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

#include <algorithm>

namespace whilst {
namespace {

constexpr std::size_t longest_function_name = 64;

/// Servers parse the arguments in a history, and one call that is not an object would fail every later request.
std::string acceptable_arguments(std::string_view written) {
    if (written.empty()) return "{}";
    std::string arguments = text::valid_utf8(written);
    boost::system::error_code malformed;
    if (json::parse(arguments, malformed).is_object()) return arguments;
    return json::serialize(json::object{{"malformed_arguments", arguments}});
}

/// Likewise for a name that the model made up.
std::string acceptable_name(std::string_view written) {
    constexpr std::string_view allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
    std::string name(written.empty() ? "unnamed" : written.substr(0, longest_function_name));
    std::ranges::replace_if(
        name, [&](char c) { return allowed.find(c) == std::string_view::npos; }, '_');
    return name;
}

json::array encode_chat_calls(std::span<const tool_call> calls, std::span<const json::value> extras) {
    json::array encoded;
    for (std::size_t i = 0; i < calls.size(); ++i) {
        json::object call{{"id", text::valid_utf8(calls[i].id)}, {"type", "function"}};
        call["function"] = {{"name", acceptable_name(calls[i].name)},
                            {"arguments", acceptable_arguments(calls[i].arguments)}};
        if (i < extras.size() && !extras[i].is_null()) call["extra_content"] = extras[i];
        encoded.push_back(std::move(call));
    }
    return encoded;
}

json::object chat_assistant_message(const message& item, const json::value& state) {
    json::object encoded{{"role", "assistant"}, {"content", nullptr}};
    if (!item.text.empty()) encoded["content"] = text::valid_utf8(item.text);
    if (!item.calls.empty()) encoded["tool_calls"] = encode_chat_calls(item.calls, items_of(field(state, "calls")));
    // Some providers refuse a message with neither.
    if (item.text.empty() && item.calls.empty()) encoded["content"] = "(no reply)";
    if (const auto* fields = field(state, "message").if_object()) encoded.insert(fields->begin(), fields->end());
    return encoded;
}

void append_chat_tools(std::string& body, std::span<const tool_spec> tools) {
    if (tools.empty()) return;
    body += R"(,"tools":[)";
    for (const auto& tool : tools) {
        body.append(R"({"type":"function","function":{"name":)").append(json::serialize(json::string_view(tool.name)));
        body.append(R"(,"description":)")
            .append(json::serialize(json::string_view(text::valid_utf8(tool.description))));
        body.append(R"(,"parameters":)").append(json::serialize(tool.parameters)).append("}},");
    }
    body.back() = ']';
}

class chat_wire final : public wire {
public:
    chat_wire(const endpoint& where, std::string_view model_name)
        : provider_("chat " + where.authority + where.path),
          model_(json::serialize(json::string_view(text::valid_utf8(model_name)))),
          always_wants_reasoning_(where.host == "api.deepseek.com"),
          cache_([this](const message& item) { return encode_message(item); }) {}

    std::string_view route() const override { return "/chat/completions"; }

    http_headers headers(std::string_view key) const override {
        if (key.empty()) return {};
        return {{"authorization", "Bearer " + std::string(key)}};
    }

    std::string encode(const model_request& request) override {
        std::string body = R"({"model":)" + model_ + R"(,"stream":true,"stream_options":{"include_usage":true})";
        append_chat_tools(body, request.tools);
        body += R"(,"messages":[)";
        if (!request.system.empty()) {
            body += json::serialize(json::object{{"role", "system"}, {"content", text::valid_utf8(request.system)}});
            body += ',';
        }
        append_history(body, request.messages);
        if (body.back() == ',') body.pop_back();
        body += "]}";
        return body;
    }

    std::unique_ptr<reply_decoder> decoder(const model_request& request, const reply_limits& limits) const override {
        return make_chat_decoder(provider_, request.on_text, limits);
    }

    bool adapt(const model_failure& /*refusal*/) override { return false; }

private:
    bool is_ours(const message& item) const { return item.state.provider == provider_; }

    std::string encode_message(const message& item) const {
        if (item.role == role::assistant) {
            const json::value no_state;
            return json::serialize(chat_assistant_message(item, is_ours(item) ? item.state.data : no_state));
        }
        json::object encoded{{"role", item.role == role::tool ? "tool" : "user"}};
        if (item.role == role::tool) encoded["tool_call_id"] = text::valid_utf8(item.call_id);
        encoded["content"] = text::valid_utf8(item.text);
        return json::serialize(encoded);
    }

    // A provider that sends `reasoning_content` may want it on every assistant message, if only empty. Looking back
    // alone keeps earlier messages the same bytes from one request to the next.
    void append_history(std::string& body, std::span<const message_ptr> history) {
        bool wants_reasoning = always_wants_reasoning_;
        for (const auto& item : history) {
            body += cache_.bytes_of(item);
            if (is_ours(*item) && field(field(item->state.data, "message"), "reasoning_content").is_string()) {
                wants_reasoning = true;
            } else if (wants_reasoning && item->role == role::assistant) {
                body.insert(body.size() - 1, R"(,"reasoning_content":"")");
            }
            body += ',';
        }
    }

    std::string provider_;
    std::string model_;  ///< As JSON.
    bool always_wants_reasoning_;
    message_cache cache_;
};

}  // namespace

std::unique_ptr<wire> make_chat_wire(const endpoint& where, std::string_view model_name) {
    return std::make_unique<chat_wire>(where, model_name);
}

}  // namespace whilst

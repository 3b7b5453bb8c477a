#include "runtime/model/call_ids.hpp"
#include "runtime/model/formats.hpp"
#include "runtime/model/pictures.hpp"

#include <whilst/text.hpp>

#include <boost/json/serialize.hpp>

#include <utility>

namespace whilst {
namespace {

constexpr std::string_view chat_user_opening = R"({"role":"user","content":")";
constexpr std::string_view chat_user_closing = R"("},)";
constexpr std::string_view chat_bridge = R"json({"role":"assistant","content":"(no reply yet)"})json";

/// How an endpoint departs from the usual. Each is known from its host or learnt from a refusal, and then stays.
struct chat_quirks {
    bool needs_bridge = false;  ///< It refuses a user message straight after a tool's.
    bool needs_short_ids = false;
    bool needs_reasoning_content = false;
    bool needs_signatures = false;
    bool needs_no_reasoning_for_tools = false;
    bool refuses_stream_options = false;
    bool takes_cache_key = false;
};

bool is_openai_host(std::string_view host) {
    return host.ends_with("api.openai.com") || host.ends_with(".azure.com");
}

chat_quirks quirks_of(std::string_view host) {
    const bool is_mistral = host.ends_with(".mistral.ai");
    return {.needs_bridge = is_mistral,
            .needs_short_ids = is_mistral,
            .needs_reasoning_content = host == "api.deepseek.com",
            .needs_signatures = host == "generativelanguage.googleapis.com",
            .refuses_stream_options = is_mistral,
            .takes_cache_key = is_openai_host(host) || host == "openrouter.ai" || is_mistral};
}

json::array encode_chat_calls(std::span<const tool_call> calls, std::span<const json::value> extras, bool is_signed) {
    json::array encoded;
    for (std::size_t i = 0; i < calls.size(); ++i) {
        json::object call{{"id", text::valid_utf8(calls[i].id)}, {"type", "function"}};
        call["function"] = {{"name", acceptable_name(calls[i].name)},
                            {"arguments", acceptable_arguments(calls[i].arguments)}};
        if (i < extras.size() && !extras[i].is_null()) {
            call["extra_content"] = extras[i];
        } else if (i == 0 && is_signed) {
            // Gemini's stand-in for a call that it did not sign.
            call["extra_content"].emplace_object()["google"].emplace_object()["thought_signature"] =
                "skip_thought_signature_validator";
        }
        encoded.push_back(std::move(call));
    }
    return encoded;
}

json::array content_with_thinking(const json::value& content, const json::value& thinking) {
    json::object thought{{"type", "thinking"}};
    thought["thinking"].emplace_array().push_back({{"type", "text"}, {"text", string_of(field(thinking, "text"))}});
    if (const auto& signature = field(thinking, "signature"); !signature.is_null()) thought["signature"] = signature;
    json::array parts;
    parts.push_back(std::move(thought));
    if (content.is_string()) parts.push_back({{"type", "text"}, {"text", content}});
    return parts;
}

json::object chat_assistant_message(const message& item, const json::value& state, bool is_signed) {
    json::object encoded{{"role", "assistant"}, {"content", nullptr}};
    if (!item.text.empty()) encoded["content"] = text::valid_utf8(item.text);
    if (!item.calls.empty()) {
        encoded["tool_calls"] = encode_chat_calls(item.calls, items_of(field(state, "calls")), is_signed);
    }
    if (item.text.empty() && item.calls.empty()) encoded["content"] = empty_reply_text;
    if (const auto& thinking = field(state, "thinking"); thinking.is_object()) {
        encoded["content"] = content_with_thinking(encoded.at("content"), thinking);
    }
    if (const auto* fields = field(state, "message").if_object()) encoded.insert(fields->begin(), fields->end());
    return encoded;
}

/// Whether a user message is JSON or XML, as events are.
bool is_structured_message(const message& item) {
    return item.text.starts_with('{') || item.text.starts_with('<');
}

/// Continues the text of the user message that `body` ends in with that of an encoded one.
void merge_user_message(std::string& body, std::string_view encoded) {
    body.resize(body.size() - chat_user_closing.size());
    body.append(R"(\n\n)").append(encoded.substr(chat_user_opening.size())).push_back(',');
}

class chat_wire final : public wire {
public:
    using wire::wire;

    std::string_view route() const override { return "/chat/completions"; }

    std::string encode(const model_request& request) override {
        json::object fields;
        if (!quirks_.refuses_stream_options) fields["stream_options"].emplace_object()["include_usage"] = true;
        if (quirks_.takes_cache_key && !request.conversation_id.empty())
            fields["prompt_cache_key"] = request.conversation_id;
        prompt_cache_.add_fields(fields, request, setup_.extra_body);
        if (!setup_.effort.empty()) fields["reasoning_effort"] = setup_.effort;
        if (quirks_.needs_no_reasoning_for_tools && !request.tools.empty()) fields["reasoning_effort"] = "none";
        std::string body = open_request(setup_, std::move(fields));
        append_tools(body, request.tools, R"({"type":"function","function":{)", "parameters", "}}");
        body += R"(,"messages":[)";
        if (!request.system.empty()) body += R"({"role":"system","content":)" + json_string(request.system) + "},";
        append_history(body, request.messages);
        close_list(body, ']');
        body += '}';
        return body;
    }

    bool adapt(const model_failure& refusal) override {
        const complaint said(refusal);
        // Templates word this in any way, or not at all, and a needless bridge costs only a few tokens.
        const bool names_roles = said.mentions("role") || said.mentions("alternat");
        // A template's exception can also come as a bare 500, but one of those is more likely a passing fault.
        const bool is_bare_fault =
            refusal.details().status == 500 && !refusal.details().headers.contains("retry-after");
        const bool keeps_failing = has_sent_user_after_tool_ && is_bare_fault && ++bare_faults_ > 1;
        const bool may_need_bridge =
            has_sent_user_after_tool_ && (names_roles || keeps_failing || said.may_concern_encoding());
        return (said.may_concern_encoding() && adapt_fields(said)) || (may_need_bridge && learn(quirks_.needs_bridge));
    }

private:
    /// Returns true if the quirk is news.
    static bool learn(bool& quirk) { return !std::exchange(quirk, true); }

    bool adapt_fields(const complaint& said) {
        const auto is_our_field = [&](std::string_view name) {
            return said.mentions(name) && !setup_.extra_body.contains(name);
        };
        if (is_our_field("stream_options") || said.mentions("include_usage")) {
            return learn(quirks_.refuses_stream_options);
        }
        if (is_our_field("prompt_cache_key")) return std::exchange(quirks_.takes_cache_key, false);
        if (prompt_cache_.adapt(said, setup_.extra_body)) return true;
        if (is_our_field("reasoning_effort")) return turn_reasoning_off(said);
        if (said.mentions("reasoning_content") && (said.mentions("passed back") || said.mentions("missing"))) {
            return learn(quirks_.needs_reasoning_content);
        }
        const bool names_id = said.mentions("call id") || said.mentions("tool_call_id") || said.mentions("].id");
        if (names_id && (said.mentions("length") || said.mentions("a-z"))) {
            return learn(quirks_.needs_short_ids);
        }
        if (said.mentions("thought_signature") && said.mentions("missing")) {
            cache_.encode_afresh();
            return learn(quirks_.needs_signatures);
        }
        const bool names_state = said.mentions("signature") || said.mentions("encrypted") ||
                                 said.mentions("extra_content") || said.mentions("think") ||
                                 (said.mentions("reasoning") && !said.mentions("reasoning_effort"));
        return names_state && cache_.drop_state_so_far(setup_.provider);
    }

    // An effort that the provider does not know is the user's to correct.
    bool turn_reasoning_off(const complaint& said) {
        if ((!setup_.effort.empty() && !said.mentions("tool")) || !learn(quirks_.needs_no_reasoning_for_tools))
            return false;
        notice_ =
            "this model calls tools in the chat format only with reasoning off, so it is off; the responses format "
            "keeps it";
        return true;
    }

    std::string encode_message(const message& item) const override {
        if (item.role == role::assistant) {
            const json::value no_state;
            const auto& state = is_ours(item) ? item.state.data : no_state;
            return json::serialize(chat_assistant_message(item, state, quirks_.needs_signatures));
        }
        if (item.role == role::user) return std::string(chat_user_opening) + json_string(item.text).substr(1) + '}';
        return R"({"role":"tool","tool_call_id":)" + json_string(item.call_id) + R"(,"content":)" +
               json_string(item.text) + '}';
    }

    /// Whether an assistant message must part a user message from the one before it. Two user messages are merged
    /// instead, except that an event never continues prose, where it would read as the user's own words.
    bool is_bridged(const message& before, const message& item) {
        if (before.role == role::user) return is_structured_message(item) && !is_structured_message(before);
        if (before.role != role::tool) return false;
        has_sent_user_after_tool_ = true;
        return quirks_.needs_bridge;
    }

    // A provider that sends `reasoning_content` may want it on every assistant message, if only empty. Looking back
    // alone keeps earlier messages the same bytes from one request to the next.
    void append_history(std::string& body, std::span<const message_ptr> history) {
        bool wants_reasoning = quirks_.needs_reasoning_content;
        const auto append_reply = [&](std::string_view encoded, bool has_reasoning) {
            body += encoded;
            if (wants_reasoning && !has_reasoning) body.insert(body.size() - 1, R"(,"reasoning_content":"")");
            wants_reasoning = wants_reasoning || has_reasoning;
            body += ',';
        };
        call_ids ids(quirks_.needs_short_ids ? call_id_rule::nine_characters : call_id_rule::none);
        const message* before = nullptr;
        // A tool's message cannot hold pictures, so they follow in a user's, just before the model speaks.
        std::string pictures;
        const auto append_pictures = [&] {
            if (pictures.empty()) return;
            if (before->role == role::tool && quirks_.needs_bridge) append_reply(chat_bridge, false);
            body += R"({"role":"user","content":[{"type":"text","text":"[The pictures from above:]"},)" +
                    std::exchange(pictures, {});
            close_list(body, ']');
            body += "},";
        };
        for (const auto& item : history) {
            const auto& encoded = cache_.bytes_of(item, ids.replacements(*item));
            if (item->role == role::assistant) append_pictures();
            if (!item->pictures.empty()) pictures += pictures_.bytes_of(item);
            const bool is_later_user = before != nullptr && item->role == role::user;
            if (item->role == role::assistant) {
                const auto& reasoning = field(field(item->state.data, "message"), "reasoning_content");
                append_reply(encoded, is_ours(*item) && reasoning.is_string());
            } else if (is_later_user && is_bridged(*before, *item)) {
                append_reply(chat_bridge, false);
                body.append(encoded).push_back(',');
            } else if (is_later_user && before->role == role::user) {
                merge_user_message(body, encoded);
            } else {
                body.append(encoded).push_back(',');
            }
            before = item.get();
        }
        append_pictures();
    }

    chat_quirks quirks_ = quirks_of(setup_.host);
    message_cache pictures_{[](const message& item) { return picture_parts(item, picture_format::chat); }};
    unsigned bare_faults_ = 0;
    bool has_sent_user_after_tool_ = false;
};

}  // namespace

std::unique_ptr<wire> make_chat_wire(wire_setup setup) {
    // Routers name a model by its maker.
    const bool is_openai = is_openai_host(setup.host) || setup.model.find("openai/") != std::string::npos;
    const auto dialect = cache_dialect_for(setup.model, is_openai ? cache_dialect::openai : cache_dialect::none);
    return std::make_unique<chat_wire>(std::move(setup), make_chat_decoder, dialect);
}

}  // namespace whilst

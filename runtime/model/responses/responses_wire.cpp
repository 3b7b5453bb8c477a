#include "runtime/model/call_ids.hpp"
#include "runtime/model/formats.hpp"
#include "runtime/model/pictures.hpp"
#include "runtime/model/reply_parts.hpp"

#include <whilst/text.hpp>

#include <boost/json/serialize.hpp>

namespace whilst {
namespace {

std::string responses_item(reply_part part) {
    if (part.opaque != nullptr) return json::serialize(*part.opaque);
    auto& item = part.fields;
    if (part.call != nullptr) {
        item["type"] = "function_call";
        item["call_id"] = part.call->id;
        item["name"] = acceptable_name(part.call->name);
        item["arguments"] = acceptable_arguments(part.call->arguments);
        return json::serialize(item);
    }
    item["type"] = "message";
    item["role"] = "assistant";
    item["content"] = text::valid_utf8(part.text);
    // A message with an id is read as the model's own output, which has a longer form.
    if (item.contains("id")) {
        json::object output{{"type", "output_text"}, {"text", item["content"]}, {"annotations", json::array()}};
        item["content"].emplace_array().emplace_back(std::move(output));
        item["status"] = "completed";
    }
    return json::serialize(item);
}

std::string responses_reply_items(const message& reply, bool use_state) {
    auto parts = parts_of(reply, use_state);
    // Reasoning is refused without the item that it led to.
    while (!parts.empty() && parts.back().opaque != nullptr) parts.pop_back();
    if (parts.empty()) parts.push_back({.text = empty_reply_text});
    std::string items;
    for (auto& part : parts) items += responses_item(std::move(part)) + ',';
    return items;
}

std::string responses_content(const message& item) {
    if (item.pictures.empty()) return json_string(item.text);
    std::string parts = R"([{"type":"input_text","text":)" + json_string(item.text) + "}," +
                        picture_parts(item, picture_format::responses);
    close_list(parts, ']');
    return parts;
}

class responses_wire final : public wire {
public:
    using wire::wire;

    std::string_view route() const override { return "/responses"; }

    std::string encode(const model_request& request) override {
        json::object fields{{"store", false}};
        if (asks_for_reasoning_) fields["include"].emplace_array().emplace_back("reasoning.encrypted_content");
        if (takes_cache_key_ && !request.conversation_id.empty()) fields["prompt_cache_key"] = request.conversation_id;
        prompt_cache_.add_fields(fields, request, setup_.extra_body);
        if (!setup_.effort.empty()) fields["reasoning"].emplace_object()["effort"] = setup_.effort;
        std::string body = open_request(setup_, std::move(fields));
        // Strict is the default, and would make every optional parameter a required one.
        append_tools(body, request.tools, R"({"type":"function","strict":false,)", "parameters", "}");
        if (!request.system.empty()) body += R"(,"instructions":)" + json_string(request.system);
        body += R"(,"input":[)";
        call_ids ids(call_id_rule::unique_name);
        for (const auto& item : request.messages) body += cache_.bytes_of(item, ids.replacements(*item));
        close_list(body, ']');
        body += '}';
        return body;
    }

    bool adapt(const model_failure& refusal) override {
        const complaint said(refusal);
        if (!said.may_concern_encoding()) return false;
        if (prompt_cache_.adapt(said, setup_.extra_body)) return true;
        if (said.mentions("prompt_cache_key")) return std::exchange(takes_cache_key_, false);
        const bool refuses_include = refusal.details().cause.param == "include" ||
                                     (said.mentions("encrypted") && said.mentions("not supported"));
        if (refuses_include && std::exchange(asks_for_reasoning_, false)) return true;
        const bool is_stale_reasoning = said.mentions("encrypted") || said.mentions("not persisted") ||
                                        (said.mentions("reasoning") && said.mentions("item"));
        return is_stale_reasoning && cache_.drop_state_so_far(setup_.provider);
    }

private:
    /// Each item is followed by a comma.
    std::string encode_message(const message& item) const override {
        if (item.role == role::assistant) return responses_reply_items(item, is_ours(item));
        if (item.role == role::user) {
            return R"({"type":"message","role":"user","content":)" + responses_content(item) + "},";
        }
        return R"({"type":"function_call_output","call_id":)" + json_string(item.call_id) + R"(,"output":)" +
               responses_content(item) + "},";
    }

    bool asks_for_reasoning_ = true;
    bool takes_cache_key_ = true;
};

}  // namespace

std::unique_ptr<wire> make_responses_wire(wire_setup setup) {
    const cache_dialect dialect = cache_dialect_for(setup.model, cache_dialect::openai);
    return std::make_unique<responses_wire>(std::move(setup), make_responses_decoder, dialect);
}

}  // namespace whilst

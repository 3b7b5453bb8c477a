#include "runtime/model/chat/chat_calls.hpp"
#include "runtime/model/cost.hpp"
#include "runtime/model/formats.hpp"

#include <boost/json/serialize.hpp>

#include <algorithm>

namespace whilst {
namespace {

token_usage read_chat_usage(const json::value& usage) {
    const auto& details = field(usage, "prompt_tokens_details");
    return {.input = count_of(field(usage, "prompt_tokens")),
            .output = count_of(field(usage, "completion_tokens")),
            .cache_read =
                std::max(count_of(field(details, "cached_tokens")), count_of(field(usage, "prompt_cache_hit_tokens"))),
            .cache_write = count_of(field(details, "cache_write_tokens")),
            .cost_usd = reported_cost(usage)};
}

/// OpenRouter streams one signed block of reasoning as many items, and Claude takes it back only whole.
bool join_reasoning_detail(json::array& details, const json::value& piece) {
    const auto is_text = [](const json::value& one) { return string_of(field(one, "type")) == "reasoning.text"; };
    if (details.empty() || !is_text(details.back()) || !is_text(piece)) return false;
    const auto text = string_of(field(piece, "text"));
    const auto differs = [&](const char* name) {
        const auto& before = field(details.back(), name);
        const auto& now = field(piece, name);
        return !before.is_null() && before != "" && !now.is_null() && now != "" && before != now;
    };
    if (differs("signature") || (differs("index") && !string_of(field(details.back(), "signature")).empty()))
        return false;
    json::object& block = details.back().get_object();
    for (const auto& [name, value] : piece.get_object()) {
        json::value& known = block[name];
        if (name == "text" && known.is_string()) {
            known.get_string().append(text);
        } else if (known.is_null() || known == "") {
            known = value;
        }
    }
    return true;
}

/// Claude refuses reasoning that has lost its signature.
json::object without_unsigned_details(json::object fields) {
    json::array kept;
    for (const auto& detail : items_of(fields["reasoning_details"])) {
        if (field(detail, "type") != "reasoning.text" || !string_of(field(detail, "signature")).empty())
            kept.push_back(detail);
    }
    fields.erase("reasoning_details");
    if (!kept.empty()) fields["reasoning_details"] = std::move(kept);
    return fields;
}

class chat_decoder final : public reply_decoder {
public:
    using reply_decoder::reply_decoder;

    bool take(std::string_view /*type*/, const json::value& chunk) override {
        if (const auto& usage = field(chunk, "usage"); usage.is_object()) reply_.usage = read_chat_usage(usage);
        const auto choices = items_of(field(chunk, "choices"));
        if (choices.empty()) return false;
        throw_if_error(choices.front());
        take_delta(field(choices.front(), "delta"));
        const auto reason = string_of(field(choices.front(), "finish_reason"));
        // The calls that are waiting their turn must not start whilst the usage is still to come.
        throw_if_refusal(reason);
        // A later `stop` does not make a cut reply whole.
        if (!reason.empty() && (finish_reason_.empty() || reason != "stop")) finish_reason_ = reason;
        return false;
    }

    void take_end_mark() override { saw_done_ = true; }

    bool take_whole(const json::value& reply) override {
        const auto choices = items_of(field(reply, "choices"));
        if (choices.empty()) return false;
        json::value said = field(choices.front(), "message");
        if (!said.is_object()) return false;
        // Whole calls need no index, but without one they would be taken for pieces of each other.
        if (auto* calls = said.get_object()["tool_calls"].if_array()) {
            for (std::size_t i = 0; i < calls->size(); ++i) {
                if (auto* call = (*calls)[i].if_object()) (*call)["index"] = i;
            }
        }
        take({}, reply);
        take_delta(said);
        return saw_done_ = true;
    }

    model_reply finish() override {
        if (!saw_done_ && finish_reason_.empty()) throw incomplete_reply();
        if (finish_reason_ == "error" || finish_reason_ == "insufficient_system_resource") {
            throw stream_failure(
                {.message = "the reply was stopped with the reason " + finish_reason_, .code = finish_reason_});
        }
        reply_.cut_short = finish_reason_ == "length" || finish_reason_ == "model_length" ||
                           finish_reason_ == "max_tokens" || finish_reason_ == "MAX_TOKENS";
        if (!reply_.cut_short) reply_.unknown_ending = unknown_ending(finish_reason_);
        finish_showing();
        reply_.message.text = mended(reply_.message.text);
        reply_.message.calls = calls_.take_calls();
        if (finish_reason_.empty() && reply_.message.text.empty() && returned_.empty() &&
            reply_.message.calls.empty()) {
            throw model_failure(failure_kind::connection, "the reply ended with nothing in it");
        }

        if (json::value state = state_so_far(reply_.cut_short); !state.is_null())
            reply_.message.state = {setup_.provider, std::move(state)};
        return std::move(reply_);
    }

private:
    std::optional<arrived_call> take_whole_call() override {
        const tool_call& call = calls_.at(calls_taken_);
        if (!finish_reason_.empty() || call.name.empty() || !is_whole_object(call.arguments)) return std::nullopt;
        // The reasoning comes before the calls, and Gemini signs only the first.
        json::value state = calls_taken_ == 0 ? state_so_far(true) : nullptr;
        return arrived_call{calls_.finished(calls_taken_++), std::move(state)};
    }

    /// Null if there is none.
    json::value state_so_far(bool may_be_cut) const {
        json::object state;
        if (json::object fields = may_be_cut ? without_unsigned_details(returned_) : returned_; !fields.empty())
            state["message"] = std::move(fields);
        if (!thinking_.empty()) state["thinking"] = thinking_;
        if (!calls_.extras().empty()) state["calls"] = calls_.extras();
        return state.empty() ? json::value() : json::value(std::move(state));
    }

    void take_delta(const json::value& delta) {
        take_reasoning(delta);
        const auto& content = field(delta, "content");
        take_text(reply_.message.text, string_of(content));
        // Mistral's content can be a list of parts.
        for (const auto& part : items_of(content)) {
            take_text(reply_.message.text, string_of(field(part, "text")));
            take_thinking(part);
        }
        take_text(reply_.message.text, string_of(field(delta, "refusal")));
        for (const auto& fragment : items_of(field(delta, "tool_calls"))) {
            count(calls_.add(fragment));
            if (calls_.size() > kept_calls_) begin_call();
        }
    }

    void take_thinking(const json::value& part) {
        const auto add = [this](std::string_view name, std::string_view piece) {
            count(piece.size());
            if (!piece.empty()) thinking_.emplace(name, json::string_kind).first->value().as_string().append(piece);
        };
        for (const auto& piece : items_of(field(part, "thinking"))) {
            add("text", string_of(field(piece, "text")));
            setup_.request.on_reasoning(string_of(field(piece, "text")));
        }
        add("signature", string_of(field(part, "signature")));
    }

    void take_reasoning(const json::value& delta) {
        const auto shown =
            string_of(field(delta, field(delta, "reasoning").is_string() ? "reasoning" : "reasoning_content"));
        if (!shown.empty()) setup_.request.on_reasoning(shown);
        for (const std::string_view name : {"reasoning_content", "reasoning"}) {
            const auto* piece = field(delta, name).if_string();
            if (piece == nullptr) continue;
            count(piece->size());
            returned_.emplace(name, json::string_kind).first->value().as_string().append(*piece);
        }
        for (const auto& detail : items_of(field(delta, "reasoning_details"))) {
            count(json::serialize(detail).size());
            auto& details = returned_.emplace("reasoning_details", json::array_kind).first->value().as_array();
            if (!join_reasoning_detail(details, detail)) details.push_back(detail);
        }
        if (const auto& extra = field(delta, "extra_content"); !extra.is_null()) {
            count(json::serialize(extra).size());
            returned_["extra_content"] = extra;
        }
    }

    call_accumulator calls_;
    std::size_t calls_taken_ = 0;
    json::object returned_;  ///< The fields that go back with the message.
    json::object thinking_;  ///< Mistral's, which goes back as a part of the content.
    std::string finish_reason_;
    bool saw_done_ = false;
};

}  // namespace

std::unique_ptr<reply_decoder> make_chat_decoder(decoder_setup setup) {
    return std::make_unique<chat_decoder>(std::move(setup));
}

}  // namespace whilst

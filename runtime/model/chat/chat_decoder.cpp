#include "runtime/model/chat/chat_calls.hpp"
#include "runtime/model/chat/chat_wire.hpp"
#include "runtime/model/cut_characters.hpp"
#include "runtime/model/payload.hpp"
#include "runtime/model/reply_stream.hpp"
#include "runtime/model/wire_parts.hpp"

#include <boost/json/monotonic_resource.hpp>
#include <boost/json/serialize.hpp>

#include <algorithm>
#include <array>

namespace whilst {
namespace {

token_usage read_chat_usage(const json::value& usage) {
    const auto& details = field(usage, "prompt_tokens_details");
    return {.input = count_of(field(usage, "prompt_tokens")),
            .output = count_of(field(usage, "completion_tokens")),
            .cache_read =
                std::max(count_of(field(details, "cached_tokens")), count_of(field(usage, "prompt_cache_hit_tokens"))),
            .cache_write = count_of(field(details, "cache_write_tokens"))};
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

class chat_decoder final : public reply_decoder {
public:
    chat_decoder(std::string provider, const std::function<void(std::string_view)>& on_text, const reply_limits& limits)
        : provider_(std::move(provider)), relay_(on_text), limits_(limits) {}

    bool take(const sse_event& event) override {
        if (event.name == "error") throw stream_failure(read_error_body(event.data));
        const auto data = event.data.substr(std::min(event.data.find_first_not_of(" \t\n"), event.data.size()));
        saw_done_ = data.starts_with("[DONE]");
        if (saw_done_ || data.empty() || event.name == "ping") return saw_done_;

        // An ordinary chunk fits, so that a token costs no allocation.
        std::array<unsigned char, 4096> arena;
        json::monotonic_resource storage(arena.data(), arena.size());
        take_chunk(parse_event_object(data, &storage));
        return false;
    }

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
        take_chunk(reply);
        take_delta(said);
        return saw_done_ = true;
    }

    std::size_t progress() const override { return kept_; }

    model_reply finish() override {
        if (!saw_done_ && finish_reason_.empty()) {
            throw model_failure(failure_kind::connection, "the reply ended before it was complete");
        }
        if (finish_reason_ == "error" || finish_reason_ == "insufficient_system_resource") {
            throw stream_failure(
                {.message = "the reply was stopped with the reason " + finish_reason_, .code = finish_reason_});
        }
        reply_.cut_short = finish_reason_ == "length" || finish_reason_ == "model_length" ||
                           finish_reason_ == "max_tokens" || finish_reason_ == "MAX_TOKENS";
        if (!reply_.cut_short) reply_.unknown_ending = checked_ending(finish_reason_);
        relay_.finish();
        reply_.message.text = mended(reply_.message.text);
        reply_.message.calls = calls_.take_calls();
        if (finish_reason_.empty() && reply_.message.text.empty() && returned_.empty() &&
            reply_.message.calls.empty()) {
            throw model_failure(failure_kind::connection, "the reply ended with nothing in it");
        }

        json::object state;
        if (!returned_.empty()) state["message"] = std::move(returned_);
        if (!thinking_.empty()) state["thinking"] = std::move(thinking_);
        if (auto extras = calls_.take_extras(); !extras.empty()) state["calls"] = std::move(extras);
        if (!state.empty()) reply_.message.state = {provider_, std::move(state)};
        return std::move(reply_);
    }

private:
    void take_chunk(const json::value& chunk) {
        const auto& choices = field(chunk, "choices");
        if (!field(chunk, "error").is_null() || string_of(field(chunk, "object")) == "error") {
            throw stream_failure(read_provider_error(chunk));
        }
        if (const auto& usage = field(chunk, "usage"); usage.is_object()) reply_.usage = read_chat_usage(usage);
        if (items_of(choices).empty()) return;

        const auto& choice = items_of(choices).front();
        if (!field(choice, "error").is_null()) throw stream_failure(read_provider_error(choice));
        take_delta(field(choice, "delta"));
        const auto reason = string_of(field(choice, "finish_reason"));
        // A later `stop` does not make a cut reply whole.
        if (!reason.empty() && (finish_reason_.empty() || reason != "stop")) finish_reason_ = reason;
    }

    void take_delta(const json::value& delta) {
        take_reasoning(delta);
        const auto& content = field(delta, "content");
        take_text(string_of(content));
        // Mistral's content can be a list of parts.
        for (const auto& part : items_of(content)) {
            take_text(string_of(field(part, "text")));
            take_thinking(part);
        }
        take_text(string_of(field(delta, "refusal")));
        for (const auto& fragment : items_of(field(delta, "tool_calls"))) {
            count(calls_.add(fragment));
            check_reply_limit(calls_.size(), limits_.calls, "tool calls");
        }
    }

    void take_text(std::string_view piece) {
        if (piece.empty()) return;
        count(piece.size());
        reply_.message.text += piece;
        relay_.add(piece);
    }

    void take_thinking(const json::value& part) {
        const auto add = [this](std::string_view name, std::string_view piece) {
            count(piece.size());
            if (!piece.empty()) thinking_.emplace(name, json::string_kind).first->value().as_string().append(piece);
        };
        for (const auto& piece : items_of(field(part, "thinking"))) {
            add("text", string_of(field(piece, "text")));
            on_reasoning(string_of(field(piece, "text")));
        }
        add("signature", string_of(field(part, "signature")));
    }

    void take_reasoning(const json::value& delta) {
        const auto shown =
            string_of(field(delta, field(delta, "reasoning").is_string() ? "reasoning" : "reasoning_content"));
        if (!shown.empty()) on_reasoning(shown);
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

    void count(std::size_t bytes) {
        kept_ += bytes;
        check_reply_limit(kept_, limits_.content_bytes, "bytes of text, reasoning and calls");
    }

    std::string provider_;
    text_relay relay_;
    reply_limits limits_;
    model_reply reply_;
    call_accumulator calls_;
    json::object returned_;  ///< The fields that go back with the message.
    json::object thinking_;  ///< Mistral's, which goes back as a part of the content.
    std::string finish_reason_;
    std::size_t kept_ = 0;
    bool saw_done_ = false;
};

}  // namespace

std::unique_ptr<reply_decoder> make_chat_decoder(std::string provider,
                                                 const std::function<void(std::string_view)>& on_text,
                                                 const reply_limits& limits) {
    return std::make_unique<chat_decoder>(std::move(provider), on_text, limits);
}

}  // namespace whilst

#include "runtime/model/cost.hpp"
#include "runtime/model/formats.hpp"
#include "runtime/model/reply_parts.hpp"

#include <boost/json/serialize.hpp>

#include <algorithm>
#include <unordered_map>

namespace whilst {
namespace {

struct output_item {
    json::value whole;    ///< As it was last announced.
    std::string content;  ///< Its text or arguments so far.
    bool is_done = false;

    std::string_view type() const { return string_of(field(whole, "type")); }
    /// Nothing is stored, so an id alone would refer to nothing. Open models send their reasoning in the clear.
    bool is_returnable_reasoning() const {
        return type() == "reasoning" &&
               (!string_of(field(whole, "encrypted_content")).empty() || !items_of(field(whole, "content")).empty());
    }
};

std::string content_of_item(const json::value& item) {
    const auto& arguments = field(item, "arguments");
    std::string content = arguments.is_structured() ? json::serialize(arguments) : std::string(string_of(arguments));
    if (string_of(field(item, "type")) != "message") return content;
    content = string_of(field(item, "content"));
    for (const auto& part : items_of(field(item, "content"))) {
        content.append(string_of(field(part, "text"))).append(string_of(field(part, "refusal")));
    }
    return content;
}

token_usage read_responses_usage(const json::value& usage) {
    const auto& details = field(usage, "input_tokens_details");
    return {.input = count_of(field(usage, "input_tokens")),
            .output = count_of(field(usage, "output_tokens")),
            .cache_read = count_of(field(details, "cached_tokens")),
            .cache_write = count_of(field(details, "cache_write_tokens")),
            .cost_usd = reported_cost(usage)};
}

class responses_decoder final : public reply_decoder {
public:
    using reply_decoder::reply_decoder;

    void take_end_mark() override {
        is_complete_ = !items_.empty() && std::ranges::all_of(items_, &output_item::is_done);
    }

    bool take(std::string_view type, const json::value& payload) override {
        if (type == "response.output_text.delta" || type == "response.refusal.delta") {
            take_delta(payload, "message");
        } else if (type.starts_with("response.reasoning") && type.ends_with("text.delta")) {
            reasoned_ += string_of(field(payload, "delta")).size();
            setup_.request.on_reasoning(string_of(field(payload, "delta")));
        } else if (type == "response.function_call_arguments.delta") {
            take_delta(payload, "function_call");
        } else if (type == "response.output_item.added" || type == "response.output_item.done") {
            take_item(payload, type.ends_with("done"));
        } else if (type == "response.completed" || type == "response.incomplete" || type == "response.failed") {
            take_ending(field(payload, "response"), type.substr(type.find('.') + 1));
        }
        return is_complete_;
    }

    bool take_whole(const json::value& reply) override {
        if (field(reply, "output").is_array()) take_ending(reply, "completed");
        return is_complete_;
    }

    std::size_t progress() const override { return kept_bytes_ + reasoned_; }

    model_reply finish() override {
        if (!is_complete_) throw incomplete_reply();
        // An item's id ties it to the reasoning before it, so neither goes back without the other.
        const bool keeps_ids = std::ranges::any_of(items_, &output_item::is_returnable_reasoning);
        reply_builder builder;
        for (auto& item : items_) add_item(builder, std::move(item), keeps_ids);
        reply_.message = builder.take(setup_.provider);
        const std::string_view text = reply_.message.text;
        finish_showing();
        if (const std::string shown = mended(shown_); text.starts_with(shown)) show(text.substr(shown.size()));
        return std::move(reply_);
    }

private:
    std::optional<arrived_call> take_whole_call() override {
        const auto rest = std::span(items_).subspan(items_taken_);
        const auto call = std::ranges::find(rest, "function_call", &output_item::type);
        if (call == rest.end() || string_of(field(call->whole, "name")).empty() ||
            !(call->content.empty() ? call->is_done : is_whole_object(call->content)))
            return std::nullopt;
        for (const auto& item : std::span(rest.begin(), call + 1)) {
            has_taken_reasoning_ = has_taken_reasoning_ || (item.is_done && item.is_returnable_reasoning());
            add_item(taken_, item, has_taken_reasoning_);
            ++items_taken_;
        }
        auto [whole, layout] = taken_.take_last_call();
        return arrived_call{std::move(whole), std::move(layout)};
    }

    static void add_item(reply_builder& builder, output_item item, bool keeps_id) {
        const auto member = [&](std::string_view name) { return std::string(string_of(field(item.whole, name))); };
        json::object fields;
        if (keeps_id && !member("id").empty()) fields["id"] = member("id");
        if (!member("phase").empty()) fields["phase"] = member("phase");
        if (item.type() == "message") {
            builder.add_text(item.content, std::move(fields));
        } else if (item.type() == "function_call") {
            builder.add_call({member("call_id"), member("name"), std::move(item.content)}, std::move(fields));
        } else if (item.is_done && item.is_returnable_reasoning()) {
            builder.add_opaque(std::move(item.whole));
        }
    }

    /// The unfinished item that an event is about, if there is one.
    output_item* open_item(const json::value& event, std::string_view type) {
        output_item* item = items_.empty() ? nullptr : &items_.back();
        if (const auto& index = field(event, "output_index"); index.is_number()) {
            const auto known = by_index_.find(count_of(index));
            item = known == by_index_.end() ? nullptr : &items_[known->second];
        }
        return item != nullptr && !item->is_done && item->type() == type ? item : nullptr;
    }

    output_item& new_item(const json::value& event, std::string_view type) {
        count_part(type == "function_call");
        by_index_[count_of(field(event, "output_index"))] = items_.size();
        auto& item = items_.emplace_back();
        item.whole.emplace_object()["type"] = type;
        return item;
    }

    void take_delta(const json::value& event, std::string_view type) {
        auto* known = open_item(event, type);
        auto& item = known != nullptr ? *known : new_item(event, type);
        const auto piece = string_of(field(event, "delta"));
        count(piece.size());
        item.content += piece;
        if (type == "message") note_and_show(piece);
    }

    void take_item(const json::value& event, bool is_done) {
        const auto& whole = field(event, "item");
        const auto type = string_of(field(whole, "type"));
        auto* known = is_done ? open_item(event, type) : nullptr;
        auto& item = known != nullptr ? *known : new_item(event, type);
        const std::size_t streamed = item.content.size();
        const bool adds_text = is_done && type == "message" && content_of_item(whole).starts_with(item.content);
        fill(item, whole, is_done);
        if (adds_text) note_and_show(std::string_view(item.content).substr(streamed));
    }

    void fill(output_item& item, const json::value& whole, bool is_done) {
        const std::size_t size = json::serialize(whole).size();
        count(size - std::min(size, item.content.size()));
        item.whole = whole;
        item.is_done = is_done;
        if (auto content = content_of_item(whole); !content.empty() && (is_done || item.type() != "message")) {
            item.content = std::move(content);
        }
    }

    void take_ending(const json::value& response, std::string_view ending) {
        const auto status = ending == "completed" ? string_of(field(response, "status")) : ending;
        throw_if_error(response);
        if (status == "failed" || status == "cancelled") {
            throw stream_failure({.message = "the response has the status " + std::string(status)});
        }
        const auto reason = string_of(field(field(response, "incomplete_details"), "reason"));
        reply_.cut_short =
            status == "incomplete" && (reason.empty() || reason.starts_with("max_") || reason == "length");
        throw_if_refusal(reason.empty() ? status : reason);
        if (!reply_.cut_short) reply_.unknown_ending = unknown_ending(reason.empty() ? status : reason);
        is_complete_ = true;
        reply_.usage = read_responses_usage(field(response, "usage"));

        // Some servers leave the final list empty, and others send items nowhere else.
        const auto output = items_of(field(response, "output"));
        if (std::ssize(output) <= std::ranges::count_if(items_, &output_item::is_done)) return;
        items_.clear();
        kept_bytes_ = kept_calls_ = 0;
        for (const auto& whole : output) fill(new_item({}, string_of(field(whole, "type"))), whole, true);
    }

    void note_and_show(std::string_view piece) {
        shown_ += piece;
        show(piece);
    }

    std::vector<output_item> items_;
    std::unordered_map<std::uint64_t, std::size_t> by_index_;
    reply_builder taken_;
    std::size_t items_taken_ = 0;
    bool has_taken_reasoning_ = false;
    std::string shown_;
    std::size_t reasoned_ = 0;
    bool is_complete_ = false;
};

}  // namespace

std::unique_ptr<reply_decoder> make_responses_decoder(decoder_setup setup) {
    return std::make_unique<responses_decoder>(std::move(setup));
}

}  // namespace whilst

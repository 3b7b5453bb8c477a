#include "runtime/model/cost.hpp"
#include "runtime/model/formats.hpp"
#include "runtime/model/reply_parts.hpp"

#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

namespace whilst {
namespace {

struct anthropic_block {
    std::string type;
    json::object fields;  ///< As the block started, with thinking and its signature added as they come.
    std::string content;  ///< Its text, or its input's JSON.
    bool is_stopped = false;
};

class anthropic_decoder final : public reply_decoder {
public:
    using reply_decoder::reply_decoder;

    bool take(std::string_view type, const json::value& payload) override {
        if (type == "content_block_delta") {
            take_delta(count_of(field(payload, "index")), field(payload, "delta"));
        } else if (type == "content_block_start") {
            start_block(count_of(field(payload, "index")), field(payload, "content_block"));
        } else if (type == "content_block_stop") {
            const auto position = by_index_.find(count_of(field(payload, "index")));
            if (position != by_index_.end()) blocks_[position->second].is_stopped = true;
        } else if (type == "message_start") {
            take_usage(field(field(payload, "message"), "usage"));
        } else if (type == "message_delta") {
            take_usage(field(payload, "usage"));
            take_ending(field(payload, "delta"));
        }
        saw_stop_ = type == "message_stop";
        return saw_stop_;
    }

    bool take_whole(const json::value& reply) override {
        if (!field(reply, "content").is_array()) return false;
        for (const auto& block : items_of(field(reply, "content"))) start_block(blocks_.size(), block);
        take_usage(field(reply, "usage"));
        take_ending(reply);
        return saw_stop_ = true;
    }

    model_reply finish() override {
        if (stop_reason_.empty() && (!saw_stop_ || blocks_.empty())) throw incomplete_reply();
        reply_.cut_short = stop_reason_ == "max_tokens" || stop_reason_ == "model_context_window_exceeded" ||
                           stop_reason_ == "pause_turn";
        if (!reply_.cut_short) reply_.unknown_ending = unknown_ending(stop_reason_);
        finish_showing();
        reply_builder builder;
        for (auto& block : blocks_) add_block(builder, std::move(block), reply_.cut_short);
        reply_.message = builder.take(setup_.provider);
        // The provider's count of the input leaves out the cached parts.
        reply_.usage.input += reply_.usage.cache_read + reply_.usage.cache_write;
        return std::move(reply_);
    }

private:
    std::optional<arrived_call> take_whole_call() override {
        const auto rest = std::span(blocks_).subspan(blocks_taken_);
        const auto call = std::ranges::find(rest, "tool_use", &anthropic_block::type);
        // A call with no arguments has no deltas, so only its stop tells that none are coming.
        if (!stop_reason_.empty() || !(call->content.empty() ? call->is_stopped : is_whole_object(call->content)))
            return std::nullopt;
        for (const auto& block : std::span(rest.begin(), call + 1)) {
            add_block(taken_, block, !block.is_stopped);
            ++blocks_taken_;
        }
        auto [whole, layout] = taken_.take_last_call();
        return arrived_call{std::move(whole), std::move(layout)};
    }

    static void add_block(reply_builder& builder, anthropic_block block, bool cut_short) {
        const auto member = [&](std::string_view name) {
            const auto* found = block.fields.if_contains(name);
            return std::string(found != nullptr ? string_of(*found) : std::string_view());
        };
        if (block.type == "text") {
            builder.add_text(block.content);
        } else if (block.type == "tool_use") {
            const auto& input = block.fields["input"];
            if (block.content.empty() && input.is_object()) block.content = json::serialize(input);
            builder.add_call({member("id"), member("name"), std::move(block.content)});
        } else if (block.type != "thinking" || !cut_short || !member("signature").empty()) {
            // Thinking that was cut off before its signature would be refused, and is left out.
            if (!block.content.empty())
                block.fields["input"] = parse_event_object(acceptable_arguments(block.content), {});
            builder.add_opaque(std::move(block.fields));
        }
    }

    void take_ending(const json::value& ending) {
        if (const auto reason = string_of(field(ending, "stop_reason")); !reason.empty()) stop_reason_ = reason;
        const auto& details = field(ending, "stop_details");
        std::string explanation(string_of(field(details, "explanation")));
        const auto category = string_of(field(details, "category"));
        if (!category.empty()) explanation += fmt::format("{}({})", explanation.empty() ? "" : " ", category);
        throw_if_refusal(stop_reason_, explanation);
    }

    void start_block(std::uint64_t index, const json::value& start) {
        const auto type = string_of(field(start, "type"));
        if (type.empty()) throw model_failure(failure_kind::malformed, "a block of the reply has no type");
        count_part(type == "tool_use");
        count(json::serialize(start).size());
        by_index_[index] = blocks_.size();
        blocks_.push_back({std::string(type), json::object(start.get_object(), json::storage_ptr())});
        if (type == "text") take_text(blocks_.back().content, string_of(field(start, "text")));
    }

    void take_delta(std::uint64_t index, const json::value& delta) {
        const auto position = by_index_.find(index);
        if (position == by_index_.end()) {
            throw model_failure(failure_kind::malformed, "the reply continues a block that it never started");
        }
        auto& block = blocks_[position->second];
        if (block.type == "text") return take_text(block.content, string_of(field(delta, "text")));
        const auto input = string_of(field(delta, "partial_json"));
        count(input.size());
        block.content += input;
        for (const std::string_view name : {"thinking", "signature"}) {
            const auto* piece = field(delta, name).if_string();
            if (piece == nullptr) continue;
            count(piece->size());
            if (name == "thinking") setup_.request.on_reasoning(*piece);
            auto& whole = block.fields[name];
            (whole.is_string() ? whole.get_string() : whole.emplace_string()).append(*piece);
        }
    }

    /// Each count is the total so far, and an event may leave any out.
    void take_usage(const json::value& usage) {
        const auto update = [&](std::uint64_t& total, std::string_view name) {
            if (const auto count = count_of(field(usage, name)); count > 0) total = count;
        };
        update(reply_.usage.input, "input_tokens");
        update(reply_.usage.output, "output_tokens");
        update(reply_.usage.cache_read, "cache_read_input_tokens");
        update(reply_.usage.cache_write, "cache_creation_input_tokens");
        if (const auto cost = reported_cost(usage)) reply_.usage.cost_usd = cost;
    }

    std::vector<anthropic_block> blocks_;
    std::unordered_map<std::uint64_t, std::size_t> by_index_;
    reply_builder taken_;
    std::size_t blocks_taken_ = 0;
    std::string stop_reason_;
    bool saw_stop_ = false;
};

}  // namespace

std::unique_ptr<reply_decoder> make_anthropic_decoder(decoder_setup setup) {
    return std::make_unique<anthropic_decoder>(std::move(setup));
}

}  // namespace whilst

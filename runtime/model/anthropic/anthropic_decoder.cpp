#include "runtime/model/anthropic/anthropic_wire.hpp"
#include "runtime/model/cut_characters.hpp"
#include "runtime/model/payload.hpp"
#include "runtime/model/reply_parts.hpp"

#include <boost/json/monotonic_resource.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include <array>
#include <unordered_map>

namespace whilst {
namespace {

struct anthropic_block {
    std::string type;
    json::object fields;  ///< As the block started, with thinking and its signature added as they come.
    std::string content;  ///< Its text, or its input's JSON.
};

class anthropic_decoder final : public reply_decoder {
public:
    anthropic_decoder(std::string provider, const std::function<void(std::string_view)>& on_text,
                      const reply_limits& limits)
        : provider_(std::move(provider)), relay_(on_text), meter_(limits) {}

    bool take(const sse_event& event) override {
        if (event.name == "error") throw stream_failure(read_error_body(event.data));
        if (event.name == "ping" || is_blank_text(event.data)) return false;
        if (event.data.starts_with("[DONE]")) return true;  // Some gateways add it.

        std::array<unsigned char, 4096> arena;
        json::monotonic_resource storage(arena.data(), arena.size());
        const auto payload = parse_event_object(event.data, &storage);
        const auto type = field(payload, "type").is_string() ? string_of(field(payload, "type")) : event.name;
        if (type == "error" || !field(payload, "error").is_null()) throw stream_failure(read_provider_error(payload));
        if (type == "content_block_delta") {
            take_delta(count_of(field(payload, "index")), field(payload, "delta"));
        } else if (type == "content_block_start") {
            start_block(count_of(field(payload, "index")), field(payload, "content_block"));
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

    std::size_t progress() const override { return meter_.bytes(); }

    model_reply finish() override {
        if (stop_reason_.empty() && (!saw_stop_ || blocks_.empty())) {
            throw model_failure(failure_kind::connection, "the reply ended before it was complete");
        }
        const bool cut_short = stop_reason_ == "max_tokens" || stop_reason_ == "model_context_window_exceeded" ||
                               stop_reason_ == "pause_turn";
        std::string unknown = cut_short ? "" : checked_ending(stop_reason_, stop_details_);
        relay_.finish();
        reply_builder builder;
        for (auto& block : blocks_) add_block(builder, block, cut_short);
        token_usage usage = usage_;
        usage.input += usage.cache_read + usage.cache_write;
        return {builder.take(provider_), cut_short, usage, std::move(unknown)};
    }

private:
    static void add_block(reply_builder& builder, anthropic_block& block, bool cut_short) {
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
        if (!details.is_object()) return;
        stop_details_ = string_of(field(details, "explanation"));
        const auto category = string_of(field(details, "category"));
        if (!category.empty()) stop_details_ += fmt::format("{}({})", stop_details_.empty() ? "" : " ", category);
    }

    void start_block(std::uint64_t index, const json::value& start) {
        const auto type = string_of(field(start, "type"));
        if (type.empty()) throw model_failure(failure_kind::malformed, "a block of the reply has no type");
        meter_.count_part(type == "tool_use");
        meter_.count(json::serialize(start).size());
        by_index_[index] = blocks_.size();
        blocks_.push_back({std::string(type), json::object(start.get_object(), json::storage_ptr())});
        if (type == "text") take_text(blocks_.back(), string_of(field(start, "text")));
    }

    void take_delta(std::uint64_t index, const json::value& delta) {
        const auto position = by_index_.find(index);
        if (position == by_index_.end()) {
            throw model_failure(failure_kind::malformed, "the reply continues a block that it never started");
        }
        auto& block = blocks_[position->second];
        if (block.type == "text") {
            take_text(block, string_of(field(delta, "text")));
            return;
        }
        const auto input = string_of(field(delta, "partial_json"));
        meter_.count(input.size());
        block.content += input;
        for (const std::string_view name : {"thinking", "signature"}) {
            const auto* piece = field(delta, name).if_string();
            if (piece == nullptr) continue;
            meter_.count(piece->size());
            if (name == "thinking") on_reasoning(*piece);
            auto& whole = block.fields[name];
            (whole.is_string() ? whole.get_string() : whole.emplace_string()).append(*piece);
        }
    }

    void take_text(anthropic_block& block, std::string_view piece) {
        if (piece.empty()) return;
        meter_.count(piece.size());
        block.content += piece;
        relay_.add(piece);
    }

    /// Each count is the total so far, and an event may leave any out.
    void take_usage(const json::value& usage) {
        const auto update = [&](std::uint64_t& total, std::string_view name) {
            if (const auto count = count_of(field(usage, name)); count > 0) total = count;
        };
        update(usage_.input, "input_tokens");
        update(usage_.output, "output_tokens");
        update(usage_.cache_read, "cache_read_input_tokens");
        update(usage_.cache_write, "cache_creation_input_tokens");
    }

    std::string provider_;
    text_relay relay_;
    reply_meter meter_;
    std::vector<anthropic_block> blocks_;
    std::unordered_map<std::uint64_t, std::size_t> by_index_;
    token_usage usage_;  ///< Its input leaves out the cached parts, as the provider's does.
    std::string stop_reason_;
    std::string stop_details_;
    bool saw_stop_ = false;
};

}  // namespace

std::unique_ptr<reply_decoder> make_anthropic_decoder(std::string provider,
                                                      const std::function<void(std::string_view)>& on_text,
                                                      const reply_limits& limits) {
    return std::make_unique<anthropic_decoder>(std::move(provider), on_text, limits);
}

}  // namespace whilst

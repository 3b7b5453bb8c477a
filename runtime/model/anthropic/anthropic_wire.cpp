#include "runtime/model/call_ids.hpp"
#include "runtime/model/formats.hpp"
#include "runtime/model/pictures.hpp"
#include "runtime/model/reply_parts.hpp"
#include "store/base/strings.hpp"

#include <boost/json/serialize.hpp>

#include <algorithm>
#include <charconv>

namespace whilst {
namespace {

constexpr std::uint64_t default_max_tokens = 64'000;
constexpr std::uint64_t highest_max_tokens = 256'000;
constexpr std::uint64_t least_max_tokens = 1024;
constexpr unsigned most_max_tokens_changes = 4;

std::string anthropic_text_block(std::string_view text) {
    return R"({"type":"text","text":)" + json_string(text) + "},";
}

std::string anthropic_result_block(const message& item) {
    std::string block = R"({"type":"tool_result","tool_use_id":)" + json_string(item.call_id);
    if (!item.pictures.empty()) {
        block += R"(,"content":[)" + anthropic_text_block(item.text) + picture_parts(item, picture_format::anthropic);
        close_list(block, ']');
    } else if (!text::is_blank(item.text)) {
        block += R"(,"content":)" + json_string(item.text);
    } else if (item.is_error) {
        block += R"(,"content":"failed")";
    }
    return block + (item.is_error ? R"(,"is_error":true},)" : "},");
}

std::string anthropic_reply_blocks(const message& reply, bool use_state) {
    const auto parts = parts_of(reply, use_state);
    std::string blocks;
    for (const auto& part : parts) {
        if (part.opaque != nullptr) {
            blocks += json::serialize(*part.opaque) + ',';
        } else if (part.call != nullptr) {
            blocks += R"({"type":"tool_use","id":)" + json_string(part.call->id);
            blocks += R"(,"name":)" + json_string(acceptable_name(part.call->name));
            blocks += R"(,"input":)" + acceptable_arguments(part.call->arguments) + "},";
        } else {
            blocks += anthropic_text_block(part.text);
        }
    }
    // A turn may neither be empty nor end in thinking.
    if (parts.empty() || parts.back().opaque != nullptr) blocks += anthropic_text_block(empty_reply_text);
    return blocks;
}

/// Marks the block that `body` ends in, before its comma.
void mark_for_caching(std::string& body, std::string_view marker) {
    body.insert(body.size() - 2, marker);
}

/// The largest number in `words` that is less than `bound`, or zero.
std::uint64_t largest_number_below(std::string_view words, std::uint64_t bound) {
    constexpr std::string_view digits = "0123456789";
    std::uint64_t largest = 0;
    for (auto at = words.find_first_of(digits); at != std::string_view::npos;
         at = words.find_first_of(digits, words.find_first_not_of(digits, at))) {
        std::uint64_t number = 0;
        std::from_chars(words.data() + at, words.data() + words.size(), number);
        if (number < bound) largest = std::max(largest, number);
    }
    return largest;
}

class anthropic_wire final : public wire {
public:
    using wire::wire;

    std::string_view route() const override { return setup_.path.ends_with("/v1") ? "/messages" : "/v1/messages"; }

    http_headers headers(std::string_view key) const override {
        http_headers needed{{"anthropic-version", "2023-06-01"}};
        if (setup_.is_bearer_token) needed.merge(wire::headers(key));
        if (!setup_.is_bearer_token && !key.empty()) needed.emplace("x-api-key", key);
        return needed;
    }

    std::string encode(const model_request& request) override {
        const json::value control = prompt_cache_.marker(request);
        const std::string marker = control.is_null() ? "" : R"(,"cache_control":)" + json::serialize(control);
        json::object fields{{"max_tokens", max_tokens_}};
        if (!setup_.effort.empty()) fields["output_config"].emplace_object()["effort"] = setup_.effort;
        std::string body = open_request(setup_, std::move(fields));
        append_tools(body, request.tools, "{", "input_schema", "}");
        if (!text::is_blank(request.system)) {
            body += R"(,"system":[)" + anthropic_text_block(request.system);
            mark_for_caching(body, marker);
            close_list(body, ']');
        }
        body += R"(,"messages":[)";
        append_turns(body, request.messages, marker);
        close_list(body, ']');
        body += '}';
        return body;
    }

    bool adapt(const model_failure& refusal) override {
        const complaint said(refusal);
        // A server with a small window can find the room that we ask for the reply too much by itself.
        if (refusal.code() == errc::context_overflow && said.mentions("max_tokens") && said.mentions("too large")) {
            return lower_max_tokens({});
        }
        if (!said.may_concern_encoding()) return false;
        if (prompt_cache_.adapt(said, setup_.extra_body)) return true;
        if (said.mentions("max_tokens")) {
            return !said.mentions("context") && lower_max_tokens(refusal.details().cause.message);
        }
        const bool is_stale_thinking = said.mentions("signature") || said.mentions("different conversation") ||
                                       (said.mentions("thinking") && said.mentions("block"));
        return is_stale_thinking && cache_.drop_state_so_far(setup_.provider);
    }

    void make_room() override {
        if (max_tokens_changes_ == 0) max_tokens_ = std::min(2 * max_tokens_, highest_max_tokens);
    }

    std::string models_target(const endpoint& where) const override {
        const std::string base = where.path.substr(0, where.path.rfind("/v1"));
        return base + "/v1/models" + (where.query.empty() ? "?" : where.query + '&') + "limit=1000";
    }

private:
    /// Each block is followed by a comma.
    std::string encode_message(const message& item) const override {
        if (item.role == role::tool) return anthropic_result_block(item);
        if (item.role == role::user)
            return anthropic_text_block(text::is_blank(item.text) ? "(empty)" : item.text) +
                   picture_parts(item, picture_format::anthropic);
        return anthropic_reply_blocks(item, is_ours(item) && !item.state.prefix_changed);
    }

    // The last user turn is marked for the next request to find. So is the one before, where the previous request
    // ended, because the provider looks back only twenty blocks from a marker.
    void append_turns(std::string& body, std::span<const message_ptr> history, std::string_view marker) {
        const auto is_reply = [](const message_ptr& item) { return item->role == role::assistant; };
        std::vector<std::span<const message_ptr>> turns;
        for (auto start = history.begin(); start != history.end();) {
            const auto end = is_reply(*start) ? std::find_if_not(start, history.end(), is_reply)
                                              : std::find_if(start, history.end(), is_reply);
            turns.emplace_back(std::exchange(start, end), end);
        }
        call_ids ids(call_id_rule::unique_name);
        for (std::size_t i = 0; i < turns.size(); ++i) {
            const bool is_user = !is_reply(turns[i].front());
            body += is_user ? R"({"role":"user","content":[)" : R"({"role":"assistant","content":[)";
            for (const role wanted : {role::assistant, role::tool, role::user}) {
                for (const auto& item : turns[i]) {
                    if (item->role == wanted) body += cache_.bytes_of(item, ids.replacements(*item));
                }
            }
            if (is_user && i + 3 >= turns.size()) mark_for_caching(body, marker);
            close_list(body, ']');
            body += "},";
        }
    }

    bool lower_max_tokens(std::string_view words) {
        if (setup_.extra_body.contains("max_tokens") || max_tokens_changes_ == most_max_tokens_changes) return false;
        const auto stated = largest_number_below(words, max_tokens_);
        const auto lower = stated >= least_max_tokens ? stated : max_tokens_ / 2;
        if (lower < least_max_tokens) return false;
        max_tokens_ = lower;
        ++max_tokens_changes_;
        return true;
    }

    std::uint64_t max_tokens_ = default_max_tokens;
    unsigned max_tokens_changes_ = 0;
};

}  // namespace

std::unique_ptr<wire> make_anthropic_wire(wire_setup setup) {
    return std::make_unique<anthropic_wire>(std::move(setup), make_anthropic_decoder, cache_dialect::claude);
}

}  // namespace whilst

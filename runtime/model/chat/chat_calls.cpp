#include "runtime/model/chat/chat_calls.hpp"

#include "runtime/model/wire_parts.hpp"
#include "store/base/strings.hpp"

#include <boost/json/serialize.hpp>

namespace whilst {

std::size_t call_accumulator::add(const json::value& fragment) {
    const std::string id(string_of(field(fragment, "id")));
    const auto name = string_of(field(field(fragment, "function"), "name"));
    const auto& written = field(field(fragment, "function"), "arguments");
    const std::string arguments = written.is_structured() ? json::serialize(written) : std::string(string_of(written));
    const auto& extra = field(fragment, "extra_content");
    if (id.empty() && name.empty() && arguments.empty() && extra.is_null()) return 0;

    std::optional<std::uint64_t> index;
    if (field(fragment, "index").is_number()) index = count_of(field(fragment, "index"));
    const std::size_t position = continued_call(id, index, !name.empty()).value_or(calls_.size());
    if (position == calls_.size()) calls_.emplace_back();
    if (index) by_index_[*index] = position;

    auto& call = calls_[position];
    std::size_t added = arguments.size();
    if (call.id.empty() && !id.empty()) {
        call.id = id;
        by_id_.emplace(id, position);
        added += id.size();
    }
    if (!name.empty() && name != call.name) {
        // A name may come in pieces, each alone or with those before it, until the arguments begin.
        const bool is_next_piece = call.arguments.empty() && !name.starts_with(call.name);
        call.name = (is_next_piece ? call.name : "") + std::string(name);
        added += name.size();
    }
    call.arguments += arguments;
    if (!extra.is_null()) {
        if (extras_.size() <= position) extras_.resize(position + 1);
        extras_[position] = extra;
        added += json::serialize(extra).size();
    }
    return added;
}

std::optional<std::size_t> call_accumulator::continued_call(const std::string& id, std::optional<std::uint64_t> index,
                                                            bool is_named) const {
    std::optional<std::size_t> current;
    if (!index && !calls_.empty()) current = calls_.size() - 1;
    if (index && by_index_.contains(*index)) current = by_index_.at(*index);
    if (id.empty() || (current && calls_[*current].id == id)) return current;

    if (const auto known = by_id_.find(id); known != by_id_.end()) {
        // A name at a new index is another call, from a server that gives them all one id.
        if (is_named && !current) return std::nullopt;
        return known->second;
    }
    // A new id starts a call, unless it is the late id of one that has none.
    const bool is_late_id = current && calls_[*current].id.empty() && (!is_named || calls_[*current].name.empty());
    return is_late_id ? current : std::nullopt;
}

tool_call call_accumulator::finish(tool_call call, std::size_t position) const {
    if (call.id.empty() || by_id_.at(call.id) != position) call.id = made_up_call_id();
    if (text::is_blank(call.arguments)) call.arguments = "{}";
    return call;
}

std::vector<tool_call> call_accumulator::take_calls() {
    for (std::size_t position = 0; position < calls_.size(); ++position)
        calls_[position] = finish(std::move(calls_[position]), position);
    return std::move(calls_);
}

}  // namespace whilst

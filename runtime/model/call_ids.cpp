#include "runtime/model/call_ids.hpp"

#include "store/base/strings.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace whilst {

std::vector<std::string> call_ids::replacements(const message& item) {
    if (rule_ == call_id_rule::none || item.role == role::user) return {};
    if (item.role == role::tool) {
        const auto call = std::ranges::find_if(unanswered_, [&](const auto& ids) { return ids.first == item.call_id; });
        if (call == unanswered_.end()) return {};
        const std::string_view sent = call->second;
        unanswered_.erase(call);
        if (sent == item.call_id) return {};
        return {std::string(sent)};
    }
    unanswered_.clear();
    for (const auto& call : item.calls) unanswered_.emplace_back(call.id, claim(call.id));
    if (std::ranges::all_of(unanswered_, [](const auto& ids) { return ids.first == ids.second; })) return {};
    std::vector<std::string> sent;
    sent.reserve(unanswered_.size());
    for (const auto& ids : unanswered_) sent.emplace_back(ids.second);
    return sent;
}

bool call_ids::obeys_rule(std::string_view id) const {
    if (id.empty() || !std::ranges::all_of(id, text::is_name_character)) return false;
    if (rule_ == call_id_rule::unique_name) return id.size() <= 64;
    return id.size() == 9 && id.find_first_of("_-") == std::string_view::npos;
}

std::string_view call_ids::claim(std::string_view id) {
    while (!obeys_rule(id) || !used_.insert(id).second) {
        id = made_up_.emplace_back(fmt::format("c{:08}", made_up_.size()));
    }
    return id;
}

}  // namespace whilst

#include "apps/cli/frontends/foreground_tasks.hpp"

#include "apps/cli/terminal/console.hpp"

#include <whilst/text.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace whilst::cli {

void foreground_tasks::follow(const session_event& event) {
    if (event.subagent.empty() && std::holds_alternative<events::request>(event.what)) labels_.clear();
    const auto* begun = std::get_if<events::delegated>(&event.what);
    if (begun == nullptr) return;
    constexpr std::size_t longest = 24;
    const std::string words(text::head(excerpt(begun->task), longest));
    const bool is_taken = std::ranges::any_of(labels_, [&](const auto& one) { return one.second == words; });
    labels_[event.subagent] = is_taken ? fmt::format("{} #{}", words, labels_.size() + 1) : words;
}

std::string foreground_tasks::label_of(const std::string& subagent) const {
    const auto found = labels_.find(subagent);
    return found == labels_.end() ? "" : found->second;
}

}  // namespace whilst::cli

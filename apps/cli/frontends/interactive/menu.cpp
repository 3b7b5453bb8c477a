#include "apps/cli/frontends/interactive/menu.hpp"

#include <boost/algorithm/string/predicate.hpp>

#include <algorithm>

namespace whilst::cli {

menu::menu(std::vector<std::string> options) : options_(std::move(options)) {
    narrow();
}

void menu::press(const keystroke& key) {
    constexpr std::size_t longest_filter = 200;
    const std::string& bytes = key.bytes;
    const std::size_t count = std::max<std::size_t>(matches_.size(), 1);
    if (key.what != keystroke::kind::control) {
        if (filter_.size() + bytes.size() <= longest_filter) filter_ += bytes;
        narrow();
    } else if (bytes == "\x7f" || bytes == "\b" || bytes == "\x15") {
        filter_.resize(bytes == "\x15" ? 0 : filter_.size() - last_character(filter_));
        narrow();
    } else if (bytes == "\x1b[A" || bytes == "\x1bOA" || bytes == "\x10") {
        selected_ = (selected_ + count - 1) % count;
    } else if (bytes == "\x1b[B" || bytes == "\x1bOB" || bytes == "\x0e" || bytes == "\t") {
        selected_ = (selected_ + 1) % count;
    }
}

void menu::narrow() {
    matches_.clear();
    selected_ = 0;
    for (std::size_t i = 0; i < options_.size(); ++i) {
        if (boost::icontains(options_[i], filter_)) matches_.push_back(i);
    }
    std::stable_partition(matches_.begin(), matches_.end(),
                          [this](std::size_t i) { return boost::istarts_with(options_[i], filter_); });
}

std::optional<std::size_t> menu::chosen() const {
    return matches_.empty() ? std::nullopt : std::optional(matches_[selected_]);
}

std::vector<styled_text> menu::rows(std::size_t most) const {
    if (matches_.empty()) return {{{tone::quiet, "  nothing matches; Esc goes back"}}};
    std::vector<styled_text> shown;
    for (std::size_t i = selected_ - std::min(selected_, most - 1); i < matches_.size() && shown.size() < most; ++i) {
        shown.push_back(
            {{i == selected_ ? tone::strong : tone::plain, (i == selected_ ? "› " : "  ") + options_[matches_[i]]}});
    }
    return shown;
}

}  // namespace whilst::cli

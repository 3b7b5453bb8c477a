#include "runtime/process/keeper/output_watch.hpp"

#include "store/base/strings.hpp"

#include <algorithm>
#include <array>

namespace whilst::keeper {
namespace {

constexpr auto match_interval = std::chrono::seconds(1);
// A line with no end yet may be all that a server prints.
constexpr auto unfinished_line_patience = std::chrono::milliseconds(200);
constexpr int silence_factor = 4;
constexpr std::size_t longest_line = 8192;
constexpr std::size_t longest_notice = 2000;

constexpr std::array<std::string_view, 4> choice_words{"y/n", "yes/no", "y/yes", "[y,n"};
constexpr std::array<std::string_view, 5> pause_words{"press enter", "press return", "press any key", "press [enter]",
                                                      "hit enter"};

bool has_any(std::string_view line, const auto& words) {
    return std::ranges::any_of(words, [&](const auto& word) { return line.find(word) != std::string_view::npos; });
}

}  // namespace

bool ends_in_question(std::string_view output) {
    const std::size_t last = output.find_last_not_of(" \t\n");
    if (last == std::string_view::npos) return false;
    const bool cursor_waits_on_line = output.find('\n', last) == std::string_view::npos;
    const std::size_t first = output.rfind('\n', last) + 1;
    const std::string line = text::lower_case(output.substr(first, last + 1 - first));

    if (line.ends_with('?') || line.ends_with("？") || has_any(line, pause_words)) return true;
    const bool offers_choice = has_any(line, choice_words);
    if (!cursor_waits_on_line) return offers_choice && std::string_view(")]:").find(line.back()) != std::string::npos;
    const bool shows_default = (line.ends_with(')') || line.ends_with(']')) &&
                               (line.find("? ") != std::string::npos || line.find(": ") != std::string::npos) &&
                               output.ends_with(' ');
    const bool is_shell_prompt = std::string_view("$#").find(line.back()) != std::string::npos && output.ends_with(' ');
    return offers_choice || shows_default || is_shell_prompt || line.starts_with("? ") || line.ends_with(':') ||
           line.ends_with('>') || line.ends_with("：") || line == "(gdb)" || line == "(pdb)";
}

output_watch::output_watch(const job_spec& spec, duration stall_after, const store::output_log& log,
                           std::span<const std::string> secrets, sink tell)
    : wanted_(spec.bash.notify_on),
      match_limit_(static_cast<std::size_t>(std::clamp(spec.bash.notify_limit, 0, bash_options::highest_notify_limit))),
      has_terminal_(spec.bash.interactive),
      stall_after_(stall_after),
      log_(log),
      secrets_(secrets),
      tell_(std::move(tell)),
      is_service_(spec.service) {}

bool output_watch::wants_lines() const {
    return !wanted_.empty() && matches_.size() < match_limit_;
}

void output_watch::on_output(std::string_view bytes, instant now) {
    last_output_ = now;
    prompt_checked_ = false;
    end_stall();
    if (lines_since_input_ && *lines_since_input_ < 2) {
        *lines_since_input_ += static_cast<std::size_t>(std::ranges::count(bytes, '\n'));
    }

    while (wants_lines() && !bytes.empty()) {
        const std::size_t end = std::min({bytes.find_first_of("\r\n"), bytes.size(), longest_line - line_.size()});
        line_ += bytes.substr(0, end);
        line_checked_ = false;
        bytes.remove_prefix(end);
        if (bytes.empty()) break;
        match_line();
        if (bytes.front() == '\r' || bytes.front() == '\n') {
            bytes.remove_prefix(1);
            line_.clear();
            line_matched_ = false;
        } else {
            // Half stays, for a string that spans the cut.
            line_.erase(0, longest_line / 2);
        }
        advance(now);
    }
}

void output_watch::on_input(instant now) {
    lines_since_input_ = 0;
    last_output_ = now;
    end_stall();
}

void output_watch::end_stall() {
    if (prompt_ || silence_) tell_({job_notice::kind::active});
    prompt_.reset();
    silence_.reset();
}

void output_watch::match_line() {
    line_checked_ = true;
    if (line_matched_ || line_.empty()) return;
    const std::string line = text::mask(text::plain(line_, {has_terminal_}), secrets_);
    line_matched_ = has_any(line, wanted_);
    if (!line_matched_) return;
    matches_.push_back(
        {job_notice::kind::matched, text::keep_ends(line, longest_notice), static_cast<int>(matches_.size())});
}

std::string output_watch::latest_text() const {
    const std::string shown =
        text::plain(text::whole_characters(text::tail_lines(log_.latest(), 4 * longest_notice)), {has_terminal_});
    return std::string(text::tail_lines(text::mask(shown, secrets_), longest_notice));
}

void output_watch::advance(instant now) {
    if (wants_lines() && !line_checked_ && now >= last_output_ + unfinished_line_patience) match_line();
    if (matches_told_ < matches_.size() && now >= next_match_at_) {
        tell_(matches_[matches_told_++]);
        next_match_at_ = now + match_interval;
    }
    if (!prompt_checked_ && now >= last_output_ + stall_after_) {
        prompt_checked_ = true;
        std::string latest = latest_text();
        // The terminal's echo of an answer leaves the old question as the last line.
        const bool only_echo = lines_since_input_ == 1U && latest.ends_with('\n');
        if (!only_echo && ends_in_question(latest)) {
            tell_(prompt_.emplace(job_notice{job_notice::kind::prompt, std::move(latest), prompts_++}));
        }
    }
    if (!silence_ && now >= last_output_ + silence_factor * stall_after_) {
        tell_(silence_.emplace(job_notice{job_notice::kind::silent, latest_text()}));
    }
    if (now >= overdue_at()) tell_(not_ready_.emplace(job_notice{job_notice::kind::not_ready, latest_text()}));
}

// A service that keeps printing is never silent, so without this one that is never ready would be waited for for ever.
instant output_watch::overdue_at() const {
    const bool is_awaited = is_service_ && !wanted_.empty() && matches_.empty() && !silence_ && !not_ready_;
    return is_awaited ? started_ + silence_factor * stall_after_ : never;
}

instant output_watch::next_wake() const {
    instant wake = silence_ ? never : std::min(overdue_at(), last_output_ + silence_factor * stall_after_);
    if (!prompt_checked_) wake = std::min(wake, last_output_ + stall_after_);
    if (wants_lines() && !line_checked_) wake = std::min(wake, last_output_ + unfinished_line_patience);
    return matches_told_ < matches_.size() ? std::min(wake, next_match_at_) : wake;
}

void output_watch::replay() const {
    for (std::size_t i = 0; i < matches_told_; ++i) tell_(matches_[i]);
    if (prompt_) tell_(*prompt_);
    if (silence_) tell_(*silence_);
    if (not_ready_ && matches_.empty()) tell_(*not_ready_);
}

}  // namespace whilst::keeper

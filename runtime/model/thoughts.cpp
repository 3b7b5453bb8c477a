#include "runtime/model/thoughts.hpp"

#include <whilst/text.hpp>

namespace whilst {
namespace {

constexpr std::string_view thought_blanks = " \t\r\n";

}  // namespace

void thought_splitter::add(std::string_view piece) {
    if (section_ == section::answer) return on_answer_(piece);
    held_ += piece;
    if (section_ == section::start) look_for_opening();
    if (section_ == section::thought) look_for_closing();
    if (section_ == section::after_thought) {
        held_.erase(0, held_.find_first_not_of(thought_blanks));
        if (!held_.empty()) section_ = section::answer;
    }
    if (section_ == section::answer) finish();
}

void thought_splitter::finish() {
    if (!held_.empty()) (section_ == section::thought ? on_thought_ : on_answer_)(held_);
    held_.clear();
}

void thought_splitter::look_for_opening() {
    constexpr std::size_t most_blanks = 256;
    const std::size_t start = std::min(held_.find_first_not_of(thought_blanks), held_.size());
    const std::string text = held_.substr(start);
    bool may_open = false;
    for (const std::string_view tag : {"<think>", "<thinking>", "<thought>"}) {
        may_open = may_open || tag.starts_with(text);
        if (start > most_blanks || !text.starts_with(tag)) continue;
        closing_ = std::string("</").append(tag.substr(1));
        held_ = text.substr(tag.size());
        section_ = section::thought;
        return;
    }
    if (!may_open || start > most_blanks) section_ = section::answer;
}

void thought_splitter::look_for_closing() {
    const std::size_t end = held_.find(closing_);
    const bool is_closed = end != std::string::npos;
    const std::size_t certain = held_.size() - std::min(held_.size(), closing_.size());
    const std::string_view thought = text::head(held_, is_closed ? end : certain);
    if (!thought.empty()) on_thought_(thought);
    held_.erase(0, thought.size() + (is_closed ? closing_.size() : 0));
    if (is_closed) section_ = section::after_thought;
}

std::string without_thoughts(std::string_view text) {
    std::string answer;
    thought_splitter splitter([&](std::string_view piece) { answer += piece; }, [](std::string_view) {});
    splitter.add(text);
    splitter.finish();
    if (answer.size() < text.size()) return answer;

    // An answer that speaks of the tag has it in a sentence, in a code block or after its opening.
    constexpr std::string_view lone_closing = "\n</think>\n";
    const std::size_t end = text.find(lone_closing);
    if (end == std::string_view::npos || text.find("<think>") < end || text.find("```") < end) return answer;
    return answer.erase(0, text.find_first_not_of(thought_blanks, end + lone_closing.size()));
}

}  // namespace whilst

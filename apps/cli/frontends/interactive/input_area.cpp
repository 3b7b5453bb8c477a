#include "apps/cli/frontends/interactive/input_area.hpp"

#include "apps/cli/frontends/interactive/mentions.hpp"
#include "apps/cli/frontends/interactive/slash_commands.hpp"
#include "apps/cli/terminal/input.hpp"

#include <whilst/text.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace whilst::cli {
namespace {

using std::chrono::steady_clock;

constexpr std::chrono::milliseconds typing_pause{600};
constexpr std::chrono::seconds late_answer{2};
constexpr std::string_view ctrl_c = "\x03";
constexpr std::string_view ctrl_d = "\x04";
constexpr std::string_view ctrl_l = "\x0c";
constexpr std::string_view escape_key = "\x1b";

bool is_enter(std::string_view key) {
    return key == "\r" || key == "\n";
}

/// Alt-Enter, and Shift-Enter in its two spellings.
bool starts_a_line(std::string_view key) {
    return key == "\x1b\r" || key == "\x1b[13;2u" || key == "\x1b[27;2;13~";
}

}  // namespace

input_area::input_area(const asio::any_io_executor& executor, live_screen& screen, handlers handle)
    : screen_(screen), handle_(std::move(handle)), changed_(executor) {
    screen.set_source(live_screen::part::question,
                      [this](std::size_t width, std::size_t) { return question_rows(width); });
    screen.set_source(live_screen::part::menu, std::bind_front(&input_area::menu_rows, this));
}

void input_area::feed(std::string_view bytes) {
    last_key_ = steady_clock::now();
    for (const auto& key : decoder_.feed(bytes, last_key_)) accept(key);
    refresh();
}

void input_area::settle() {
    if (decoder_.drop_escape()) accept({keystroke::kind::control, std::string(escape_key)});
    refresh();
}

void input_area::refresh() {
    if (stage_ == stage::asking) return screen_.set_input({{tone::urgent, question_.hint + ' ' + typed_answer_}}, "");
    if (menu_) return screen_.set_input({{tone::urgent, "? " + menu_->filter()}}, "");
    screen_.set_input({{tone::plain, "> " + editor_.before_cursor()}}, editor_.after_cursor());
}

std::vector<styled_text> input_area::question_rows(std::size_t width) const {
    if (stage_ != stage::asking && stage_ != stage::choosing) return {};
    return wrap({{tone::urgent, question_.text}, {tone::quiet, question_.help.empty() ? "" : '\n' + question_.help}},
                width, breaking::at_words);
}

std::vector<styled_text> input_area::menu_rows(std::size_t width, std::size_t most) const {
    if (menu_) return menu_->rows(most);
    if (candidates_.empty()) return {};
    auto rows = wrap({{tone::quiet, candidates_}}, width, breaking::at_words);
    rows.resize(std::min(rows.size(), most));
    return rows;
}

void input_area::repeat_question() {
    if (stage_ != stage::asking) return;
    stage_ = stage::coming;
    changed_.notify_all();
    refresh();
}

bool input_area::dismiss_question() {
    if (stage_ != stage::asking || answer_) return false;
    answer_ = "";
    changed_.notify_all();
    return true;
}

awaitable<void> input_area::until_pause(bool is_expected) {
    while (!is_expected && steady_clock::now() < last_key_ + typing_pause) co_await real_time_->sleep(typing_pause / 4);
}

awaitable<void> input_area::take_keys(stage first) {
    while (stage_ != stage::none) co_await changed_.wait();
    co_await throw_if_cancelled();
    stage_ = first;
    draft_ = editor_.text();
    answer_.reset();
}

void input_area::give_up_keys() {
    if (!menu_) asked_at_ = steady_clock::now();
    keep_typed_answer();
    draft_ = editor_.text();
    stage_ = stage::none;
    menu_.reset();
    changed_.notify_all();
    refresh();
}

awaitable<std::string> input_area::ask(question asked) {
    if (menu_) screen_.call_user("needs an answer");
    if (menu_) screen_.log().warn("a question is waiting behind this list");
    co_await take_keys(stage::coming);
    question_ = std::move(asked);
    co_await finally(until_answered(), [this] { give_up_keys(); });
    auto answer = answer_.value_or("");
    screen_.log().entry(tone::urgent, question_.text, answer);
    co_return answer;
}

awaitable<void> input_area::until_answered() {
    while (!answer_) {
        // With nothing waiting to be written, no part of the introduction can be dropped.
        co_await screen_.log().drain();
        if (question_.introduce) question_.introduce();
        refresh();
        co_await screen_.log().drain();
        co_await until_pause(question_.is_expected);
        if (!question_.is_expected) screen_.call_user("needs an answer");
        // It was meant for this question, which the user had not seen.
        if (editor_.text().size() == 1) draft_.clear();
        if (editor_.before_cursor().size() == draft_.size() + 1 && answer_in(editor_.text().substr(draft_.size())))
            editor_.replace_last(1, "");
        keep_typed_answer();
        stage_ = stage::asking;
        refresh();
        while (!answer_ && stage_ == stage::asking) co_await changed_.wait();
    }
}

awaitable<std::optional<std::size_t>> input_area::choose(std::string title, std::vector<std::string> options,
                                                         bool is_unasked) {
    // What was typed ahead was not meant for this list, unless it was the key that called for it.
    if (is_unasked) co_await real_time_->sleep(std::chrono::milliseconds(50));
    co_await until_pause(!is_unasked && editor_.empty());
    co_await take_keys(stage::choosing);
    question_.text = std::move(title);
    question_.help.clear();
    menu_.emplace(std::move(options));
    refresh();
    std::optional<std::size_t> chosen;
    std::function<void()> close = [&] {
        if (menu_ && answer_ == "chosen") chosen = menu_->chosen();
        give_up_keys();
    };
    co_await finally(changed_.until([this] { return answer_.has_value(); }), std::move(close));
    co_return chosen;
}

void input_area::accept(const keystroke& key) {
    const bool is_control = key.what == keystroke::kind::control;
    candidates_.clear();
    if (key.what == keystroke::kind::oversized_paste) {
        screen_.log().complain("that paste is over 1 MiB: save it in a file, and name the file");
    } else if (is_control && key.bytes == ctrl_l) {
        screen_.stream().write("\x1b[H\x1b[2J");
        screen_.forget();
        repeat_question();
    } else if (menu_ && !answer_) {
        choose_with(key);
    } else if (is_control && (key.bytes == ctrl_c || key.bytes == escape_key)) {
        interrupt(key.bytes == ctrl_c);
    } else if (const auto shortcut = handle_.shortcuts.find(key.bytes);
               is_control && shortcut != handle_.shortcuts.end()) {
        shortcut->second();
    } else if (stage_ == stage::asking && !answer_ && key.what != keystroke::kind::paste) {
        answer_with(key);
    } else if (!is_control) {
        insert(key.bytes);
    } else {
        edit_with(key);
    }
}

void input_area::choose_with(const keystroke& key) {
    menu& options = menu_.value();
    options.press(key);
    if (key.what != keystroke::kind::control) return;
    if (key.bytes == ctrl_c || key.bytes == ctrl_d || key.bytes == escape_key) answer_ = "";
    if (is_enter(key.bytes) && options.chosen()) answer_ = "chosen";
    if (answer_) changed_.notify_all();
}

void input_area::answer_with(const keystroke& key) {
    constexpr std::size_t longest_answer = 4096;
    if (key.what == keystroke::kind::text) {
        if (typed_answer_.size() > longest_answer) keep_typed_answer();
        typed_answer_ += key.bytes;
    } else if (key.bytes == "\x7f" || key.bytes == "\b") {
        typed_answer_.resize(typed_answer_.size() - last_character(typed_answer_));
    } else if (key.bytes == "\x15") {
        typed_answer_.clear();
    } else if (key.bytes == ctrl_d) {
        if (!question_.is_expected) handle_.on_end_of_input();
        answer_ = "";
    } else if (is_enter(key.bytes)) {
        submit_answer();
    }
    if (answer_) changed_.notify_all();
}

std::optional<std::string> input_area::answer_in(std::string_view typed) const {
    const std::string word = typed_id(typed);
    for (const auto& answer : question_.answers) {
        if (word == answer || word == answer.substr(0, 1)) return answer;
    }
    return std::nullopt;
}

void input_area::submit_answer() {
    if (is_slash_command(typed_answer_)) return handle_.on_line(std::exchange(typed_answer_, {}));
    const std::string typed(trimmed(typed_answer_));
    answer_ = answer_in(typed);
    if (!answer_ && answer_in(typed.substr(0, typed.find_first_of(" ,:"))) == "no" && question_.introduce)
        answer_ = typed;
    has_answered_ = has_answered_ || answer_;
    if (answer_) return typed_answer_.clear();
    keep_typed_answer();
    const char* kept = typed.empty() ? "" : "; what you typed is kept for your next message";
    screen_.log().warn(fmt::format("answer {}{}", question_.hint, kept));
}

void input_area::keep_typed_answer() {
    const auto typed = std::exchange(typed_answer_, {});
    if (trimmed(typed).empty() || answer_in(typed)) return;
    const auto before = editor_.before_cursor();
    const bool is_apart = before.empty() || before.ends_with(' ') || before.ends_with('\n') || typed.starts_with(' ');
    insert(is_apart ? typed : ' ' + typed);
}

void input_area::edit_with(const keystroke& key) {
    if (is_enter(key.bytes)) {
        submit_line();
    } else if (starts_a_line(key.bytes)) {
        insert("\n");
    } else if (key.bytes == "\t") {
        complete();
    } else if (key.bytes == ctrl_d && editor_.empty()) {
        asked_at_ = steady_clock::now();
        handle_.on_end_of_input();
    } else {
        editor_.press(key.bytes);
    }
}

void input_area::submit_line() {
    if (editor_.before_cursor().ends_with(" \\")) return editor_.replace_last(2, "\n");
    const std::string line = editor_.take();
    const bool is_near_question = stage_ != stage::none || steady_clock::now() < asked_at_ + late_answer ||
                                  (has_answered_ && trimmed(line).size() == 1);
    const std::string draft = line.starts_with(draft_) ? std::exchange(draft_, {}) : "";
    const std::string late = line.substr(draft.size());
    if (!is_near_question || !answer_in(late)) return handle_.on_line(line);
    editor_.insert(draft_ = draft);
    screen_.log().warn(fmt::format("no question was open, so \"{}\" was dropped", trimmed(late)));
}

void input_area::complete() {
    constexpr std::size_t most_listed = 100;
    const std::string before = editor_.before_cursor();
    const std::string_view word = last_word(before);
    auto found = handle_.completions(before);
    if (found.empty()) return insert(word.empty() ? "\t" : "");
    std::string_view common = found.front();
    for (const std::string& one : found) common = {common.begin(), std::ranges::mismatch(common, one).in1};
    const std::string completed =
        std::string(text::whole_characters(common)) + (found.size() == 1 && !common.ends_with('/') ? " " : "");
    if (completed.size() >= word.size()) editor_.replace_last(word.size(), completed);
    found.resize(std::min(found.size(), most_listed));
    if (found.size() > 1) candidates_ = fmt::to_string(fmt::join(found, "  "));
}

void input_area::interrupt(bool clears) {
    if (clears && !(stage_ == stage::asking ? std::exchange(typed_answer_, {}) : editor_.take()).empty()) return;
    if (!handle_.on_interrupt() && clears) screen_.log().note("Ctrl-D or /quit leaves");
}

void input_area::insert(std::string_view text) {
    if (!editor_.insert(text)) screen_.log().complain("a message holds at most 1 MiB");
}

}  // namespace whilst::cli

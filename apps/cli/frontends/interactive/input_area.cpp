#include "frontends/interactive/input_area.hpp"

#include "frontends/interactive/slash_commands.hpp"
#include "terminal/input.hpp"

#include <whilst/text.hpp>

#include <fmt/format.h>

namespace whilst::cli {
namespace {

constexpr std::chrono::milliseconds typing_pause{600};
constexpr std::chrono::milliseconds time_to_notice{350};
constexpr std::string_view ctrl_b = "\x02";
constexpr std::string_view ctrl_c = "\x03";
constexpr std::string_view ctrl_d = "\x04";
constexpr std::string_view ctrl_l = "\x0c";
constexpr std::string_view alt_enter = "\x1b\r";

bool is_enter(std::string_view key) {
    return key == "\r" || key == "\n";
}

// Such as "y, n or a".
std::string initials_of(const std::vector<std::string>& answers) {
    std::string list;
    for (const auto& answer : answers) {
        if (!list.empty()) list += &answer == &answers.back() ? " or " : ", ";
        list += answer.front();
    }
    return list;
}

}  // namespace

input_area::input_area(const asio::any_io_executor& executor, live_screen& screen, handlers handle)
    : screen_(screen), handle_(std::move(handle)), changed_(executor) {}

void input_area::feed(std::string_view bytes) {
    last_key_ = std::chrono::steady_clock::now();
    for (const auto& key : decoder_.feed(bytes, last_key_)) accept(key);
    refresh();
}

void input_area::refresh() {
    if (!is_asking()) return screen_.set_input(tone::plain, "> " + editor_.before_cursor(), editor_.after_cursor());
    const auto rest = stage_ == stage::listening ? fmt::format("{} {}", question_.hint, typed_answer_) : "";
    screen_.set_input(tone::urgent, fmt::format("{} {}", question_.text, rest), "");
}

void input_area::repeat_question() {
    if (!is_asking()) return;
    stage_ = stage::coming;
    changed_.notify_all();
    refresh();
}

awaitable<std::string> input_area::ask(question asked) {
    while (stage_ != stage::none) co_await changed_.wait();
    co_await throw_if_cancelled();
    stage_ = stage::coming;
    question_ = std::move(asked);
    answer_.reset();
    std::function<void()> close = [this] {
        keep_typed_answer();
        stage_ = stage::none;
        changed_.notify_all();
        refresh();
    };
    co_await finally(until_answered(), std::move(close));
    auto answer = answer_.value_or("");
    screen_.log().entry(tone::urgent, question_.text, answer);
    co_return answer;
}

awaitable<void> input_area::until_answered() {
    while (!answer_) co_await hold();
}

// Shows the question until it is answered or must be repeated.
awaitable<void> input_area::hold() {
    const auto time = real_clock();
    while (std::chrono::steady_clock::now() < last_key_ + typing_pause) co_await time->sleep(typing_pause / 4);
    // With nothing waiting to be written, no part of the introduction can be dropped.
    co_await screen_.log().drain();
    if (question_.introduce) question_.introduce();
    keep_typed_answer();
    stage_ = stage::appearing;
    refresh();
    co_await screen_.log().drain();
    co_await time->sleep(time_to_notice);
    if (stage_ == stage::appearing) stage_ = stage::listening;
    refresh();
    while (!answer_ && stage_ == stage::listening) co_await changed_.wait();
}

void input_area::accept(const keystroke& key) {
    const bool is_control = key.what == keystroke::kind::control;
    if (key.what == keystroke::kind::oversized_paste) {
        screen_.log().entry(tone::bad, "whilst:", "that paste is over 1 MiB: save it in a file, and name the file");
    } else if (is_control && key.bytes == ctrl_c) {
        interrupt();
    } else if (is_control && key.bytes == ctrl_l) {
        screen_.stream().write("\x1b[H\x1b[2J");
        screen_.forget();
        repeat_question();
    } else if (stage_ == stage::listening && !answer_ && key.what != keystroke::kind::paste) {
        answer_with(key);
    } else if (!is_control) {
        insert(key.bytes);
    } else if (!is_asking() || (is_enter(key.bytes) && is_slash_command(editor_.text()))) {
        edit_with(key);
    }
}

void input_area::answer_with(const keystroke& key) {
    constexpr std::size_t longest_answer = 4096;
    if (key.what == keystroke::kind::text) {
        if (typed_answer_.size() > longest_answer) keep_typed_answer();
        typed_answer_ += key.bytes;
    } else if (key.bytes == "\x7f" || key.bytes == "\b") {
        if (!typed_answer_.empty()) typed_answer_.resize(text::head(typed_answer_, typed_answer_.size() - 1).size());
    } else if (key.bytes == "\x15") {
        typed_answer_.clear();
    } else if (key.bytes == ctrl_d) {
        answer_ = "";
    } else if (is_enter(key.bytes)) {
        submit_answer();
    }
    if (answer_) changed_.notify_all();
}

void input_area::submit_answer() {
    if (is_slash_command(typed_answer_)) return handle_.on_line(std::exchange(typed_answer_, {}));
    const auto typed = typed_id(typed_answer_);
    for (const auto& answer : question_.answers) {
        if (typed == answer || typed == answer.substr(0, 1)) answer_ = answer;
    }
    if (answer_) return typed_answer_.clear();
    keep_typed_answer();
    const char* kept = typed.empty() ? "" : "; what you typed is kept for your next message";
    screen_.log().entry(tone::urgent, "whilst:", fmt::format("answer {}{}", initials_of(question_.answers), kept));
}

void input_area::keep_typed_answer() {
    const auto typed = std::exchange(typed_answer_, {});
    if (trimmed(typed).empty()) return;
    const auto before = editor_.before_cursor();
    const bool is_apart = before.empty() || before.ends_with(' ') || before.ends_with('\n') || typed.starts_with(' ');
    insert(is_apart ? typed : ' ' + typed);
}

void input_area::edit_with(const keystroke& key) {
    if (is_enter(key.bytes)) {
        handle_.on_line(editor_.take());
    } else if (key.bytes == alt_enter) {
        insert("\n");
    } else if (key.bytes == "\t") {
        insert(key.bytes);
    } else if (key.bytes == ctrl_b) {
        handle_.on_background();
    } else if (key.bytes == ctrl_d && editor_.empty()) {
        handle_.on_end_of_input();
    } else {
        editor_.press(key.bytes);
    }
}

void input_area::interrupt() {
    if (handle_.on_interrupt()) return;
    if (editor_.take().empty()) screen_.log().entry(tone::quiet, "whilst:", "Ctrl-D or /quit leaves");
}

void input_area::insert(std::string_view text) {
    if (!editor_.insert(text)) screen_.log().entry(tone::bad, "whilst:", "a message holds at most 1 MiB");
}

}  // namespace whilst::cli

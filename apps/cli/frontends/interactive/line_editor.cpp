#include "frontends/interactive/line_editor.hpp"

#include "frontends/interactive/keys.hpp"

#include <boost/locale/encoding_utf.hpp>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <system_error>

#include <fcntl.h>
#include <histedit.h>

namespace whilst::cli {
namespace {

using boost::locale::conv::utf_to_utf;

struct key_binding {
    const char* command;
    std::array<std::string_view, 5> keys;
};

// None of these commands reads a further key.
constexpr std::array key_bindings{
    key_binding{"ed-ignore", {}},
    key_binding{"ed-prev-char", {"\x1b[D", "\x1bOD"}},
    key_binding{"ed-next-char", {"\x1b[C", "\x1bOC", "\x06"}},
    key_binding{"ed-prev-word", {"\x1b[1;5D", "\x1b[1;3D", "\033b"}},
    key_binding{"em-next-word", {"\x1b[1;5C", "\x1b[1;3C", "\033f"}},
    key_binding{"ed-move-to-beg", {"\x1b[H", "\x1bOH", "\x1b[1~", "\x1b[7~", "\x01"}},
    key_binding{"ed-move-to-end", {"\x1b[F", "\x1bOF", "\x1b[4~", "\x1b[8~", "\x05"}},
    key_binding{"em-delete-prev-char", {"\x7f", "\b"}},
    key_binding{"ed-delete-next-char", {"\x1b[3~", "\x04"}},
    key_binding{"ed-delete-prev-word", {"\x17", "\x1b\x7f"}},
    key_binding{"em-delete-next-word", {"\033d"}},
    key_binding{"ed-kill-line", {"\x0b"}},
    key_binding{"vi-kill-line-prev", {"\x15"}},
    key_binding{"em-yank", {"\x19"}},
    key_binding{"ed-transpose-chars", {"\x14"}},
    key_binding{"ed-prev-history", {"\x1b[A", "\x1bOA", "\x10"}},
    key_binding{"ed-next-history", {"\x1b[B", "\x1bOB", "\x0e"}},
    key_binding{"ed-search-prev-history", {"\x12"}},
};

constexpr std::ptrdiff_t visible_characters = 4096;
constexpr int remembered_lines = 1000;
// libedit sets aside no more than this of the line whilst the history is shown.
constexpr std::size_t longest_line_set_aside = 1000;

char letter_of(std::size_t binding) {
    return static_cast<char>('A' + binding);
}

}  // namespace

line_editor::line_editor()
    : private_terminal_(::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC)),
      nowhere_(std::fopen("/dev/null", "r+e"), std::fclose),
      history_(::history_winit(), ::history_wend),
      editor_(nullptr, ::el_end) {
    // libedit edits only if its descriptors are a terminal's.
    if (const int terminal = private_terminal_.get(); terminal >= 0 && nowhere_ && history_) {
        auto* stream = nowhere_.get();
        editor_.reset(::el_init_fd("whilst", stream, stream, stream, terminal, terminal, terminal));
    }
    if (!editor_) throw std::system_error(errno, std::generic_category(), "cannot start the line editor");

    HistEventW event{};
    ::history_w(history_.get(), &event, H_SETSIZE, remembered_lines);
    ::history_w(history_.get(), &event, H_SETUNIQUE, 1);
    ::el_wset(editor_.get(), EL_HIST, ::history_w, history_.get());
    ::el_wset(editor_.get(), EL_EDITOR, L"emacs");
    ::el_wset(editor_.get(), EL_CLIENTDATA, this);
    ::el_wset(editor_.get(), EL_GETCFN, give_command);
    for (std::size_t i = 0; i < key_bindings.size(); ++i) {
        const std::string letter(1, letter_of(i));
        ::el_set(editor_.get(), EL_BIND, letter.c_str(), key_bindings[i].command, nullptr);
    }
    ::el_wset(editor_.get(), EL_UNBUFFERED, 1);
}

line_editor::~line_editor() = default;

bool line_editor::insert(std::string_view text) {
    const auto wide = utf_to_utf<wchar_t>(std::string(text));
    if (wide.empty()) return true;
    if (length() + wide.size() > message_limit || ::el_winsertstr(editor_.get(), wide.c_str()) != 0) return false;
    browsing_ = false;
    // A search takes a new pattern only after some other command.
    perform(0);
    return true;
}

void line_editor::press(std::string_view key) {
    const auto* bound = std::ranges::find_if(
        key_bindings, [key](const key_binding& binding) { return std::ranges::count(binding.keys, key) > 0; });
    if (bound == key_bindings.end()) return;
    const std::string_view command = bound->command;
    if (command == "em-yank" && length() > message_limit) return;
    if (command == "ed-prev-history" && change_line(true)) return;
    if (command == "ed-next-history" && change_line(false)) return;
    if (command.ends_with("history")) {
        if (!browsing_ && length() > longest_line_set_aside) return;
        browsing_ = true;
    }
    perform(static_cast<std::size_t>(bound - key_bindings.begin()));
}

bool line_editor::change_line(bool upwards) {
    const auto* line = ::el_wline(editor_.get());
    const std::wstring_view all(line->buffer, length());
    const auto start_of = [all](std::size_t place) { return all.substr(0, place).rfind(L'\n') + 1; };
    const auto end_of = [all](std::size_t place) { return std::min(all.find(L'\n', place), all.size()); };
    const auto cursor = std::min(static_cast<std::size_t>(line->cursor - line->buffer), all.size());
    if (upwards ? start_of(cursor) == 0 : end_of(cursor) == all.size()) return false;
    const auto start = upwards ? start_of(start_of(cursor) - 1) : end_of(cursor) + 1;
    const auto target = std::min(start + (cursor - start_of(cursor)), end_of(start));
    ::el_cursor(editor_.get(), static_cast<int>(target) - static_cast<int>(cursor));
    return true;
}

std::string line_editor::text() const {
    const auto* line = ::el_wline(editor_.get());
    return utf_to_utf<char>(line->buffer, line->lastchar);
}

std::string line_editor::take() {
    auto taken = text();
    // Entering this mode is what starts a line.
    ::el_wset(editor_.get(), EL_UNBUFFERED, 0);
    ::el_wset(editor_.get(), EL_UNBUFFERED, 1);
    browsing_ = false;
    return taken;
}

void line_editor::remember(std::string_view line) {
    HistEventW event{};
    ::history_w(history_.get(), &event, H_ENTER, utf_to_utf<wchar_t>(std::string(line)).c_str());
}

std::string line_editor::before_cursor() const {
    const auto* line = ::el_wline(editor_.get());
    return utf_to_utf<char>(line->cursor - std::min(line->cursor - line->buffer, visible_characters), line->cursor);
}

std::string line_editor::after_cursor() const {
    const auto* line = ::el_wline(editor_.get());
    const auto count = std::clamp<std::ptrdiff_t>(line->lastchar - line->cursor, 0, visible_characters);
    return utf_to_utf<char>(line->cursor, line->cursor + count);
}

int line_editor::give_command(editline* editor, wchar_t* command) {
    void* self = nullptr;
    ::el_wget(editor, EL_CLIENTDATA, &self);
    *command = std::exchange(static_cast<line_editor*>(self)->command_, 0);
    return *command == 0 ? 0 : 1;
}

void line_editor::perform(std::size_t binding) {
    command_ = static_cast<unsigned char>(letter_of(binding));
    int count = 0;
    ::el_wgets(editor_.get(), &count);
}

std::size_t line_editor::length() const {
    const auto* line = ::el_wline(editor_.get());
    return static_cast<std::size_t>(line->lastchar - line->buffer);
}

}  // namespace whilst::cli

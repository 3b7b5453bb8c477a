#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <vterm.h>

namespace whilst::test {

/// What a terminal would show of some bytes.
class emulator {
public:
    emulator(int rows, int columns)
        : terminal_(vterm_new(rows, columns), vterm_free), screen_(vterm_obtain_screen(terminal_.get())) {
        callbacks_.sb_pushline = [](int count, const VTermScreenCell* cells, void* self) {
            std::string row;
            for (int i = 0; i < count; ++i)
                row += cells[i].chars[0] == 0    ? ' '
                       : cells[i].chars[0] < 128 ? static_cast<char>(cells[i].chars[0])
                                                 : '?';
            static_cast<emulator*>(self)->scrollback_ += row.substr(0, row.find_last_not_of(' ') + 1) + '\n';
            return 1;
        };
        vterm_set_utf8(terminal_.get(), 1);
        vterm_screen_set_callbacks(screen_, &callbacks_, this);
        vterm_screen_reset(screen_, 1);
    }
    emulator(const emulator&) = delete;
    emulator& operator=(const emulator&) = delete;
    ~emulator() = default;

    /// Takes the part of `all` that it has not seen. Gives the scrollback, in ASCII, and then the screen.
    std::string text_after(std::string_view all) {
        seen_ += vterm_input_write(terminal_.get(), all.data() + seen_, all.size() - seen_);
        int rows = 0;
        int columns = 0;
        vterm_get_size(terminal_.get(), &rows, &columns);
        std::string text = scrollback_;
        for (int i = 0; i < rows; ++i) {
            std::string row(4096, '\0');
            row.resize(vterm_screen_get_text(screen_, row.data(), row.size(), {i, i + 1, 0, columns}));
            text += row.substr(0, row.find_last_not_of(' ') + 1) + '\n';
        }
        return text;
    }

    int cursor_column() const {
        VTermPos cursor{};
        vterm_state_get_cursorpos(vterm_obtain_state(terminal_.get()), &cursor);
        return cursor.col;
    }

    void resize(int rows, int columns) { vterm_set_size(terminal_.get(), rows, columns); }

private:
    std::unique_ptr<VTerm, void (*)(VTerm*)> terminal_;
    VTermScreen* screen_;
    VTermScreenCallbacks callbacks_{};
    std::string scrollback_;
    std::size_t seen_ = 0;
};

}  // namespace whilst::test

#pragma once

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

namespace whilst::cli {

/// The most that one message may hold, typed or pasted.
inline constexpr std::size_t message_limit = std::size_t{1} << 20U;

struct keystroke {
    enum class kind {
        text,     ///< Whole characters that were typed.
        control,  ///< One control character or escape sequence.
        paste,    ///< With `\n` for each line break.
        oversized_paste,
    };
    kind what = kind::text;
    std::string bytes;
};

/// Splits a terminal's bytes into whole keys, however they were cut on the way.
class key_decoder {
public:
    std::vector<keystroke> feed(std::string_view bytes, std::chrono::steady_clock::time_point now);
    bool holds_escape() const { return held_ == "\x1b" && !pasting_; }
    /// Takes a held escape for the Esc key. False if there is none.
    bool drop_escape();

private:
    /// These give how many bytes they used: 0 if more must arrive first.
    std::size_t take_key(std::string_view bytes, std::vector<keystroke>& keys);
    std::size_t take_paste(std::string_view bytes, std::vector<keystroke>& keys);

    std::string held_;
    std::string paste_;
    bool pasting_ = false;
    std::chrono::steady_clock::time_point last_fed_;
};

}  // namespace whilst::cli

#include "apps/cli/frontends/interactive/keys.hpp"

#include "store/base/strings.hpp"

#include <whilst/text.hpp>

#include <boost/algorithm/string/replace.hpp>

#include <algorithm>
#include <utility>

namespace whilst::cli {
namespace {

constexpr std::string_view paste_start = "\x1b[200~";
constexpr std::string_view paste_end = "\x1b[201~";

// 0 if the sequence is not complete.
std::size_t escape_length(std::string_view bytes) {
    constexpr std::size_t longest = 64;
    if (bytes.size() < 2) return 0;
    if (bytes[1] == '\r' || bytes[1] == '\x7f') return 2;
    if (text::is_control_byte(bytes[1]) || static_cast<unsigned char>(bytes[1]) > '~') return 1;
    if (bytes[1] != '[' && bytes[1] != 'O') return 2;
    for (std::size_t at = 2; at < bytes.size(); ++at) {
        if (bytes[at] >= '@' && bytes[at] <= '~') return at + 1;
        if (bytes[at] < ' ' || bytes[at] > '~' || at == longest) return at;
    }
    return 0;
}

}  // namespace

std::vector<keystroke> key_decoder::feed(std::string_view bytes, std::chrono::steady_clock::time_point now) {
    const bool has_paused = now - std::exchange(last_fed_, now) > std::chrono::milliseconds(100);
    // Ctrl-C is the way out of a paste whose end was lost.
    if (has_paused && pasting_ && bytes == "\x03") held_ += paste_end;
    held_ += bytes;
    std::vector<keystroke> keys;
    std::string_view rest = held_;
    while (!rest.empty()) {
        const auto used = pasting_ ? take_paste(rest, keys) : take_key(rest, keys);
        if (used == 0) break;
        rest.remove_prefix(used);
    }
    held_.erase(0, held_.size() - rest.size());
    return keys;
}

bool key_decoder::drop_escape() {
    if (!holds_escape()) return false;
    held_.clear();
    return true;
}

std::size_t key_decoder::take_key(std::string_view bytes, std::vector<keystroke>& keys) {
    if (!text::is_control_byte(bytes.front())) {
        const auto end = std::ranges::find_if(bytes, text::is_control_byte);
        const auto run = end == bytes.end() ? text::whole_characters(bytes) : std::string_view(bytes.begin(), end);
        if (!run.empty()) keys.push_back({keystroke::kind::text, text::valid_utf8(run)});
        return run.size();
    }
    const auto key = bytes.substr(0, bytes.front() == '\x1b' ? escape_length(bytes) : 1);
    pasting_ = key == paste_start;
    if (!pasting_ && !key.empty()) keys.push_back({keystroke::kind::control, std::string(key)});
    return key.size();
}

std::size_t key_decoder::take_paste(std::string_view bytes, std::vector<keystroke>& keys) {
    const auto end = bytes.find(paste_end);
    const bool ended = end != std::string_view::npos;
    const auto body = bytes.substr(0, ended ? end : bytes.size() - std::min(bytes.size(), paste_end.size() - 1));
    if (paste_.size() <= message_limit) paste_ += body;
    if (!ended) return body.size();

    pasting_ = false;
    auto pasted = std::exchange(paste_, {});
    if (pasted.size() > message_limit) {
        keys.push_back({keystroke::kind::oversized_paste, {}});
    } else {
        boost::algorithm::replace_all(pasted, "\r\n", "\n");
        std::ranges::replace(pasted, '\r', '\n');
        std::erase(pasted, '\0');
        keys.push_back({keystroke::kind::paste, text::valid_utf8(pasted)});
    }
    return end + paste_end.size();
}

}  // namespace whilst::cli

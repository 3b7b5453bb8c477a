#include "runtime/workspace/calls/arriving_reply.hpp"

#include "store/base/cut_characters.hpp"
#include "store/base/stream_masker.hpp"

#include <whilst/text.hpp>

#include <algorithm>

namespace whilst {
namespace {

// A server's final list may spell the arguments anew, and an id that is made up differs each time.
bool is_same_call(const tool_call& one, const tool_call& other) {
    if (one.name != other.name) return false;
    if (one.arguments == other.arguments) return true;
    boost::system::error_code flaw;
    const json::value arguments = parse_mended(one.arguments, flaw);
    return !flaw && arguments == parse_mended(other.arguments, flaw);
}

}  // namespace

void arriving_reply::discard() {
    calls_.clear();
    waiting_.clear();
    text_.clear();
    unshown_.clear();
    watcher_.on_text_discarded();
}

void arriving_reply::reset() {
    calls_.clear();
    waiting_.clear();
    text_.clear();
    unshown_.clear();
    has_logged_ = is_cut_ = is_abandoned_ = is_over_ = false;
}

void arriving_reply::add_text(std::string_view piece) {
    if (is_cut_) return;
    text_ += piece;
    if (has_calls()) return;
    std::string masked = text::mask(std::move(unshown_.append(piece)), secrets_);
    const std::size_t safe = masked.size() - store::longest_secret_start(masked, secrets_);
    unshown_ = masked.substr(safe);
    masked.resize(safe);
    show(std::move(masked));
}

void arriving_reply::show(std::string text) {
    if (!text.empty()) watcher_.on_text(text::mask(std::move(text), secrets_));
}

void arriving_reply::add_call(tool_call call, provider_state state) {
    if (is_cut_) return;
    show(std::exchange(unshown_, {}));
    calls_.push_back(call);
    message& part = waiting_.emplace_back(
        message{.role = role::assistant, .text = std::exchange(text_, {}), .state = std::move(state)});
    part.calls.push_back(std::move(call));
    changed_.notify_all();
}

bool arriving_reply::is_start_of(const message& whole) const {
    if (!has_calls()) return true;
    return !is_cut_ && std::ranges::mismatch(calls_, whole.calls, is_same_call).in1 == calls_.end();
}

void arriving_reply::complete() {
    if (!has_calls()) return show(std::exchange(unshown_, {}));
    std::string held;
    for (std::size_t i = has_logged_ ? 0 : 1; i < waiting_.size(); ++i) held += waiting_[i].text;
    held += text_;
    waiting_.clear();
    show(std::move(held));
}

void arriving_reply::cut() {
    is_cut_ = true;
    waiting_.resize(std::min<std::size_t>(waiting_.size(), has_logged_ ? 0 : 1));
}

void arriving_reply::abandon() {
    is_cut_ = is_abandoned_ = true;
    waiting_.clear();
    end();
}

void arriving_reply::end() {
    is_over_ = true;
    changed_.notify_all();
}

void arriving_reply::log(std::size_t count) {
    const auto last = waiting_.begin() + static_cast<std::ptrdiff_t>(count);
    const std::vector<message> parts(std::make_move_iterator(waiting_.begin()), std::make_move_iterator(last));
    waiting_.erase(waiting_.begin(), last);
    history_.extend_reply(parts);
    for (const message& part : parts) {
        // The first part's text was shown as it came.
        if (std::exchange(has_logged_, true)) show(part.text);
    }
}

}  // namespace whilst

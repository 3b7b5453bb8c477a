#include "runtime/net/sse_parser.hpp"

#include "store/base/strings.hpp"

#include <utility>

namespace whilst {

std::optional<sse_event> sse_parser::next(std::string_view& bytes) {
    forget_delivered();
    while (!bytes.empty()) {
        if (std::exchange(after_cr_, false) && bytes.front() == '\n') {
            bytes.remove_prefix(1);
            continue;
        }
        auto line = bytes.substr(0, bytes.find('\n'));
        line = line.substr(0, line.find('\r'));
        if (line.size() == bytes.size()) {
            line_ += std::exchange(bytes, {});
            break;
        }
        after_cr_ = bytes[line.size()] == '\r';
        bytes.remove_prefix(line.size() + 1);
        if (!line_.empty()) line = line_.append(line);
        const auto event = take_line(line);
        line_.clear();
        if (event) return event;
    }
    return std::nullopt;
}

std::optional<sse_event> sse_parser::finish() {
    forget_delivered();
    const auto event = take_line(std::exchange(line_, {}));
    return event ? event : end_event();
}

std::optional<sse_event> sse_parser::take_line(std::string_view line) {
    if (std::exchange(at_start_, false)) line = text::without_utf8_mark(line);
    if (line.empty()) return end_event();

    std::string_view value = line;
    const auto name = text::take_field(value, ':');
    if (value.starts_with(' ')) value.remove_prefix(1);
    // Older llama.cpp servers put a failure in a field of their own, `error`.
    if (name == "data" || name == "error") {
        if (name == "error") name_ = name;
        data_.append(value).push_back('\n');
    } else if (name == "event") {
        name_ = value;
    } else if (name == "id") {
        id_ = value;
    } else if (name == "retry") {
        if (const auto delay = text::parse_number<unsigned>(text::strip(value))) retry_ms = delay;
    } else if (!name.empty()) {
        stray_.append(line).push_back('\n');
    }
    return std::nullopt;
}

std::optional<sse_event> sse_parser::end_event() {
    if (!id_.empty()) last_id = std::exchange(id_, {});
    if (data_.empty()) {
        name_.clear();
        return std::nullopt;
    }
    delivered_ = true;
    return sse_event{.name = name_, .data = std::string_view(data_).substr(0, data_.size() - 1)};
}

void sse_parser::restart() {
    sse_parser fresh;
    fresh.last_id = last_id;
    fresh.retry_ms = retry_ms;
    *this = std::move(fresh);
}

void sse_parser::forget_delivered() {
    if (!std::exchange(delivered_, false)) return;
    name_.clear();
    data_.clear();
    stray_.clear();
}

}  // namespace whilst

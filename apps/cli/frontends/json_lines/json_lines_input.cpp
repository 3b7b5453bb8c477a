#include "apps/cli/frontends/json_lines/json_lines.hpp"
#include "apps/cli/terminal/exit_status.hpp"
#include "apps/cli/terminal/input.hpp"
#include "store/base/cut_characters.hpp"
#include "store/base/strings.hpp"

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include <unistd.h>

namespace whilst::cli {
namespace {

constexpr std::size_t longest_line_mib = 8;

[[noreturn]] void refuse_line(const std::string& cause) {
    throw error(errc::invalid_arguments, cause);
}

std::string short_quote(const json::value& value) {
    constexpr std::size_t longest = 200;
    const auto written = json::serialize(value);
    // Cutting it could leave half a key, which would not be masked.
    return written.size() <= longest ? written : fmt::format("of {} bytes", written.size());
}

urgency urgency_named(const json::value* name) {
    if (name == nullptr || name->is_null() || *name == "immediate") return urgency::immediate;
    if (*name == "deferred") return urgency::deferred;
    if (*name == "interrupt") return urgency::interrupt;
    refuse_line(fmt::format("unknown urgency {}: it is immediate, deferred or interrupt", short_quote(*name)));
}

commands::send user_line_from(const json::object& fields) {
    const auto* type = fields.if_contains("type");
    if (type == nullptr) refuse_line(R"(there is no type: add "type":"user")");
    if (*type != "user") refuse_line(fmt::format(R"(unknown type {}: the only one is "user")", short_quote(*type)));
    for (const auto& field : fields) {
        if (field.key() == "type" || field.key() == "text" || field.key() == "urgency") continue;
        refuse_line(fmt::format("unknown field {}: a line has type, text and urgency", short_quote(field.key())));
    }
    const auto* said = fields.if_contains("text");
    if (said == nullptr || !said->is_string() || trimmed(said->get_string()).empty()) {
        refuse_line("text must be a string that is not blank");
    }
    return {std::string(said->get_string()), urgency_named(fields.if_contains("urgency"))};
}

/// Nothing for a blank line. Throws `whilst::error` with the cause for a bad one.
std::optional<commands::send> parse_user_line(const text::line_splitter::line& given) {
    std::string_view line = given.text;
    if (given.is_oversized) refuse_line(fmt::format("the line is over {} MiB", longest_line_mib));
    if (line.find('\0') != std::string_view::npos) refuse_line("the line is UTF-16 or binary: send UTF-8");
    // The mark may start any line, since files get joined.
    line = trimmed(text::without_utf8_mark(line));
    if (line.empty()) return std::nullopt;

    boost::system::error_code malformed;
    const auto parsed = parse_mended(line, malformed);
    if (malformed) refuse_line("not JSON: " + malformed.message());
    if (!parsed.is_object()) refuse_line("not a JSON object");
    return user_line_from(parsed.get_object());
}

bool try_to_submit(session& current, const session_command& command) {
    try {
        current.submit(command);
        return true;
    } catch (const error& failure) {
        if (failure.code() != errc::inbox_full) throw;
        return false;
    }
}

}  // namespace

awaitable<void> json_lines_input::feed(session& current) {
    text::line_splitter splitter(longest_line_mib << 20U);
    for (bool is_open = true; is_open;) {
        const std::string piece = co_await next_piece();
        is_open = !piece.empty();
        const auto lines = splitter.feed(is_open ? piece : "\n");
        for (const auto& line : lines) co_await take_line(current, line);
        if (is_open) line_number_ = splitter.open_number();
    }
    if (!has_task_) throw usage_error("there is no prompt: stdin ended without a message");
    current.submit(commands::finish{});
}

awaitable<std::string> json_lines_input::next_piece() {
    for (;;) {
        co_await until_ready(STDIN_FILENO, ready_to::read);
        auto permit = keyboard_.request();
        co_await permit.wait();
        try {
            if (auto piece = read_if_ready(STDIN_FILENO, "stdin")) co_return std::move(*piece);
        } catch (const error& failure) {
            report(failure.what());
            co_return "";
        }
    }
}

awaitable<void> json_lines_input::take_line(session& current, const text::line_splitter::line& line) {
    line_number_ = line.number;
    std::optional<commands::send> said;
    if (const auto failure = try_to([&] { said = parse_user_line(line); })) report(failure->what());
    if (said) {
        has_task_ = true;
        session_command message = std::move(*said);
        // Waiting lets the agent run, so it would be asked about lines that came together a few at a time.
        if (!try_to_submit(current, message)) co_await current.async_submit(std::move(message));
    } else if (lines_ != nullptr) {
        co_await lines_->room();
    }
}

void json_lines_input::report(std::string_view cause) {
    if (lines_ != nullptr) lines_->write({{"type", "input_error"}, {"line", line_number_}, {"message", cause}});
    screen_.complain(text::mask(fmt::format("input line {}: {}", line_number_, cause), secrets_));
}

awaitable<approval> json_lines_input::ask_undisturbed(const approver& ask, const approval_request& request) {
    if (::isatty(STDIN_FILENO) == 0) co_return co_await ask(request);
    auto permit = keyboard_.request();
    co_await permit.wait();
    co_return co_await ask(request);
}

}  // namespace whilst::cli

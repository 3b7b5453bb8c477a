#include "apps/cli/frontends/json_lines/json_lines_input.hpp"

#include "apps/cli/terminal/input.hpp"
#include "apps/cli/terminal/readiness.hpp"

#include <whilst/text.hpp>

#include <fmt/format.h>

#include <unistd.h>

namespace whilst::cli {
namespace {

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

json_lines_input::json_lines_input(host& program, std::vector<std::string> secrets, bool has_task)
    : program_(program), secrets_(std::move(secrets)), answered_(program.executor()), has_task_(has_task) {}

awaitable<void> json_lines_input::feed(session& current) {
    try {
        co_await read_lines(current);
    } catch (const error& failure) {
        // The session ends by itself, and may have a stop to store first.
        if (failure.code() == errc::agent_closed) co_return;
        report(failure.what());
    }
    if (!has_task_) throw usage_error("there is no prompt: stdin ended without a message");
    current.submit(commands::finish{});
}

awaitable<void> json_lines_input::read_lines(session& current) {
    std::string line;
    // A line that is too long is refused as soon as that is known, and the rest of it is skipped.
    bool skipping = false;
    for (;;) {
        const std::string piece = co_await next_piece();
        if (piece.empty()) break;
        for (std::string_view rest = piece; !rest.empty();) {
            const std::size_t size = std::min(rest.find('\n'), rest.size());
            const bool is_whole = size < rest.size();
            if (!skipping) line += rest.substr(0, size);
            rest.remove_prefix(is_whole ? size + 1 : size);
            if (!is_whole && line.size() <= longest_line_mib << 20U) continue;
            co_await take_line(current, std::move(line));
            line = {};
            skipping = !is_whole;
            if (is_whole) ++line_number_;
        }
    }
    co_await take_line(current, std::move(line));
}

awaitable<std::string> json_lines_input::next_piece() {
    for (;;) {
        co_await until_ready(STDIN_FILENO, ready_to::read);
        while (asking_) co_await answered_.wait();
        if (auto piece = read_if_ready(STDIN_FILENO, "stdin")) co_return std::move(*piece);
    }
}

awaitable<void> json_lines_input::take_line(session& current, std::string line) {
    std::optional<user_line> said;
    try {
        said = parse_user_line(line);
    } catch (const error& failure) {
        report(failure.what());
    }
    if (said) {
        has_task_ = true;
        session_command message = commands::send{std::move(said->text), said->when};
        // Waiting lets the agent run, so it would be asked about lines that came together a few at a time.
        if (!try_to_submit(current, message)) co_await current.async_submit(std::move(message));
    } else if (program_.lines() != nullptr) {
        co_await program_.lines()->room();
    }
}

void json_lines_input::report(std::string_view cause) {
    if (auto* lines = program_.lines()) {
        lines->write({{"type", "input_error"}, {"line", line_number_}, {"message", cause}});
    }
    program_.screen().entry(tone::bad,
                            "whilst:", text::mask(fmt::format("input line {}: {}", line_number_, cause), secrets_));
}

awaitable<approval> json_lines_input::ask_undisturbed(const approver& ask, const approval_request& request) {
    co_await throw_if_cancelled();
    asking_ = ::isatty(STDIN_FILENO) != 0;
    approval answer;
    std::function<void()> read_on = [this] {
        asking_ = false;
        answered_.notify_all();
    };
    co_await finally(assign(answer, ask(request)), std::move(read_on));
    co_return answer;
}

}  // namespace whilst::cli

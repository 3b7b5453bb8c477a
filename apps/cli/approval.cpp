#include "approval.hpp"

#include "input.hpp"

#include <whilst/store/descriptor.hpp>

#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include <fcntl.h>
#include <termios.h>
#include <unistd.h>

namespace whilst::cli {
namespace {

// The terminal is opened afresh, so that O_NONBLOCK is set on a description that the user's shell does not share.
store::descriptor open_keyboard() {
    constexpr int flags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    if (::isatty(STDERR_FILENO) == 0) return {};
    if (::tcgetsid(STDERR_FILENO) == ::getsid(0)) return store::descriptor(::open("/dev/tty", flags));
    if (::isatty(STDIN_FILENO) != 0) return store::descriptor(::open("/proc/self/fd/0", flags));
    return {};
}

// Empty at the end of input and when cancelled.
awaitable<std::optional<std::string>> read_answer(asio::posix::stream_descriptor& keyboard) {
    constexpr std::size_t longest_kept = 64;
    std::string line;
    for (char key = 0;;) {
        boost::system::error_code failure;
        co_await keyboard.async_read_some(asio::buffer(&key, 1), asio::redirect_error(asio::use_awaitable, failure));
        const auto cancellation = co_await asio::this_coro::cancellation_state;
        if (failure || cancellation.cancelled() != asio::cancellation_type::none) co_return std::nullopt;
        if (key == '\n' || key == '\r') co_return line;
        if (line.size() < longest_kept) line += static_cast<char>(std::tolower(static_cast<unsigned char>(key)));
    }
}

// The count warns of lines that have scrolled out of sight.
std::string question_about(const approval_request& request) {
    const auto lines = 1 + std::ranges::count(trimmed(request.preview), '\n');
    const auto extent = lines > 1 ? fmt::format(" ({} lines above)", lines) : "";
    return fmt::format("Allow {}{}? [y/N]", request.action.tool_name, extent);
}

}  // namespace

awaitable<approval> approve_everything(const approval_request& /*request*/) {
    co_return approval{.granted = true};
}

awaitable<approval> terminal_approver::ask(const approval_request& request) {
    approval decision;
    auto opened = open_keyboard();
    if (!opened) {
        ++unasked_;
        decision.reason = "this needs approval, and there is no terminal to ask on. The user can allow it with --yes.";
        co_return decision;
    }
    const auto executor = co_await asio::this_coro::executor;
    asio::posix::stream_descriptor keyboard(executor, opened.release());

    // With nothing waiting to be written, no part of the preview can be dropped.
    co_await screen_.drain();
    screen_.quote(request.preview);
    co_await screen_.drain();
    ::tcflush(keyboard.native_handle(), TCIFLUSH);
    screen_.open_question(question_about(request));
    const auto line = co_await read_answer(keyboard);
    screen_.close_question(line.has_value());
    // Throws if the question was cancelled.
    co_await yield();

    decision.granted = line && (trimmed(*line) == "y" || trimmed(*line) == "yes");
    if (!decision.granted) decision.reason = "the user said no.";
    co_return decision;
}

}  // namespace whilst::cli

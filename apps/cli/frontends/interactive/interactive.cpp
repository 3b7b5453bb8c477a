#include "apps/cli/commands/commands.hpp"
#include "apps/cli/frontends/interactive/conversation_view.hpp"
#include "apps/cli/frontends/interactive/raw_mode.hpp"
#include "apps/cli/terminal/approval.hpp"
#include "apps/cli/terminal/input.hpp"
#include "store/base/paths.hpp"

#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/redirect_error.hpp>

#include <csignal>

#include <fcntl.h>

namespace whilst::cli {
namespace {

/// Lends a terminal to a session: its keys, its size and its job control.
class terminal_driver {
public:
    terminal_driver(host& program, int terminal, live_screen& screen, conversation_view& view)
        : program_(program),
          keyboard_(program.executor(), ::fcntl(terminal, F_DUPFD_CLOEXEC, 0)),
          signals_(program.executor(), SIGHUP, SIGWINCH, SIGCONT),
          screen_(screen),
          view_(view),
          mode_(terminal) {
        signals_.add(SIGTSTP);
    }

    /// Serves the user until they leave, or the terminal hangs up.
    awaitable<void> serve(std::string first_message) {
        view_.input().refresh();
        screen_.show();
        co_await first_of(view_.run(std::move(first_message)), until_hung_up());
    }

    /// SIGHUP stays caught, so that it cannot cut the closing short.
    void give_back() {
        screen_.hide();
        raw_mode::leave();
        signals_.remove(SIGTSTP);
    }

private:
    awaitable<void> until_hung_up() {
        co_await first_of(read_keys(), follow_signals());
        co_await throw_if_cancelled();
        program_.note_signal(SIGHUP);
    }

    awaitable<void> read_keys() {
        std::array<char, 4096> bytes{};
        // An escape with nothing after it for this long is the Esc key.
        constexpr std::chrono::milliseconds rest_of_sequence{80};
        const auto time = real_clock();
        for (;;) {
            boost::system::error_code failure;
            const auto size = co_await keyboard_.async_read_some(asio::buffer(bytes),
                                                                 asio::redirect_error(asio::use_awaitable, failure));
            // Throws if cancelled, so that no command starts in a session that is ending.
            co_await yield();
            if (failure) co_return;
            view_.input().feed({bytes.data(), size});
            if (!view_.input().is_undecided()) continue;
            const auto first = co_await first_of(until_ready(keyboard_.native_handle(), ready_to::read),
                                                 time->sleep(rest_of_sequence));
            if (first == 1) view_.input().settle();
        }
    }

    awaitable<void> follow_signals() {
        for (;;) {
            const int number = co_await signals_.async_wait(asio::use_awaitable);
            if (number == SIGHUP) co_return;
            if (number == SIGTSTP) suspend();
            if (number != SIGWINCH) mode_.enter();
            if (number != SIGWINCH) view_.input().repeat_question();
            screen_.show();
        }
    }

    void suspend() {
        give_back();
        signals_.remove(SIGCONT);
        std::ignore = std::raise(SIGTSTP);
        signals_.add(SIGCONT);
        signals_.add(SIGTSTP);
    }

    host& program_;
    asio::posix::stream_descriptor keyboard_;
    asio::signal_set signals_;
    live_screen& screen_;
    conversation_view& view_;
    raw_mode mode_;
};

/// Holds one conversation after another, for as long as the user leaves each for the next.
awaitable<int> converse(host& program, int terminal, live_screen& screen, session_owner& owner, invocation asked) {
    for (;;) {
        int status = co_await program.interruptibly(owner.open(asked.conversation, session_options()));
        if (status != exit_status::done) co_return status;
        conversation_view view(screen, owner, asked.detach);
        terminal_driver keys(program, terminal, screen, view);
        status = co_await program.interruptibly(keys.serve(asked.text));
        keys.give_back();
        co_await owner.close(program.signal() == SIGHUP ? close_mode::keep_jobs : view.ending());
        view.catch_up(owner.current());
        owner.report(screen.log(), false);
        co_await program.interruptibly(screen.stream().drain());
        if (status != exit_status::done || program.signal() != 0 || !view.next()) co_return status;
        asked.conversation = *view.next();
        asked.text = view.message_for_next();
    }
}

awaitable<int> hold_conversations(host& program, int terminal, const invocation& asked) {
    live_screen screen(program.executor(), terminal);
    // Whilst rows are drawn, a line from anyone else would break them up.
    const problem_handler warn = [&](std::string_view line) {
        (screen.is_shown() ? screen.log() : program.screen()).paragraph(tone::urgent, "whilst:", line);
    };
    session_owner owner(program, asked, assemble_for_session(program.executor(), asked), warn);
    int status = exit_status::failed;
    co_await finally(finally(assign(status, converse(program, terminal, screen, owner, asked)), owner.leave()),
                     screen.stream().close());
    co_return status;
}

store::descriptor open_interactive_terminal() {
    const bool can_draw = ::isatty(STDOUT_FILENO) != 0 && variable_or("TERM") != "dumb";
    auto terminal = can_draw && ::isatty(STDIN_FILENO) != 0 ? open_terminal(STDIN_FILENO) : store::descriptor();
    if (terminal) return terminal;
    throw usage_error(
        "a conversation needs a terminal on stdin and stdout, with a TERM other than dumb.\n"
        "Without one, use whilst run \"PROMPT\". See whilst --help.");
}

}  // namespace

int run_interactively(const invocation& asked) {
    const auto terminal = open_interactive_terminal();
    offer_setup(asked);
    host program;
    return program.run(hold_conversations(program, terminal.get(), asked));
}

}  // namespace whilst::cli

#include "frontends/interactive/interactive.hpp"

#include "commands/setup.hpp"
#include "config/assembly.hpp"
#include "frontends/interactive/conversation_view.hpp"
#include "frontends/interactive/raw_mode.hpp"
#include "host.hpp"
#include "terminal/approval.hpp"
#include "terminal/shutdown_report.hpp"

#include <whilst/conversations.hpp>
#include <whilst/text.hpp>

#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/redirect_error.hpp>

#include <array>
#include <clocale>
#include <csignal>
#include <cstdlib>
#include <iostream>

#include <fcntl.h>

namespace whilst::cli {
namespace {

/// Lends a terminal to a session: its keys, its size and its job control.
class terminal_driver {
public:
    terminal_driver(const asio::any_io_executor& executor, int terminal, live_screen& screen,
                    conversation_view& current)
        : keyboard_(executor, ::fcntl(terminal, F_DUPFD_CLOEXEC, 0)),
          signals_(executor, SIGHUP, SIGWINCH, SIGCONT),
          screen_(screen),
          view_(current),
          mode_(terminal) {
        signals_.add(SIGTSTP);
    }

    awaitable<int> serve() {
        view_.log().entry(tone::quiet, "whilst:", "type a message, or /help");
        view_.input().refresh();
        screen_.show();
        const auto first = co_await first_of(view_.run(), until_hung_up());
        hung_up_ = first == 1;
        co_return hung_up_ ? exit_status::after_signal(SIGHUP) : exit_status::done;
    }

    bool hung_up() const { return hung_up_; }

    /// SIGHUP stays caught, so that it cannot cut the closing short.
    void give_back() {
        screen_.hide();
        raw_mode::leave();
        signals_.remove(SIGTSTP);
    }

private:
    awaitable<void> until_hung_up() { co_await first_of(read_keys(), follow_signals()); }

    awaitable<void> read_keys() {
        std::array<char, 4096> bytes{};
        for (;;) {
            boost::system::error_code failure;
            const auto size = co_await keyboard_.async_read_some(asio::buffer(bytes),
                                                                 asio::redirect_error(asio::use_awaitable, failure));
            // Throws if cancelled, so that no command starts in a session that is ending.
            co_await yield();
            if (failure) co_return;
            view_.input().feed({bytes.data(), size});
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

    asio::posix::stream_descriptor keyboard_;
    asio::signal_set signals_;
    live_screen& screen_;
    conversation_view& view_;
    raw_mode mode_;
    bool hung_up_ = false;
};

awaitable<int> drain_screen(live_screen& screen, int status) {
    co_await screen.stream().drain();
    co_return status;
}

awaitable<int> hold_session(host& program, int terminal, agent_options options, bool keeps_jobs) {
    const auto secrets = options.secrets;
    const storage place = options.storage;
    co_await await_conversation_release(place, options.conversation);
    live_screen screen(program.executor(), terminal);
    conversation_view current(program.executor(), screen, options, keeps_jobs);
    co_await name_other_conversations(program.screen(), options, current.worker().conversation_id());
    terminal_driver keys(program.executor(), terminal, screen, current);

    int status = co_await program.interruptibly(keys.serve());
    keys.give_back();
    shutdown_report ending(current.worker(), place);
    co_await ending.close(keys.hung_up() ? close_mode::keep_jobs : current.ending());
    current.show_the_rest();
    ending.say(screen.log(), "whilst", false, secrets);
    if (!keys.hung_up()) status = co_await program.interruptibly(drain_screen(screen, status));
    co_await screen.stream().close();
    co_return status;
}

store::descriptor open_interactive_terminal() {
    const char* kind = std::getenv("TERM");
    const bool can_draw = ::isatty(STDOUT_FILENO) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
    auto terminal = can_draw && ::isatty(STDIN_FILENO) != 0 ? open_terminal(STDIN_FILENO) : store::descriptor();
    if (terminal) return terminal;
    throw usage_error(
        "a conversation needs a terminal on stdin and stdout, with a TERM other than dumb.\n"
        "Without one, use whilst run \"PROMPT\". See whilst --help.");
}

}  // namespace

int run_interactively(const invocation& asked) {
    const auto terminal = open_interactive_terminal();
    // All our text is UTF-8, whatever LANG says. This gives libedit and wcwidth its characters.
    std::ignore = std::setlocale(LC_CTYPE, "C.UTF-8");

    offer_setup(asked);
    host program;
    auto assembled = assemble(program.executor(), asked);
    for (const auto& warning : assembled.warnings) std::cerr << "whilst: " << text::printable(warning) << '\n';
    assembled.options.processes.descriptor_limit = program.descriptor_limit();
    return program.run(hold_session(program, terminal.get(), std::move(assembled.options), asked.detach));
}

}  // namespace whilst::cli

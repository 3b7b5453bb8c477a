#include "apps/cli/frontends/interactive/interactive.hpp"

#include "apps/cli/assembly/assembly.hpp"
#include "apps/cli/commands/setup.hpp"
#include "apps/cli/frontends/interactive/conversation_view.hpp"
#include "apps/cli/frontends/interactive/raw_mode.hpp"
#include "apps/cli/host.hpp"
#include "apps/cli/terminal/approval.hpp"
#include "apps/cli/terminal/shutdown_report.hpp"

#include <whilst/workspace.hpp>

#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/redirect_error.hpp>

#include <array>
#include <csignal>
#include <cstdlib>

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

    awaitable<int> serve(std::string first_message) {
        view_.input().refresh();
        screen_.show();
        const auto first = co_await first_of(view_.run(std::move(first_message)), until_hung_up());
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
            const auto first = co_await first_of(until_readable(), time->sleep(rest_of_sequence));
            if (first == 1) view_.input().settle();
        }
    }

    awaitable<void> until_readable() {
        co_await keyboard_.async_wait(asio::posix::descriptor_base::wait_read, asio::use_awaitable);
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

/// Leaves in `asked` what is to follow, if the user has called for another conversation.
awaitable<int> hold_session(host& program, int terminal, invocation& asked, assembled_agent& assembled, bool& goes_on) {
    goes_on = false;
    co_await assembled.restore_mode();
    for (const auto& warning : assembled.warnings) program.screen().paragraph(tone::plain, "whilst:", warning);
    const std::size_t first = co_await first_of(assembled.start_servers(), program.until_signalled());
    if (first != 0) co_return exit_status::failed;
    const agent_options options = assembled.options;
    const auto& secrets = options.secrets;
    const storage& place = options.storage;
    co_await await_conversation_release(place, options.conversation);
    live_screen screen(program.executor(), terminal);
    conversation_view current(program.executor(), screen, assembled, asked.detach);
    co_await name_other_conversations(program.screen(), options, current.worker().conversation_id());
    terminal_driver keys(program.executor(), terminal, screen, current);

    problem_handler on_stderr = std::exchange(*assembled.on_server_problem, [&screen](std::string_view line) {
        screen.log().entry(tone::urgent, "whilst:", line);
    });
    int status = co_await program.interruptibly(keys.serve(std::exchange(asked.text, {})));
    *assembled.on_server_problem = std::move(on_stderr);
    keys.give_back();
    shutdown_report ending(current.worker(), place);
    co_await ending.close(keys.hung_up() ? close_mode::keep_jobs : current.ending());
    current.show_the_rest();
    ending.say(screen.log(), "whilst" + rule_options(asked), false, secrets);
    if (!keys.hung_up()) status = co_await program.interruptibly(drain_screen(screen, status));
    co_await screen.stream().close();
    goes_on = status == exit_status::done && current.next().has_value();
    asked.text = current.message_for_next();
    asked.conversation = current.next().value_or("");
    asked.flags["--model"] = current.settings().model_name();
    asked.flags["--mode"] = to_string(options.confinement->mode());
    co_return status;
}

awaitable<int> hold_sessions(host& program, int terminal, invocation asked) {
    int status = exit_status::done;
    for (bool goes_on = true, is_first = true; goes_on; is_first = false) {
        assembled_agent assembled = assemble(program, asked);
        // A mode that was only carried over gives way to a stricter one of the conversation that is resumed.
        if (!is_first) assembled.is_mode_given = asked.yes;
        co_await finally(assign(status, hold_session(program, terminal, asked, assembled, goes_on)),
                         assembled.stop_servers());
    }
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
    offer_setup(asked);
    host program;
    return program.run(hold_sessions(program, terminal.get(), asked));
}

}  // namespace whilst::cli

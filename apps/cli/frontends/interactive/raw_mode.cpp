#include "apps/cli/frontends/interactive/raw_mode.hpp"

#include <array>
#include <csignal>
#include <string_view>
#include <tuple>

#include <termios.h>
#include <unistd.h>

namespace whilst::cli {
namespace {

constexpr std::array fatal_signals{SIGSEGV, SIGBUS,  SIGABRT, SIGFPE,  SIGILL,  SIGTRAP, SIGSYS,
                                   SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU, SIGXFSZ};

// A signal handler can reach only globals.
termios modes_to_restore{};
volatile std::sig_atomic_t changed_terminal = -1;
std::array<struct sigaction, NSIG> earlier_actions{};
// The crash may be that the stack is full.
std::array<char, 65536> handler_stack{};

void send_sequence(int terminal, std::string_view sequence) {
    std::ignore = ::write(terminal, sequence.data(), sequence.size());
}

void restore_and_die(int number) {
    raw_mode::leave();
    ::sigaction(number, &earlier_actions[static_cast<std::size_t>(number)], nullptr);
    std::ignore = ::raise(number);
}

}  // namespace

raw_mode::raw_mode(int terminal) : terminal_(terminal) {
    if (stack_t stack{}; ::sigaltstack(nullptr, &stack) == 0 && stack.ss_size == 0) {
        stack = {.ss_sp = handler_stack.data(), .ss_flags = 0, .ss_size = handler_stack.size()};
        ::sigaltstack(&stack, nullptr);
    }
    struct sigaction action {};
    action.sa_handler = restore_and_die;
    action.sa_flags = SA_ONSTACK;
    for (const int number : fatal_signals) {
        auto& earlier = earlier_actions[static_cast<std::size_t>(number)];
        ::sigaction(number, nullptr, &earlier);
        if (earlier.sa_handler != SIG_IGN) ::sigaction(number, &action, nullptr);
    }
    enter();
}

raw_mode::~raw_mode() {
    leave();
    for (const int number : fatal_signals) {
        ::sigaction(number, &earlier_actions[static_cast<std::size_t>(number)], nullptr);
    }
}

void raw_mode::enter() const {
    // In the background this stops the process until `fg`, so the modes that are read next are not the shell's own.
    if (::tcflow(terminal_, TCOON) != 0) return;
    if (changed_terminal < 0 && ::tcgetattr(terminal_, &modes_to_restore) != 0) return;
    changed_terminal = terminal_;
    termios modes = modes_to_restore;
    modes.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO | IEXTEN);
    modes.c_iflag &= ~static_cast<tcflag_t>(ICRNL | INLCR | IGNCR | ISTRIP);
    modes.c_oflag |= static_cast<tcflag_t>(OPOST | ONLCR);
    modes.c_cc[VINTR] = _POSIX_VDISABLE;
    modes.c_cc[VMIN] = 1;
    modes.c_cc[VTIME] = 0;
    ::tcsetattr(terminal_, TCSANOW, &modes);
    // Pastes come in brackets, and Shift-Enter differs from Enter.
    send_sequence(terminal_, "\x1b[?2004h\x1b[>4;1m");
}

void raw_mode::leave() {
    const int terminal = changed_terminal;
    if (terminal < 0) return;
    send_sequence(terminal, "\x1b[?2004l\x1b[>4m");
    ::tcsetattr(terminal, TCSANOW, &modes_to_restore);
    changed_terminal = -1;
}

}  // namespace whilst::cli

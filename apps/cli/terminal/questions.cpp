#include "apps/cli/terminal/questions.hpp"

#include "apps/cli/exit_status.hpp"
#include "apps/cli/terminal/input.hpp"

#include <whilst/text.hpp>

#include <csignal>
#include <iostream>

#include <termios.h>
#include <unistd.h>

namespace whilst::cli {
namespace {

// A signal handler can reach only globals.
termios modes_with_echo{};

void echo_and_die(int number) {
    ::tcsetattr(STDIN_FILENO, TCSANOW, &modes_with_echo);
    std::ignore = std::signal(number, SIG_DFL);
    std::ignore = std::raise(number);
}

class echo_off {
public:
    echo_off() : is_terminal_(::tcgetattr(STDIN_FILENO, &modes_with_echo) == 0) {
        if (!is_terminal_) return;
        for (const int number : {SIGINT, SIGTERM}) std::ignore = std::signal(number, echo_and_die);
        termios modes = modes_with_echo;
        modes.c_lflag = (modes.c_lflag & ~static_cast<tcflag_t>(ECHO)) | ECHONL;
        ::tcsetattr(STDIN_FILENO, TCSANOW, &modes);
    }
    echo_off(const echo_off&) = delete;
    echo_off& operator=(const echo_off&) = delete;
    ~echo_off() {
        if (!is_terminal_) return;
        ::tcsetattr(STDIN_FILENO, TCSANOW, &modes_with_echo);
        for (const int number : {SIGINT, SIGTERM}) std::ignore = std::signal(number, SIG_DFL);
    }

private:
    bool is_terminal_;
};

}  // namespace

std::string ask_line(std::string_view question, std::string_view usual) {
    std::cout << text::printable(question) << (usual.empty() ? "" : " [" + text::printable(usual) + "]") << ": "
              << std::flush;
    std::string line;
    if (!std::getline(std::cin, line)) {
        std::cout << '\n';
        throw usage_error("no answer was given, so nothing is saved");
    }
    const auto answer = trimmed(line);
    return std::string(answer.empty() ? usual : answer);
}

std::string ask_secret(std::string_view question) {
    const echo_off hidden;
    return ask_line(question);
}

bool ask_yes_or_no(std::string_view question, bool usual) {
    for (;;) {
        const std::string word = typed_id(ask_line(std::string(question) + (usual ? " [Y/n]" : " [y/N]")));
        if (word.empty()) return usual;
        if (word == "y" || word == "yes") return true;
        if (word == "n" || word == "no") return false;
    }
}

}  // namespace whilst::cli

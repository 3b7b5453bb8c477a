#include "test/apps/cli/program.hpp"

#include <doctest/doctest.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include <fcntl.h>
#include <spawn.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <termios.h>

namespace whilst::test {
namespace {

std::vector<char*> pointers_to(std::vector<std::string>& words) {
    std::vector<char*> pointers(words.size() + 1);
    for (std::size_t i = 0; i < words.size(); ++i) pointers[i] = words[i].data();
    return pointers;
}

}  // namespace

program::program() : keyboard_(::posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC)) {
    REQUIRE(::unlockpt(keyboard_.get()) == 0);
    terminal_ = store::descriptor(::open(::ptsname(keyboard_.get()), O_RDWR | O_NOCTTY | O_CLOEXEC));
    std::filesystem::create_directory(home.path() / "tmp");
    environment = {{"PATH", "/usr/bin:/bin"}, {"HOME", home.path()}, {"TMPDIR", home.path() / "tmp"}};
}

program::~program() {
    // SIGTERM has it stop its jobs too.
    signal(SIGTERM);
    if (child_ > 0 && !status_) ::waitpid(child_, nullptr, 0);
}

store::descriptor program::open_stream(wiring kind, const char* name) {
    if (kind == wiring::closed) return {};
    if (kind == wiring::terminal) return store::descriptor(::fcntl(terminal_.get(), F_DUPFD_CLOEXEC, 0));
    if (kind == wiring::full_disk) return store::descriptor(::open("/dev/full", O_WRONLY | O_CLOEXEC));
    if (kind == wiring::file) {
        const int afresh = std::string_view(name) == "stdin" ? 0 : O_TRUNC;
        return store::descriptor(::open((home.path() / name).c_str(), O_RDWR | O_CREAT | O_CLOEXEC | afresh, 0600));
    }
    std::array<int, 2> ends{};
    REQUIRE(::pipe2(ends.data(), O_CLOEXEC) == 0);
    store::descriptor reader(ends[0]);
    if (kind == wiring::fed_pipe) {
        feeder_ = store::descriptor(ends[1]);
        return reader;
    }
    if (kind == wiring::stalled_pipe) idle_readers_.push_back(std::move(reader));
    return store::descriptor(ends[1]);
}

void program::start(std::vector<std::string> arguments) {
    REQUIRE((child_ == 0 || status_));
    status_.reset();
    home.write("stdin", input);
    const std::array streams{open_stream(stdin_from, "stdin"), open_stream(stdout_to, "stdout"),
                             open_stream(stderr_to, "stderr")};
    posix_spawn_file_actions_t actions;
    ::posix_spawn_file_actions_init(&actions);
    ::posix_spawn_file_actions_addchdir_np(&actions, workspace.path().c_str());
    // The first terminal that a session's leader opens becomes its controlling one.
    ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, ::ptsname(keyboard_.get()), O_RDWR, 0);
    for (int number = 0; const auto& stream : streams) {
        if (stream) {
            ::posix_spawn_file_actions_adddup2(&actions, stream.get(), number);
        } else {
            ::posix_spawn_file_actions_addclose(&actions, number);
        }
        ++number;
    }

    posix_spawnattr_t attributes;
    sigset_t all;
    ::sigfillset(&all);
    ::posix_spawnattr_init(&attributes);
    ::posix_spawnattr_setsigdefault(&attributes, &all);
    ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF);

    std::vector<std::string> variables;
    for (const auto& [name, value] : environment) variables.emplace_back(name).append("=").append(value);
    arguments.insert(arguments.begin(), "whilst");
    const int failure = ::posix_spawn(&child_, WHILST_PROGRAM, &actions, &attributes, pointers_to(arguments).data(),
                                      pointers_to(variables).data());
    ::posix_spawnattr_destroy(&attributes);
    ::posix_spawn_file_actions_destroy(&actions);
    REQUIRE(failure == 0);
}

bool program::has_exited() {
    screen();
    if (int raw = 0; child_ > 0 && !status_ && ::waitpid(child_, &raw, WNOHANG) == child_) {
        status_ = WIFEXITED(raw) ? WEXITSTATUS(raw) : -WTERMSIG(raw);
    }
    return status_.has_value();
}

void program::signal(int number) {
    // Until the child is reaped, its id cannot be anyone else's.
    if (child_ > 0 && !has_exited()) ::kill(child_, number);
}

const std::string& program::screen() {
    std::array<char, 4096> piece{};
    for (ssize_t size = 0; (size = ::read(keyboard_.get(), piece.data(), piece.size())) > 0;) {
        screen_.append(piece.data(), static_cast<std::size_t>(size));
    }
    return screen_;
}

void program::type(std::string_view keys) {
    REQUIRE(::write(keyboard_.get(), keys.data(), keys.size()) == std::ssize(keys));
}

void program::feed(std::string_view bytes) {
    REQUIRE(::write(feeder_.get(), bytes.data(), bytes.size()) == std::ssize(bytes));
}

void program::resize(unsigned short rows, unsigned short columns) const {
    const winsize size{rows, columns, 0, 0};
    REQUIRE(::ioctl(keyboard_.get(), TIOCSWINSZ, &size) == 0);
}

std::vector<unsigned> program::terminal_flags() const {
    termios modes{};
    REQUIRE(::tcgetattr(terminal_.get(), &modes) == 0);
    return {modes.c_iflag, modes.c_oflag, modes.c_lflag, static_cast<unsigned>(::fcntl(terminal_.get(), F_GETFL))};
}

}  // namespace whilst::test

#include "runtime/process/keeper/shell.hpp"

#include "runtime/linux/system.hpp"
#include "runtime/process/keeper/spawn.hpp"
#include "runtime/process/protocol.hpp"

#include <whilst/error.hpp>

#include <array>
#include <csignal>
#include <cstdlib>

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <termios.h>

namespace whilst::keeper {
namespace {

// The command comes on descriptor 3. As an argument it would be limited to 128 KiB, and `pgrep -f` would match it.
constexpr const char* plain_bootstrap = R"(IFS= read -rd '' -u3 __whilst || :; exec 3<&-; eval -- "$__whilst")";
// A line on descriptor 4 says that it is there, and may run.
constexpr const char* gated_bootstrap = R"(TMOUT= read -ru4 __whilst || exit; IFS= read -rd '' -u3 __whilst || :; )"
                                        R"(exec 3<&- 4<&-; SECONDS=0; eval -- "$__whilst")";

struct pipe_ends {
    store::descriptor from;
    store::descriptor into;
};

pipe_ends make_pipe() {
    std::array<int, 2> ends{};
    check_start(::pipe2(ends.data(), O_CLOEXEC) == 0, "make a pipe");
    return {store::descriptor(ends[0]), store::descriptor(ends[1])};
}

/// Returns the command's end.
store::descriptor open_pipe(store::descriptor& ours) {
    pipe_ends ends = make_pipe();
    ours = std::move(ends.from);
    ::fcntl(ours.get(), F_SETFL, O_NONBLOCK);
    return std::move(ends.into);
}

/// Returns the command's side.
store::descriptor open_terminal(store::descriptor& ours) {
    ours = store::descriptor(::posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC));
    std::array<char, 64> name{};
    check_start(ours && ::unlockpt(ours.get()) == 0 && ::ptsname_r(ours.get(), name.data(), name.size()) == 0,
                "make a pseudo-terminal");
    const winsize size{.ws_row = 40, .ws_col = 120};
    ::ioctl(ours.get(), TIOCSWINSZ, &size);
    store::descriptor theirs(::open(name.data(), O_RDWR | O_NOCTTY | O_CLOEXEC));
    check_start(static_cast<bool>(theirs), "open a pseudo-terminal");
    return theirs;
}

// Most programs hold their output back unless it goes to a terminal, and then a line that is waited for never comes.
store::descriptor open_watched_output(store::descriptor& ours) {
    store::descriptor theirs = open_terminal(ours);
    termios raw{};
    check_start(::tcgetattr(theirs.get(), &raw) == 0, "set up a pseudo-terminal");
    ::cfmakeraw(&raw);
    check_start(::tcsetattr(theirs.get(), TCSANOW, &raw) == 0, "set up a pseudo-terminal");
    return theirs;
}

store::descriptor open_output(const bash_options& options, store::descriptor& ours) {
    if (options.interactive) return open_terminal(ours);
    return options.notify_on.empty() ? open_pipe(ours) : open_watched_output(ours);
}

store::descriptor file_in_memory() {
    auto file = os::file_in_memory("command");
    check_start(static_cast<bool>(file), "make a file in memory");
    return file;
}

void fill(const store::descriptor& file, const std::string& content) {
    errno = EFBIG;  // What a short write means, though it sets no errno.
    check_start(::pwrite(file.get(), content.data(), content.size(), 0) == std::ssize(content),
                "pass the command to bash");
}

std::pair<dev_t, ino_t> identity_of(const std::string& folder) {
    struct stat found {};
    if (::stat(folder.c_str(), &found) < 0) return {};
    return {found.st_dev, found.st_ino};
}

}  // namespace

shell::shell(const job_spec& spec, const msg::prepare& setting, std::vector<store::descriptor> passed) {
    const bash_options& options = spec.bash;
    check_start(::chdir(setting.folder.c_str()) == 0, "enter the workspace");
    folder_ = identity_of(".");
    command_ = file_in_memory();
    pipe_ends gate_ends = make_pipe();
    gate_ = std::move(gate_ends.into);
    const bool bash_waits = can_load_ahead();

    store::descriptor written = open_output(options, output);
    // Our own stdin is /dev/null.
    spawn_plan plan{.descriptors = {options.interactive ? written.get() : STDIN_FILENO, written.get(), written.get(),
                                    command_.get(), gate_ends.from.get()},
                    // Without --norc, bash reads ~/.bashrc if it guesses that sshd started it.
                    .arguments = {"bash", "--norc", "-c", bash_waits ? gated_bootstrap : plain_bootstrap, nullptr},
                    .has_terminal = options.interactive,
                    .waits_to_load = !bash_waits};
    store::descriptor input;
    if (passed.size() == 2) {
        plan.descriptors[STDIN_FILENO] = passed[0].get();
        plan.descriptors[STDOUT_FILENO] = passed[1].get();
    } else if (spec.service && !options.interactive) {
        // Many servers and watchers take the end of their input as the order to quit.
        pipe_ends ends = make_pipe();
        open_input_ = std::move(ends.into);
        input = std::move(ends.from);
        plan.descriptors[STDIN_FILENO] = input.get();
    }
    if (setting.sandbox) sandbox = std::make_unique<whilst::keeper::sandbox>(*setting.sandbox);
    plan.sandbox = sandbox.get();
    pid_ = spawn(plan);
    try {
        lifeline_ = os::kill_group_on_close(pid_);
        check_start(static_cast<bool>(lifeline_[0]), "make a pipe");
        if (sandbox) sandbox->await_entry();
    } catch (const error&) {
        ::kill(pid_, SIGKILL);
        ::waitpid(pid_, nullptr, 0);
        throw;
    }
    if (options.interactive) terminal_ = std::move(written);
}

shell::~shell() {
    if (pid_ == 0) return;
    ::kill(-pid_, SIGKILL);
    ::waitpid(pid_, nullptr, 0);
}

bool shell::can_load_ahead() {
    return std::getenv("BASH_ENV") == nullptr;
}

bool shell::is_alive() const {
    siginfo_t news{};
    ::waitid(P_PID, static_cast<id_t>(pid_), &news, WEXITED | WSTOPPED | WNOHANG | WNOWAIT);
    return news.si_pid == 0;
}

bool shell::can_run(const job_spec& spec, const msg::prepare& setting) const {
    const bool is_confined_alike =
        sandbox ? setting.sandbox && sandbox->is_current(*setting.sandbox) : !setting.sandbox;
    return has_plain_streams(spec) && identity_of(setting.folder) == folder_ && is_confined_alike && is_alive();
}

void shell::give(const std::string& script) {
    fill(std::exchange(command_, {}), script);
}

void shell::go() {
    // If the shell has died, its exit will say so.
    [[maybe_unused]] const auto written = ::write(std::exchange(gate_, {}).get(), "\n", 1);
}

}  // namespace whilst::keeper

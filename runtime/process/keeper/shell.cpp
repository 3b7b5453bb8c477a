#include "runtime/process/keeper/shell.hpp"

#include "runtime/linux/system.hpp"
#include "runtime/process/keeper/spawn.hpp"

#include <csignal>
#include <cstdlib>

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

/// Our end comes first.
descriptor_pair open_output(const bash_options& options) {
    if (!options.interactive && options.notify_on.empty()) {
        descriptor_pair ends = make_pipe();
        ::fcntl(ends.first.get(), F_SETFL, O_NONBLOCK);
        return ends;
    }
    store::descriptor ours(::posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC));
    check_start(ours && ::unlockpt(ours.get()) == 0, "make a pseudo-terminal");
    const winsize size{.ws_row = 40, .ws_col = 120};
    ::ioctl(ours.get(), TIOCSWINSZ, &size);
    store::descriptor theirs(::open(::ptsname(ours.get()), O_RDWR | O_NOCTTY | O_CLOEXEC));
    termios modes{};
    check_start(theirs && ::tcgetattr(theirs.get(), &modes) == 0, "open a pseudo-terminal");
    // A job with `notify_on` has a terminal only because most programs hold their output back from a pipe.
    if (!options.interactive) ::cfmakeraw(&modes);
    check_start(::tcsetattr(theirs.get(), TCSANOW, &modes) == 0, "set up a pseudo-terminal");
    return {std::move(ours), std::move(theirs)};
}

// The path counts too, since bash has taken `$PWD` from it.
std::tuple<std::string, dev_t, ino_t> identity_of(const std::string& folder) {
    struct stat found {};
    if (::stat(folder.c_str(), &found) < 0) return {};
    return {folder, found.st_dev, found.st_ino};
}

}  // namespace

shell::shell(const job_spec& spec, const msg::prepare& setting, std::vector<store::descriptor> passed) {
    const bash_options& options = spec.bash;
    check_start(::chdir(setting.folder.c_str()) == 0, "enter the workspace");
    folder_ = identity_of(setting.folder);
    command_ = os::file_in_memory("command");
    check_start(static_cast<bool>(command_), "make a file in memory");
    store::descriptor gate;
    store::descriptor written;
    store::descriptor input;
    std::tie(gate, gate_) = make_pipe();
    std::tie(output, written) = open_output(options);
    // Many servers and watchers take the end of their input as the order to quit.
    if (spec.service && !options.interactive) std::tie(input, open_input_) = make_pipe();
    if (setting.sandbox) sandbox_ = std::make_unique<keeper::sandbox>(*setting.sandbox);

    // Our own stdin is empty.
    const int given = options.interactive ? written.get() : input ? input.get() : STDIN_FILENO;
    spawn_plan plan{.descriptors = {given, written.get(), written.get(), command_.get(), gate.get()},
                    .bootstrap = can_load_ahead() ? gated_bootstrap : plain_bootstrap,
                    .has_terminal = options.interactive,
                    .waits_to_load = !can_load_ahead(),
                    .sandbox = sandbox_.get()};
    for (std::size_t stream = 0; stream < passed.size(); ++stream) plan.descriptors.at(stream) = passed[stream].get();
    process_.id = spawn(plan);
    lifeline_ = os::kill_group_on_close(process_.id);
    check_start(static_cast<bool>(lifeline_[0]), "make a pipe");
    if (sandbox_) sandbox_->await_entry();
    if (options.interactive) terminal_ = std::move(written);
}

// Bash may not have made its group yet. The lifeline ends whatever else is in that.
shell::idle_process::~idle_process() {
    if (id > 0 && ::kill(id, SIGKILL) == 0) ::waitpid(id, nullptr, 0);
}

bool shell::can_load_ahead() {
    return std::getenv("BASH_ENV") == nullptr;
}

bool shell::is_alive() const {
    siginfo_t news{};
    ::waitid(P_PID, static_cast<id_t>(process_.id), &news, WEXITED | WSTOPPED | WNOHANG | WNOWAIT);
    return news.si_pid == 0;
}

bool shell::can_run(const job_spec& spec, const msg::prepare& setting) const {
    const bool is_confined_alike =
        sandbox_ ? setting.sandbox && sandbox_->is_current(*setting.sandbox) : !setting.sandbox;
    return has_plain_streams(spec) && identity_of(setting.folder) == folder_ && is_confined_alike && is_alive();
}

pid_t shell::go() {
    // If the shell has died, its exit will say so.
    [[maybe_unused]] const auto written = ::write(std::exchange(gate_, {}).get(), "\n", 1);
    return std::exchange(process_.id, 0);
}

}  // namespace whilst::keeper

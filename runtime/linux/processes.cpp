#include "runtime/linux/system.hpp"
#include "store/base/strings.hpp"

#include <algorithm>
#include <charconv>
#include <csignal>

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

namespace whilst::os {
namespace {

/// A file of /proc/PID. Empty if the process has gone.
std::string read_proc(pid_t process, const std::string& name) {
    const std::string path = "/proc/" + std::to_string(process) + "/" + name;
    return read_rest(descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC)).get());
}

}  // namespace

void become_reaper(const char* name) {
    ::prctl(PR_SET_CHILD_SUBREAPER, 1);
    ::prctl(PR_SET_NAME, name);
}

process_facts facts_of(pid_t process) {
    const std::string stat = read_proc(process, "stat");
    // The state, the parent and the group follow a name in brackets, which may itself hold brackets and spaces.
    std::string_view rest = stat.empty() ? "" : std::string_view(stat).substr(stat.rfind(") ") + 2);
    const auto take_id = [&rest] { return text::parse_number<pid_t>(text::take_field(rest, ' ')).value_or(0); };
    text::take_field(rest, ' ');
    return {take_id(), take_id()};
}

std::vector<pid_t> children_of(pid_t parent) {
    std::vector<pid_t> children;
    std::error_code gone;
    std::filesystem::directory_iterator thread("/proc/" + std::to_string(parent) + "/task", gone);
    for (; thread != std::filesystem::directory_iterator(); thread.increment(gone)) {
        const std::string list = read_proc(parent, "task/" + thread->path().filename().native() + "/children");
        for (const char *at = list.data(), *end = at + list.size(); at < end; ++at) {
            pid_t child = 0;
            at = std::from_chars(at, end, child).ptr;
            if (child > 0) children.push_back(child);
        }
    }
    return children;
}

std::string command_line_of(pid_t process) {
    std::string line = read_proc(process, "cmdline");
    std::ranges::replace(line, '\0', ' ');
    return line.erase(line.find_last_not_of(' ') + 1);
}

// When one end of a pipe closes, the other's owner is signalled. Both are set up, since either may close first.
std::array<descriptor, 2> kill_group_on_close(pid_t group) {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) < 0) return {};
    // A user's pipes share a budget of pages, and this one carries nothing.
    ::fcntl(ends[0], F_SETPIPE_SZ, 1);
    for (const int end : ends) {
        ::fcntl(end, F_SETOWN, -group);
        ::fcntl(end, F_SETSIG, SIGKILL);
        ::fcntl(end, F_SETFL, O_ASYNC);
    }
    return {descriptor(ends[0]), descriptor(ends[1])};
}

descriptor open_process(pid_t process) {
    return descriptor(static_cast<int>(::syscall(SYS_pidfd_open, process, 0)));
}

void signal_by_descriptor(int pidfd, int signal) {
    ::syscall(SYS_pidfd_send_signal, pidfd, signal, nullptr, 0);
}

signal_reader::signal_reader(std::initializer_list<int> signals) {
    sigset_t taken;
    ::sigemptyset(&taken);
    for (const int number : signals) ::sigaddset(&taken, number);
    ::sigprocmask(SIG_BLOCK, &taken, nullptr);
    descriptor_ = descriptor(::signalfd(-1, &taken, SFD_NONBLOCK | SFD_CLOEXEC));
}

int signal_reader::next() const {
    signalfd_siginfo info{};
    return ::read(descriptor_.get(), &info, sizeof info) > 0 ? static_cast<int>(info.ssi_signo) : 0;
}

}  // namespace whilst::os

#include "test/support/processes.hpp"

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <sstream>

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

namespace whilst::test {
namespace {

std::string proc_file(pid_t process, const std::string& name) {
    std::ostringstream content;
    content << std::ifstream("/proc/" + std::to_string(process) + "/" + name).rdbuf();
    return content.str();
}

/// What follows the name in /proc/PID/stat: the state, then the parent.
std::istringstream stat_fields(pid_t process) {
    const std::string stat = proc_file(process, "stat");
    return std::istringstream(stat.empty() ? "Z 0" : stat.substr(stat.rfind(')') + 1));
}

}  // namespace

process_guard::process_guard() {
    ::prctl(PR_SET_CHILD_SUBREAPER, 1);
}

process_guard::~process_guard() {
    kill_all_descendants();
    while (::waitpid(-1, nullptr, 0) > 0) {
    }
}

std::vector<pid_t> descendants() {
    std::vector<pid_t> found{::getpid()};
    for (std::size_t i = 0; i < found.size(); ++i) {
        std::error_code gone;
        std::filesystem::directory_iterator thread("/proc/" + std::to_string(found[i]) + "/task", gone);
        for (; thread != std::filesystem::directory_iterator(); thread.increment(gone)) {
            std::istringstream children(
                proc_file(found[i], "task/" + thread->path().filename().native() + "/children"));
            for (pid_t child = 0; children >> child;) found.push_back(child);
        }
    }
    std::erase_if(found, [](pid_t process) { return process == ::getpid() || state_of(process) == 'Z'; });
    return found;
}

std::vector<pid_t> descendants_running(std::string_view command) {
    auto found = descendants();
    std::erase_if(found, [&](pid_t process) {
        std::string line = proc_file(process, "cmdline");
        std::ranges::replace(line, '\0', ' ');
        return line != std::string(command) + " ";
    });
    return found;
}

pid_t parent_of(pid_t process) {
    char state = 0;
    pid_t parent = 0;
    stat_fields(process) >> state >> parent;
    return parent;
}

char state_of(pid_t process) {
    char state = 0;
    stat_fields(process) >> state;
    return state;
}

// The walk is upwards: one from the top can miss a process that its dying parent is handing over to us.
void kill_descendant(pid_t process, int signal) {
    pid_t ancestor = parent_of(process);
    while (ancestor > 1 && ancestor != ::getpid()) ancestor = parent_of(ancestor);
    if (ancestor == ::getpid()) ::kill(process, signal);
}

void kill_all_descendants() {
    for (auto found = descendants(); !found.empty(); found = descendants()) {
        for (const int signal : {SIGSTOP, SIGKILL}) {
            for (const pid_t process : found) ::kill(process, signal);
        }
    }
}

}  // namespace whilst::test

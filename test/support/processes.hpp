#pragma once

#include <csignal>
#include <string>
#include <string_view>
#include <vector>

#include <sys/types.h>

/// Tests find processes only among their own descendants, so they can signal no other.
namespace whilst::test {

/// Keeps orphans among our descendants, and on destruction kills and reaps whatever is left.
class process_guard {
public:
    process_guard();
    process_guard(const process_guard&) = delete;
    process_guard& operator=(const process_guard&) = delete;
    ~process_guard();
};

/// The live descendants of this process, parents before children.
std::vector<pid_t> descendants();
/// Those whose command line, with spaces between its arguments, is `command`.
std::vector<pid_t> descendants_running(std::string_view command);
pid_t parent_of(pid_t process);
/// As `ps` shows it: `S` for asleep, `T` for stopped, and `Z` if it has ended.
char state_of(pid_t process);
/// Does nothing unless `process` is a descendant.
void kill_descendant(pid_t process, int signal = SIGKILL);
/// Kills every descendant at one instant, as a power cut would.
void kill_all_descendants();

/// Shell text that waits until a file called `name` exists.
inline std::string gate(const std::string& name = "go") {
    return "until [ -e " + name + " ]; do sleep 0.01; done";
}

}  // namespace whilst::test

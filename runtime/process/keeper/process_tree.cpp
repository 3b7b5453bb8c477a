#include "runtime/process/keeper/process_tree.hpp"

#include "runtime/linux/system.hpp"

#include <whilst/text.hpp>

#include <algorithm>
#include <csignal>

#include <sys/wait.h>

namespace whilst::keeper {
namespace {

// Past this, what is left belongs to another user or is stuck in the kernel.
constexpr auto kill_patience = std::chrono::seconds(5);

/// Sends SIGTERM to every descendant outside `spared_group`.
void terminate_descendants(pid_t spared_group) {
    const pid_t self = ::getpid();
    std::vector<std::pair<pid_t, pid_t>> found;
    for (const pid_t child : os::children_of(self)) found.emplace_back(child, self);
    for (std::size_t i = 0; i < found.size(); ++i) {
        const auto [process, parent] = found[i];
        const auto pinned = os::open_process(process);
        const auto now = os::facts_of(process);
        if (!pinned || (now.parent != parent && now.parent != self)) continue;
        for (const pid_t child : os::children_of(process)) found.emplace_back(child, process);
        if (now.group == spared_group) continue;
        for (const int number : {SIGTERM, SIGCONT}) os::signal_by_descriptor(pinned.get(), number);
    }
}

}  // namespace

void process_tree::reap() {
    int status = 0;
    pid_t child = 0;
    while ((child = ::waitpid(-1, &status, WNOHANG)) > 0) {
        if (child == shell_ && !shell_status_) shell_status_ = status;
    }
    if (child < 0) gone_ = true;
}

// Signalling the group misses no process that is in the middle of a fork. Its id is ours until the shell is reaped.
void process_tree::signal_group(int number) const {
    if (!shell_status_) ::kill(-shell_, number);
}

void process_tree::signal_shell(int number) const {
    if (!gone_ && !shell_status_) ::kill(shell_, number);
}

void process_tree::stop(instant now, std::chrono::milliseconds grace) {
    if (gone_ || std::exchange(kill_at_, std::min(kill_at_, now + grace)) != never) return;
    // Those outside the group go first, whilst their parents still lead to them. None is sent SIGTERM twice.
    terminate_descendants(shell_status_ ? 0 : shell_);
    signal_group(SIGTERM);
    signal_group(SIGCONT);
}

void process_tree::advance(instant now) {
    if (gone_ || now < kill_at_) return;
    signal_group(SIGKILL);
    // Each death hands us the next generation, and wakes the keeper for another round.
    for (const pid_t child : os::children_of(::getpid())) ::kill(child, SIGKILL);
    if (now >= kill_at_ + kill_patience) gone_ = true;
}

instant process_tree::next_wake(instant now) const {
    if (gone_ || !is_stopping()) return never;
    return now < kill_at_ ? kill_at_ : kill_at_ + kill_patience;
}

std::string process_tree::describe() {
    constexpr std::size_t most_named = 8;
    constexpr std::size_t longest_name = 120;
    const auto children = os::children_of(::getpid());
    std::string names;
    for (std::size_t i = 0; i < std::min(children.size(), most_named); ++i) {
        std::string name = os::command_line_of(children[i]);
        // A subshell has the shell's arguments, which are ours and would mean nothing to the reader.
        if (name.find("__whilst") != std::string::npos) name = "bash";
        names += (i == 0 ? "" : ", ") + text::printable(text::head(name, longest_name)) + " (pid " +
                 std::to_string(children[i]) + ")";
    }
    if (children.size() > most_named) names += " and " + std::to_string(children.size() - most_named) + " more";
    return names;
}

}  // namespace whilst::keeper

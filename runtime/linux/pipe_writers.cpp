#include "runtime/linux/system.hpp"

#include <fstream>

#include <fcntl.h>
#include <unistd.h>

namespace whilst::os {
namespace {

namespace fs = std::filesystem;

enum class hold { none, reads, writes, unknown };

bool is_open_for_writing(const fs::path& fdinfo) {
    std::ifstream facts(fdinfo);
    int flags = O_RDONLY;
    for (std::string word; facts >> word && word != "flags:";) continue;
    facts >> std::oct >> flags;
    return (flags & O_ACCMODE) != O_RDONLY;
}

// Links are compared as text, since following one to a file on a stalled disk would block.
hold hold_of(pid_t process, const fs::path& pipe_name) {
    const fs::path facts = "/proc/" + std::to_string(process);
    hold found = hold::none;
    std::error_code hidden;
    for (fs::directory_iterator entry(facts / "fd", hidden); !hidden && entry != end(entry); entry.increment(hidden)) {
        std::error_code failure;
        if (read_symlink(entry->path(), failure) == pipe_name) {
            if (is_open_for_writing(facts / "fdinfo" / entry->path().filename())) return hold::writes;
            found = hold::reads;
        }
        if (failure && failure != std::errc::no_such_file_or_directory) return hold::unknown;
    }
    return hidden ? hold::unknown : found;
}

}  // namespace

bool may_ancestor_write_to(int pipe) {
    std::error_code failure;
    const fs::path name = fs::read_symlink(path_of_descriptor(pipe), failure);
    if (failure) return true;
    bool may_come_from_above = true;
    for (pid_t process = ::getpid(); process > 0; process = facts_of(process).parent) {
        const hold held = hold_of(process, name);
        if (held == hold::writes || (held == hold::unknown && may_come_from_above)) return true;
        if (held == hold::none) may_come_from_above = false;
    }
    // In a container, the first process has a parent that cannot be seen.
    return may_come_from_above;
}

}  // namespace whilst::os

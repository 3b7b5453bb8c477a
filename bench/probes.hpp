#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include <sys/types.h>

/// What the kernel says of our own processes, and the floors that process work is measured against.
namespace whilst::bench {

/// A number from a file of /proc/PID, such as `Pss:` in `smaps_rollup`. 0 if the process has gone.
double proc_number(pid_t process, const std::string& file, const std::string& label);
std::vector<pid_t> all_descendants();
/// The launcher and the keepers.
std::vector<pid_t> keeper_processes();
/// Calls `pause` until `count` commands at a gate have become `cat` and gone to sleep.
void until_all_asleep(std::size_t count, const std::function<void()>& pause);
std::size_t open_descriptors();
/// Our own, in KiB, after giving free memory back.
double own_pss();

/// Runs `bash -c command` `count` times with bare `posix_spawn` and pidfds, `at_once` at a time. Gives milliseconds.
double bare_spawns(std::size_t count, std::size_t at_once, const std::string& command = "true");

/// Milliseconds to start `count` commands that wait, by `posix_spawn`, and then to release and reap them.
/// As for jobs, the time in which the last ones go to sleep is left out.
double bare_live(std::size_t count);

}  // namespace whilst::bench

#include "bench/probes.hpp"

#include "bench/gate.hpp"
#include "bench/report.hpp"
#include "bench/rig.hpp"
#include "runtime/linux/system.hpp"

#include <algorithm>
#include <fstream>
#include <sstream>
#include <thread>

#include <malloc.h>
#include <poll.h>
#include <sys/syscall.h>

namespace whilst::bench {
namespace {

std::string read_proc(pid_t process, const std::string& file) {
    std::ostringstream text;
    text << std::ifstream("/proc/" + std::to_string(process) + "/" + file).rdbuf();
    return text.str();
}

}  // namespace

double proc_number(pid_t process, const std::string& file, const std::string& label) {
    const std::string text = read_proc(process, file);
    const std::size_t at = text.find("\n" + label);
    return at == std::string::npos ? 0 : std::stod(text.substr(at + 1 + label.size()));
}

std::vector<pid_t> all_descendants() {
    std::vector<pid_t> found{::getpid()};
    for (std::size_t i = 0; i < found.size(); ++i) {
        for (const pid_t child : os::children_of(found[i])) found.push_back(child);
    }
    found.erase(found.begin());
    return found;
}

std::vector<pid_t> keeper_processes() {
    auto found = all_descendants();
    std::erase_if(found, [](pid_t process) { return !read_proc(process, "comm").starts_with("whilst-"); });
    return found;
}

void until_all_asleep(std::size_t count, const std::function<void()>& pause) {
    const auto is_asleep = [](pid_t process) {
        return read_proc(process, "stat").find("(cat) S") != std::string::npos;
    };
    do {
        pause();
    } while (static_cast<std::size_t>(std::ranges::count_if(all_descendants(), is_asleep)) < count);
}

std::size_t open_descriptors() {
    return static_cast<std::size_t>(std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {}));
}

double own_pss() {
    ::malloc_trim(0);
    return proc_number(::getpid(), "smaps_rollup", "Pss:");
}

double bare_spawns(std::size_t count, std::size_t at_once, const std::string& command) {
    const stopwatch watch;
    std::vector<pollfd> running;
    std::vector<pid_t> children;
    for (std::size_t started = 0; started < count || !running.empty();) {
        for (; started < count && running.size() < at_once; ++started) {
            children.push_back(spawn({"bash", "-c", command}));
            running.push_back({static_cast<int>(::syscall(SYS_pidfd_open, children.back(), 0)), POLLIN});
        }
        ::poll(running.data(), running.size(), -1);
        for (std::size_t i = running.size(); i-- > 0;) {
            if (running[i].revents == 0) continue;
            reap(children[i]);
            ::close(running[i].fd);
            running.erase(running.begin() + static_cast<std::ptrdiff_t>(i));
            children.erase(children.begin() + static_cast<std::ptrdiff_t>(i));
        }
    }
    return watch.milliseconds();
}

double bare_live(std::size_t count) {
    const site where;
    const gate waiting_room(where.root());
    const stopwatch watch;
    std::vector<pid_t> children(count);
    for (pid_t& child : children) child = spawn({"bash", "-c", waiting_room.command()});
    const auto pause = [] { std::this_thread::sleep_for(std::chrono::milliseconds(1)); };
    while (waiting_room.waiting() < count) pause();
    const double starting = watch.milliseconds();
    until_all_asleep(count, pause);
    const stopwatch ending;
    waiting_room.open();
    for (const pid_t child : children) reap(child);
    return starting + ending.milliseconds();
}

}  // namespace whilst::bench

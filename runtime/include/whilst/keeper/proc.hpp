#pragma once

#include <whilst/store/descriptor.hpp>

#include <array>
#include <charconv>
#include <cstdint>
#include <ctime>
#include <string>

#include <fcntl.h>
#include <sys/types.h>

namespace whilst::keeper {

/// A file of /proc/PID. Empty if the process has gone.
inline std::string read_proc(pid_t process, const std::string& name) {
    const std::string path = "/proc/" + std::to_string(process) + "/" + name;
    const store::descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    std::string text;
    std::array<char, 1024> buffer{};
    for (ssize_t got = 0; file && (got = ::read(file.get(), buffer.data(), buffer.size())) > 0;) {
        text.append(buffer.data(), static_cast<std::size_t>(got));
    }
    return text;
}

/// All zero if the process has gone.
struct process_facts {
    pid_t parent = 0;
    pid_t group = 0;
    std::uint64_t birth = 0;  ///< In clock ticks since boot. It tells a process from a later one with its id.
};

/// The `birth` of a process that started now.
inline std::uint64_t ticks_since_boot() {
    timespec now{};
    ::clock_gettime(CLOCK_BOOTTIME, &now);
    const auto per_second = ::sysconf(_SC_CLK_TCK);
    return static_cast<std::uint64_t>(now.tv_sec * per_second + now.tv_nsec * per_second / 1'000'000'000);
}

inline process_facts facts_of(pid_t process) {
    const std::string stat = read_proc(process, "stat");
    process_facts facts;
    // proc(5) numbers the fields. The second is a name in brackets, which may itself hold brackets and spaces.
    std::size_t at = stat.rfind(')');
    for (int number = 3; number <= 22 && (at = stat.find(' ', at)) != std::string::npos; ++number) {
        const char* const start = stat.data() + ++at;
        const char* const end = stat.data() + stat.size();
        if (number == 4) std::from_chars(start, end, facts.parent);
        if (number == 5) std::from_chars(start, end, facts.group);
        if (number == 22) std::from_chars(start, end, facts.birth);
    }
    return facts;
}

}  // namespace whilst::keeper

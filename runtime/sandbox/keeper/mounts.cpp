#include "runtime/sandbox/keeper/enforcement.hpp"
#include "store/base/descriptor.hpp"
#include "store/base/paths.hpp"

#include <algorithm>
#include <array>

#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>

namespace whilst::os {
namespace {

bool write_setting(const char* name, const std::string& value) {
    const store::descriptor file(::open(name, O_WRONLY | O_CLOEXEC));
    return file && ::write(file.get(), value.data(), value.size()) == std::ssize(value);
}

bool enter_own_mounts() {
    const auto to_itself = [](unsigned id) { return std::to_string(id) + ' ' + std::to_string(id) + " 1"; };
    const std::string user = to_itself(::geteuid());
    const std::string group = to_itself(::getegid());
    const bool is_inside = ::geteuid() == 0 ? ::unshare(CLONE_NEWNS) == 0
                                            : ::unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 &&
                                                  write_setting("/proc/self/setgroups", "deny") &&
                                                  write_setting("/proc/self/uid_map", user) &&
                                                  write_setting("/proc/self/gid_map", group);
    return is_inside && ::mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) == 0;
}

bool bind_over(const std::string& source, const std::string& target, bool is_read_only) {
    if (::mount(source.c_str(), target.c_str(), nullptr, MS_BIND | MS_REC, nullptr) < 0) return false;
    mount_attr attributes{.attr_set = MOUNT_ATTR_RDONLY};
    return !is_read_only ||
           ::mount_setattr(AT_FDCWD, target.c_str(), AT_RECURSIVE, &attributes, sizeof attributes) == 0;
}

bool cover(const std::string& path) {
    struct stat facts {};
    if (::stat(path.c_str(), &facts) == 0 && !S_ISDIR(facts.st_mode)) return bind_over("/dev/null", path, true);
    return ::mount("none", path.c_str(), "tmpfs", MS_RDONLY, "mode=0") == 0;
}

}  // namespace

bool protect_with_mounts(const sandbox_rules& rules) {
    const auto in_reach = [&](std::vector<std::string> paths) {
        std::erase_if(paths, [&](const auto& path) {
            return !lies_in_any(path, rules.write) || ::access(path.c_str(), F_OK) < 0;
        });
        return paths;
    };
    const auto covered = in_reach(rules.hide);
    const auto read_only = in_reach(rules.read_only);
    if ((covered.empty() && read_only.empty()) || !enter_own_mounts()) return covered.empty();
    std::string pinned;
    for (const std::string& path : read_only) {
        // A mount point cannot be renamed, so nor can another `.git` be put in its place.
        const std::size_t git = path.rfind("/.git/");
        if (const std::string folder = path.substr(0, git + 5);
            git != std::string::npos && std::exchange(pinned, folder) != folder) {
            bind_over(folder, folder, false);
        }
        bind_over(path, path, true);
    }
    return std::ranges::all_of(covered, cover);
}

bool drop_capabilities() {
    constexpr std::uint32_t of_root = 1U << CAP_CHOWN | 1U << CAP_DAC_OVERRIDE | 1U << CAP_FOWNER | 1U << CAP_FSETID |
                                      1U << CAP_KILL | 1U << CAP_SETGID | 1U << CAP_SETUID;
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    std::array<__user_cap_data_struct, 2> sets{};
    if (::syscall(SYS_capget, &header, sets.data()) < 0) return false;
    const std::uint32_t kept = ::geteuid() == 0 ? sets[0].permitted & of_root : 0;
    sets = {{{kept, kept, 0}, {}}};
    return ::syscall(SYS_capset, &header, sets.data()) == 0;
}

}  // namespace whilst::os

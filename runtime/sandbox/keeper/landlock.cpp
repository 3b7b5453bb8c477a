#include "runtime/linux/system.hpp"
#include "runtime/sandbox/keeper/enforcement.hpp"
#include "store/base/paths.hpp"

#include <algorithm>
#include <memory>
#include <set>

#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

namespace whilst::os {
namespace {

// Debian 12's headers end at ABI 2.
struct ruleset_attributes {
    std::uint64_t files = 0;
    std::uint64_t network = 0;
    std::uint64_t scoped = 0;
};
constexpr std::uint64_t may_truncate = 1U << 14U;
constexpr std::uint64_t may_connect = 1U << 16U;
constexpr std::uint64_t scope_abstract_sockets = 1U;
constexpr std::uint64_t scope_signals = 2U;

constexpr std::uint64_t rights_of_level_2 = (LANDLOCK_ACCESS_FS_REFER << 1U) - 1;
constexpr std::uint64_t may_read = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_EXECUTE;
constexpr std::uint64_t may_make_devices = LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_BLOCK;
constexpr std::uint64_t may_write = (rights_of_level_2 | may_truncate) & ~may_make_devices;
constexpr std::uint64_t rights_of_files = may_read | LANDLOCK_ACCESS_FS_WRITE_FILE | may_truncate | may_connect;

descriptor create_ruleset(const ruleset_attributes& attributes) {
    return descriptor(static_cast<int>(::syscall(SYS_landlock_create_ruleset, &attributes, sizeof attributes, 0)));
}

class ruleset_builder {
public:
    ruleset_builder(const sandbox_rules& rules, std::vector<std::string>& listed) : rules_(rules), listed_(listed) {
        const int level = rules.landlock_level;
        handled_ = rights_of_level_2 | (level >= truncation_level ? may_truncate : 0) |
                   (level >= socket_file_level ? may_connect : 0);
        ruleset = create_ruleset(
            {.files = handled_, .scoped = level >= scoping_level ? scope_abstract_sockets | scope_signals : 0});
    }

    // A link is never followed: a command may have put it in the place of a folder that is granted.
    void grant(const std::string& path, std::uint64_t rights) const {
        const descriptor opened = open_without_links(path, O_PATH);
        struct stat facts {};
        if (!opened || ::fstat(opened.get(), &facts) < 0) return;
        add_rule(opened, rights & handled_ & (S_ISDIR(facts.st_mode) ? handled_ : rights_of_files));
    }

    /// All that is in `folder`, which ends in a slash, but for what is hidden. Landlock cannot grant a folder in part.
    void grant_reading(const std::string& folder) {  // NOLINT(misc-no-recursion): as deep as a hidden path is long.
        // The entries that are hidden, and those that hold something hidden.
        std::set<std::string_view> hidden;
        std::set<std::string_view> holding;
        for (const std::string_view path : rules_.hide) {
            if (!lies_in_as_written(path, folder)) continue;
            const std::size_t slash = path.find('/', folder.size());
            (slash == std::string_view::npos ? hidden : holding).insert(path.substr(0, slash).substr(folder.size()));
        }
        listed_.push_back(folder);
        folder_stream stream(open_without_links(folder, O_RDONLY | O_DIRECTORY));
        while (const dirent* entry = stream.next()) {
            const std::string_view name = &entry->d_name[0];
            if (entry->d_type == DT_LNK || hidden.contains(name)) continue;
            if (holding.contains(name)) {
                grant_reading(std::string(folder).append(name) + '/');
            } else {
                add_rule(descriptor(::openat(stream.number(), &entry->d_name[0], O_PATH | O_NOFOLLOW | O_CLOEXEC)),
                         may_read);
            }
        }
    }

    descriptor ruleset;

private:
    void add_rule(const descriptor& opened, std::uint64_t rights) const {
        const landlock_path_beneath_attr rule{rights, opened.get()};
        if (opened && rights != 0)
            ::syscall(SYS_landlock_add_rule, ruleset.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
    }

    const sandbox_rules& rules_;
    std::vector<std::string>& listed_;
    std::uint64_t handled_ = 0;
};

}  // namespace

descriptor make_ruleset(const sandbox_rules& rules, std::vector<std::string>& listed) {
    ruleset_builder builder(rules, listed);
    if (!builder.ruleset) return {};
    builder.grant("/", LANDLOCK_ACCESS_FS_READ_DIR);
    if (std::ranges::count(rules.hide, "/") == 0) builder.grant_reading("/");
    for (const std::string& path : rules.reveal) builder.grant(path, may_read);
    for (const std::string& path : rules.write) builder.grant(path, may_write);
    for (const std::string& path : rules.sockets) builder.grant(path, may_connect);
    return std::move(builder.ruleset);
}

bool enter_ruleset(int ruleset) {
    return ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && ::syscall(SYS_landlock_restrict_self, ruleset, 0) == 0;
}

}  // namespace whilst::os

#include "runtime/sandbox/keeper/sandbox.hpp"

#include "runtime/linux/system.hpp"
#include "runtime/process/start_steps.hpp"
#include "runtime/sandbox/keeper/enforcement.hpp"

#include <whilst/text.hpp>

#include <fcntl.h>
#include <sys/stat.h>

namespace whilst::keeper {

sandbox::sandbox(sandbox_rules rules) : rules_(std::move(rules)) {
    // Something may have cleared the temporary folders since.
    ::mkdir(rules_.temporary_folder.c_str(), 0700);
    // Expiry sees this lock. It is no `flock`, which would hold up a command that locks its TMPDIR.
    temporary_in_use_ = store::descriptor(::open(rules_.temporary_folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    const struct flock shared {
        .l_type = F_RDLCK
    };
    ::fcntl(temporary_in_use_.get(), F_OFD_SETLK, &shared);
    ruleset_ = os::make_ruleset(rules_, listed_);
    if (!ruleset_) throw error(errc::sandbox_unavailable, start_failure("make a Landlock ruleset"));
    fingerprint_ = fingerprint();
    std::tie(parent_end_, child_end_) = make_socket_pair(SOCK_SEQPACKET);
}

bool sandbox::enter() const {
    const auto fail = [this](const char* step) {
        os::send_with_descriptor(child_end_.get(), start_failure(step), -1);
        return false;
    };
    if (!os::protect_with_mounts(rules_))
        return fail("cover a hidden path inside a writable folder, which takes a mount");
    if (!os::drop_capabilities()) return fail("drop capabilities");
    if (!os::enter_ruleset(ruleset_.get())) return fail("enter Landlock");
    const store::descriptor listener = os::install_call_filter(rules_.landlock_level);
    if (!listener) return fail("filter system calls");
    ::setenv("TMPDIR", rules_.temporary_folder.c_str(), 1);
    return os::send_with_descriptor(child_end_.get(), "+", listener.get());
}

void sandbox::await_entry() {
    child_end_ = {};
    ruleset_ = {};
    std::string cause;
    store::descriptor listener = os::receive_with_descriptor(std::exchange(parent_end_, {}).get(), cause, 0);
    if (!listener) throw error(errc::sandbox_unavailable, cause.empty() ? "its shell ended first" : cause);
    broker_.emplace(std::move(listener), rules_);
}

// A rule or a mount is on an inode, and a folder that was listed may have gained a file.
std::string sandbox::fingerprint() const {
    std::string all;
    const auto add = [&all](const std::vector<std::string>& paths, bool with_time) {
        for (const std::string& path : paths) {
            struct stat facts {};
            ::lstat(path.c_str(), &facts);
            all += std::to_string(facts.st_ino) + ' ';
            if (with_time)
                all += std::to_string(facts.st_mtim.tv_sec) + '.' + std::to_string(facts.st_mtim.tv_nsec) + ' ';
        }
    };
    add(listed_, true);
    for (const auto* paths : {&rules_.write, &rules_.reveal, &rules_.read_only}) add(*paths, false);
    for (const std::string& path : rules_.hide) {
        if (lies_in_any(path, rules_.write)) add({path}, false);
    }
    return all;
}

std::string sandbox::explain_failure(std::string_view output, bool has_failed) const {
    constexpr std::array signs{"ermission denied",
                               "ead-only file system",
                               "peration not permitted",
                               "etwork is unreachable",
                               "not resolve",
                               "name resolution",
                               "resource busy",
                               "family not supported",
                               "EACCES",
                               "EPERM",
                               "EROFS",
                               "ENOTFOUND",
                               "EAI_AGAIN",
                               "ENETUNREACH",
                               "no new privileges",
                               "cross-device",
                               "UnknownHost",
                               "unable to create temporary"};
    const std::string& refused = broker_.value().refused();
    const auto is_in_output = [output](const char* sign) { return output.find(sign) != std::string_view::npos; };
    // git goes on, and exits with 0, when it cannot note a branch's upstream.
    const bool has_sign =
        has_failed ? std::ranges::any_of(signs, is_in_output) : is_in_output("could not write config file");
    if (refused.empty() && !has_sign) return {};
    return '[' + (refused.empty() ? "" : "A connection to " + text::printable(refused) + " was refused. ") +
           rules_.hint + "]\n";
}

}  // namespace whilst::keeper

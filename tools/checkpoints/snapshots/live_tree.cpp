#include "tools/checkpoints/snapshots/live_tree.hpp"

#include "runtime/linux/system.hpp"
#include "store/base/paths.hpp"
#include "tools/checkpoints/snapshots/hasher.hpp"

#include <whilst/text.hpp>

#include <climits>
#include <fmt/format.h>

#include <fcntl.h>
#include <sys/stat.h>

namespace whilst::tools::checkpointing {
namespace {

std::int64_t nanoseconds_in(const statx_timestamp& time) {
    // Unsigned, because a file's time can be set to any year.
    return static_cast<std::int64_t>(static_cast<std::uint64_t>(time.tv_sec) * 1'000'000'000U + time.tv_nsec);
}

void read_link(int folder, const char* name, entry& facts, packs* into) {
    std::string target(PATH_MAX, '\0');
    const auto size = ::readlinkat(folder, name, target.data(), target.size());
    if (size < 0 && !is_missing() && errno != EINVAL) fail_on_file("read", name);
    if (size < 0) {
        facts = {};
        return;
    }
    target.resize(static_cast<std::size_t>(size));
    hasher hash;
    hash.add(target);
    facts.hash = hash.finish();
    if (into != nullptr) into->add(facts.content = into->begin(), target);
}

}  // namespace

void fail_on_file(std::string_view action, std::string_view path) {
    const int cause = errno;
    const bool may_pass = std::ranges::count(std::array{ENOSPC, EDQUOT, EIO, ENOMEM, EMFILE, ENFILE}, cause) > 0;
    throw error(
        may_pass ? errc::storage_error : errc::file_error,
        fmt::format("cannot {} {}: {}", action, text::spelled_utf8(path), std::generic_category().message(cause)));
}

bool is_missing() {
    return errno == ENOENT || errno == ENOTDIR || errno == ELOOP || errno == ESTALE;
}

bool is_forbidden() {
    // A FUSE mount whose server has gone gives ENOTCONN.
    return errno == EACCES || errno == EPERM || errno == ENAMETOOLONG || errno == ENOTCONN;
}

std::optional<entry> examine(int folder, const char* name) {
    struct statx found {};
    const int flags = AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_EMPTY_PATH;
    if (::statx(folder, name, flags, STATX_BASIC_STATS | STATX_BTIME, &found) < 0) {
        if (is_missing()) return entry{};
        if (is_forbidden()) return std::nullopt;
        fail_on_file("examine", name);
    }
    entry facts{.what = S_ISREG(found.stx_mode)   ? kind::file
                        : S_ISLNK(found.stx_mode) ? kind::link
                        : S_ISDIR(found.stx_mode) ? kind::folder
                                                  : kind::special,
                .mode = found.stx_mode & 07777U,
                .owner = found.stx_uid,
                .group = found.stx_gid};
    if (!facts.has_bytes()) return facts;
    facts.names = found.stx_nlink;
    facts.size = found.stx_size;
    facts.inode = found.stx_ino;
    facts.modified_ns = nanoseconds_in(found.stx_mtime);
    facts.changed_ns = nanoseconds_in(found.stx_ctime);
    facts.born_ns = (found.stx_mask & STATX_BTIME) != 0 ? nanoseconds_in(found.stx_btime) : facts.modified_ns;
    return facts;
}

awaitable<void> read_content(int folder, const char* name, entry& facts, pacer& pace, packs* into) {
    if (facts.what == kind::link) co_return read_link(folder, name, facts, into);
    const store::descriptor file(::openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    if (!file) {
        // Another's lease on the file gives EAGAIN.
        if (!is_missing() && !is_forbidden() && errno != EAGAIN) fail_on_file("read", name);
        facts.covered = coverage::unreadable;
        if (is_missing()) facts = {};
        co_return;
    }
    // From before the reading, so that a write meanwhile shows as a change at the next look.
    facts = examine(file.get(), "").value_or(facts);
    if (facts.size > largest_saved_file) facts.covered = coverage::too_large;
    if (facts.what != kind::file || facts.size > largest_saved_file) co_return;

    hasher hash;
    if (into != nullptr) facts.content = into->begin();
    for (std::uint64_t done = 0; done < facts.size; done += packs::chunk) {
        const auto bytes = os::read_at(file.get(), done, std::min<std::uint64_t>(packs::chunk, facts.size - done));
        if (!bytes) fail_on_file("read", name);
        hash.add(*bytes);
        if (into != nullptr) into->add(facts.content, *bytes);
        if (pace.due()) co_await pace.rest();
    }
    facts.hash = hash.finish();
}

spot live_tree::find(std::string_view path) {
    parent_ = os::open_without_links(root_ / parent_of(path), O_PATH | O_DIRECTORY);
    if (!parent_ && !is_missing()) fail_on_file("reach", path);
    return {parent_.get(), std::string(last_component(path)), std::string(path)};
}

entry live_tree::look(std::string_view path) {
    const spot at = find(path);
    if (at.folder < 0) return {};
    const auto facts = examine(at.folder, at.name.c_str());
    if (!facts) fail_on_file("examine", path);
    return *facts;
}

awaitable<entry> live_tree::read(std::string path, pacer& pace, packs* into) {
    entry facts = look(path);
    const std::string name(last_component(path));
    if (facts.has_bytes()) co_await read_content(parent_.get(), name.c_str(), facts, pace, into);
    co_return facts;
}

std::vector<std::string> live_tree::list(std::string_view path) const {
    os::folder_stream stream(os::open_without_links(root_ / path, O_DIRECTORY));
    if (!stream) fail_on_file("list", path);
    std::vector<std::string> names;
    while (const dirent* found = stream.next()) names.emplace_back(found->d_name);
    return names;
}

}  // namespace whilst::tools::checkpointing

#include "tools/files/atomic_write.hpp"

#include "runtime/linux/system.hpp"
#include "store/base/ids.hpp"
#include "tools/locking.hpp"

#include <fmt/format.h>

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

namespace whilst::tools::files {
namespace {

/// Goes down one folder at a time, so that a link which appears meanwhile cannot lead the write elsewhere.
store::descriptor open_folder_made(const std::filesystem::path& folder, const location& where) {
    if (auto opened = os::open_without_links(folder, O_PATH | O_DIRECTORY)) return opened;
    if (errno != ENOENT) fail_to("write", where);
    const auto outer = open_folder_made(folder.parent_path(), where);
    const auto name = folder.filename();
    if (::mkdirat(outer.get(), name.c_str(), 0777) < 0 && errno != EEXIST) fail_to("make the folder of", where);
    store::descriptor made(::openat(outer.get(), name.c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (!made) fail_to("write", where);
    return made;
}

[[noreturn]] void refuse_changed(const location& where) {
    throw error(errc::file_changed, where.name() + " changed whilst it was being written; read it and try again");
}

/// A file's next version. Where the disk allows, it has no name in the user's folder until it is published.
class draft {
public:
    draft(const location& where, mode_t mode)
        : where_(where),
          folder_(open_folder_made(where.absolute.parent_path(), where)),
          file_(os::nameless_file(folder_.get(), mode)) {
        if (file_) return;
        name_ = name_beside();
        file_ =
            store::descriptor(::openat(folder_.get(), name_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
        if (!file_) fail_to("write in the folder of", where_);
    }
    draft(const draft&) = delete;
    draft& operator=(const draft&) = delete;
    ~draft() {
        if (!name_.empty()) ::unlinkat(folder_.get(), name_.c_str(), 0);
    }

    std::size_t write_some(std::string_view bytes) {
        const auto put = ::write(file_.get(), bytes.data(), bytes.size());
        if (put < 0) fail_to("write", where_);
        return static_cast<std::size_t>(put);
    }

    // In this order, since a change of owner clears set-id bits and capabilities.
    void take_after(const input_file& model) {
        const file_facts& wanted = model.facts();
        const file_facts present = facts();
        const bool has_owner = present.st_uid == wanted.st_uid && present.st_gid == wanted.st_gid;
        if (!has_owner && ::fchown(file_.get(), wanted.st_uid, wanted.st_gid) < 0) {
            fail_to("keep the owner and group of", where_);
        }
        if (!os::copy_attributes(model.descriptor(), file_.get())) fail_to("keep the attributes of", where_);
        if (facts().st_mode != wanted.st_mode && ::fchmod(file_.get(), wanted.st_mode & 07777U) < 0) {
            fail_to("keep the mode of", where_);
        }
    }

    void sync() {
        if (::fsync(file_.get()) < 0 && errno != EINVAL) fail_to("write", where_);
    }

    void publish_as_new() {
        if (!name_.empty()) return rename();
        if (os::link_file(file_.get(), folder_.get(), where_.absolute.filename().c_str())) return;
        if (errno == EEXIST) refuse_changed(where_);
        fail_to("write", where_);
    }

    /// A rename needs a name to start from, which is best in the state folder. That must be on the same disk.
    void publish_over(const std::filesystem::path& state_folder) {
        for (const auto& name : {(state_folder / (store::random_uuid() + ".write.tmp")).native(), name_beside()}) {
            if (name_.empty() && os::link_file(file_.get(), folder_.get(), name.c_str())) name_ = name;
        }
        if (name_.empty()) fail_to("write", where_);
        rename();
    }

    file_facts facts() const {
        file_facts found{};
        if (::fstat(file_.get(), &found) < 0) fail_to("examine", where_);
        return found;
    }

private:
    static std::string name_beside() { return ".whilst-" + store::random_uuid() + ".tmp"; }

    void rename() {
        const auto target = where_.absolute.filename();
        if (::renameat(folder_.get(), name_.c_str(), folder_.get(), target.c_str()) < 0) fail_to("write", where_);
        name_.clear();
    }

    const location& where_;
    store::descriptor folder_;
    store::descriptor file_;
    std::string name_;
};

// A rename asks only the folder's permission, and root may write anything; a file marked read-only means it anyway.
void require_replaceable(const location& where, const file_facts& facts) {
    if ((facts.st_mode & 0222U) == 0) throw error(errc::permission_denied, where.name() + " is read-only");
    if (::faccessat(AT_FDCWD, where.absolute.c_str(), W_OK, AT_EACCESS) < 0) fail_to("write", where);
    if (facts.st_nlink < 2) return;
    throw error(errc::file_error,
                fmt::format("{} is a hard link: the same file has {} names. To change them all, write it in place "
                            "with a shell command. To change only this one, first replace it with a copy.",
                            where.name(), facts.st_nlink));
}

bool is_undisturbed(const location& where, const input_file* found) {
    const auto now = examine(where);
    return !now || (found != nullptr && stamp(*now) == stamp(found->facts()));
}

}  // namespace

awaitable<input_file> open_for_change(const location& where, clock& time) {
    std::optional<input_file> file;
    const std::function<bool()> attempt = [&] {
        file.emplace(where);
        // A disk that has no such locks is left with the check before the rename.
        const bool is_held = ::flock(file->descriptor(), LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;
        return !is_held && is_undisturbed(where, &*file);
    };
    co_await retry_whilst_locked(attempt, "the file", time);
    co_return std::move(*file);
}

awaitable<file_facts> write_atomically(const storage& place, const location& where, std::string_view content,
                                       const input_file* replaced) {
    if (replaced != nullptr) require_replaceable(where, replaced->facts());
    draft next(where, replaced != nullptr ? 0600 : 0666);
    // One sync of a large file would hold the loop for all of its length.
    constexpr std::size_t most_unsynced = std::size_t{1} << 20U;
    while (!content.empty()) {
        content.remove_prefix(next.write_some(content.substr(0, most_unsynced)));
        if (content.empty()) break;
        next.sync();
        co_await yield();
    }
    if (replaced != nullptr) next.take_after(*replaced);
    next.sync();
    if (!is_undisturbed(where, replaced)) refuse_changed(where);
    if (replaced != nullptr) {
        next.publish_over(place.state_folder());
    } else {
        next.publish_as_new();
    }
    co_return next.facts();
}

}  // namespace whilst::tools::files

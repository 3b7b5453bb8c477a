#include "files/atomic_write.hpp"

#include <whilst/error.hpp>
#include <whilst/pacer.hpp>
#include <whilst/store/ids.hpp>

#include <cstdio>

#include <fcntl.h>

namespace whilst::tools::files {
namespace {

/// Goes down one folder at a time, so that a link which appears meanwhile cannot lead the write elsewhere.
store::descriptor open_parent(const std::filesystem::path& workspace, const location& place) {
    location reached{workspace};
    auto folder = open_exactly(reached, O_PATH | O_DIRECTORY);
    for (const auto& name : std::filesystem::path(place.relative).parent_path()) {
        reached = reached / name.native();
        if (::mkdirat(folder.get(), name.c_str(), 0777) < 0 && errno != EEXIST) fail_to("make the folder", reached);
        const int inner = ::openat(folder.get(), name.c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (inner < 0) fail_to("write inside", reached);
        folder = store::descriptor(inner);
    }
    return folder;
}

/// A temporary file beside its destination, which is removed unless it is published.
class draft {
public:
    draft(store::descriptor folder, const location& place, mode_t mode)
        : place_(place),
          folder_(std::move(folder)),
          file_(::openat(folder_.get(), name_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode)) {
        if (!file_) fail_to("write in the folder of", place_);
    }
    draft(const draft&) = delete;
    draft& operator=(const draft&) = delete;
    ~draft() {
        if (!published_) ::unlinkat(folder_.get(), name_.c_str(), 0);
    }

    std::size_t write_some(std::string_view bytes) {
        const auto put = ::write(file_.get(), bytes.data(), bytes.size());
        if (put < 0) fail_to("write", place_);
        return static_cast<std::size_t>(put);
    }

    void take_after(const file_facts& model) {
        // Only root may give a file away, but its group can often be kept. Set-id bits must not pass to a new owner.
        const bool same_owner = ::fchown(file_.get(), model.st_uid, model.st_gid) == 0;
        if (!same_owner) std::ignore = ::fchown(file_.get(), static_cast<uid_t>(-1), model.st_gid);
        if (::fchmod(file_.get(), model.st_mode & (same_owner ? 07777U : 0777U)) < 0) {
            fail_to("keep the mode of", place_);
        }
    }

    file_facts publish() {
        const auto target = place_.absolute.filename();
        if (::renameat(folder_.get(), name_.c_str(), folder_.get(), target.c_str()) < 0) fail_to("write", place_);
        published_ = true;
        file_facts facts{};
        if (::fstat(file_.get(), &facts) < 0) fail_to("examine", place_);
        return facts;
    }

private:
    const location& place_;
    std::string name_ = ".whilst-" + store::random_uuid() + ".tmp";
    store::descriptor folder_;
    store::descriptor file_;
    bool published_ = false;
};

// A rename asks only the folder's permission, and root may write anything; a file marked read-only means it anyway.
void require_writable(const location& place, const file_facts& facts) {
    if ((facts.st_mode & 0222U) == 0) throw error(errc::permission_denied, place.name() + " is read-only");
    if (::faccessat(AT_FDCWD, place.absolute.c_str(), W_OK, AT_EACCESS) < 0) fail_to("write", place);
}

void require_undisturbed(const location& place, const file_facts* replaced) {
    const auto now = examine(place);
    if (now && (replaced == nullptr || stamp(*now) != stamp(*replaced))) {
        throw error(errc::file_changed, place.name() + " changed whilst it was being written; read it and try again");
    }
}

}  // namespace

awaitable<file_facts> write_atomically(const std::filesystem::path& workspace, const location& place,
                                       std::string_view content, const file_facts* replaced) {
    if (replaced != nullptr) require_writable(place, *replaced);
    draft next(open_parent(workspace, place), place, replaced != nullptr ? 0600 : 0666);
    for (pacer pace; !content.empty();) {
        content.remove_prefix(next.write_some(content.substr(0, chunk_size)));
        if (pace.due()) co_await pace.rest();
    }
    if (replaced != nullptr) next.take_after(*replaced);
    require_undisturbed(place, replaced);
    co_return next.publish();
}

}  // namespace whilst::tools::files

#include "tools/checkpoints/undo/draft.hpp"

#include "runtime/linux/system.hpp"

#include <fcntl.h>
#include <sys/stat.h>

namespace whilst::tools::checkpointing {

draft::draft(const spot& at) : at_(at) {
    ::unlinkat(at_.folder, name, 0);
}

draft::~draft() {
    if (!is_published_) ::unlinkat(at_.folder, name, 0);
}

void draft::make_link(const std::string& target) {
    if (::symlinkat(target.c_str(), at_.folder, name) < 0) fail_on_file("write", at_.path);
}

void draft::make_file() {
    file_ = store::descriptor(::openat(at_.folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (!file_) fail_on_file("write", at_.path);
}

void draft::write(std::string_view bytes) {
    const bool is_hole = bytes.size() == packs::chunk && bytes.find_first_not_of('\0') == std::string_view::npos;
    if (is_hole) size_ += bytes.size();
    while (!is_hole && !bytes.empty()) {
        const auto put = ::pwrite(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(size_));
        if (put < 0) fail_on_file("write", at_.path);
        bytes.remove_prefix(static_cast<std::size_t>(put));
        size_ += static_cast<std::size_t>(put);
    }
}

void draft::finish_as(const entry& wanted) {
    // Only root may give a file away, and anyone else is better served by the file than by a refusal.
    std::ignore = ::fchownat(at_.folder, name, wanted.owner, wanted.group, AT_SYMLINK_NOFOLLOW);
    if (!file_) return;
    const bool may_end_in_hole = size_ > 0 && size_ % packs::chunk == 0;
    if (may_end_in_hole && ::ftruncate(file_.get(), static_cast<off_t>(size_)) < 0) fail_on_file("write", at_.path);
    if (examine(at_.folder, at_.name.c_str()).value_or(entry{}).what == kind::file) {
        const store::descriptor replaced(
            ::openat(at_.folder, at_.name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
        if (replaced) os::copy_attributes(replaced.get(), file_.get());
    }
    // A disk that has no modes refuses them all.
    if (::fchmod(file_.get(), wanted.mode) < 0 && errno != EPERM) fail_on_file("set the mode of", at_.path);
}

void draft::date(std::int64_t modified_ns) {
    const std::array<timespec, 2> times{{{0, UTIME_OMIT}, {modified_ns / 1'000'000'000, modified_ns % 1'000'000'000}}};
    ::futimens(file_.get(), times.data());
}

void draft::sync() {
    if (file_ && ::fsync(file_.get()) < 0 && errno != EINVAL) fail_on_file("write", at_.path);
}

void draft::publish() {
    // A shared disk may tell of its being full only now.
    if (file_ && ::close(file_.release()) < 0) fail_on_file("write", at_.path);
    if (::renameat(at_.folder, name, at_.folder, at_.name.c_str()) < 0) fail_on_file("replace", at_.path);
    is_published_ = true;
}

}  // namespace whilst::tools::checkpointing

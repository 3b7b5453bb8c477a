#include "runtime/linux/system.hpp"
#include "store/base/file_system.hpp"

#include <whilst/error.hpp>

#include <cstdio>
#include <system_error>

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

namespace whilst::store {
namespace {

[[noreturn]] void fail_on(std::string_view action, const path& name, int cause = errno) {
    const std::string reason =
        cause == ELOOP ? "it is a symbolic link, or inside one" : std::generic_category().message(cause);
    throw error(errc::storage_error, "cannot " + std::string(action) + " " + name.native() + ": " + reason);
}

/// Empty if there is no such file.
descriptor open_without_links(const path& name, int flags) {
    // Without O_NONBLOCK, a FIFO in a record's place would hang us.
    descriptor opened = os::open_without_links(name, flags | O_NONBLOCK, (flags & O_CREAT) != 0 ? 0600 : 0);
    if (!opened && errno != ENOENT) fail_on("open", name);
    return opened;
}

std::int64_t nanoseconds_of(const timespec& time) {
    return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

std::int64_t booted_at_ns() {
    timespec now{};
    timespec uptime{};
    ::clock_gettime(CLOCK_REALTIME, &now);
    ::clock_gettime(CLOCK_BOOTTIME, &uptime);
    return nanoseconds_of(now) - nanoseconds_of(uptime);
}

class native_file : public file {
public:
    native_file(descriptor opened, path name) : descriptor_(std::move(opened)), name_(std::move(name)) {}

    std::string read(std::uint64_t offset, std::size_t size) override {
        auto bytes = os::read_at(descriptor_.get(), offset, size);
        if (!bytes) fail_on("read", name_);
        return std::move(*bytes);
    }

    void write(std::uint64_t offset, std::string_view bytes) override {
        while (!bytes.empty()) {
            const auto put = ::pwrite(descriptor_.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
            if (put < 0) fail_on("write", name_);
            bytes.remove_prefix(static_cast<std::size_t>(put));
            offset += static_cast<std::size_t>(put);
        }
    }

    void truncate(std::uint64_t size) override {
        if (::ftruncate(descriptor_.get(), static_cast<off_t>(size)) < 0) fail_on("shorten", name_);
    }

    std::uint64_t size() override {
        struct stat found {};
        if (::fstat(descriptor_.get(), &found) < 0) fail_on("examine", name_);
        if (!S_ISREG(found.st_mode)) throw error(errc::damaged_file, name_.native() + " is not a regular file");
        return static_cast<std::uint64_t>(found.st_size);
    }

    bool has_its_name() override { return os::is_same_file(descriptor_.get(), name_); }

    void sync() override {
        if (::fdatasync(descriptor_.get()) < 0) fail_on("sync", name_);
    }

    // An flock cannot be seen without being taken, so its holder also shows a record lock, which can.
    bool try_lock() override {
        if (::flock(descriptor_.get(), LOCK_EX | LOCK_NB) < 0) {
            if (errno != EWOULDBLOCK) fail_on("lock", name_);
            return false;
        }
        if (!set_record_lock(F_RDLCK)) fail_on("lock", name_);
        return true;
    }

    void unlock() override {
        set_record_lock(F_UNLCK);
        ::flock(descriptor_.get(), LOCK_UN);
    }

    bool is_locked() override {
        struct flock wanted = {.l_type = F_WRLCK};
        if (::fcntl(descriptor_.get(), F_OFD_GETLK, &wanted) < 0) fail_on("examine", name_);
        return wanted.l_type != F_UNLCK;
    }

private:
    bool set_record_lock(short type) {
        struct flock whole_file = {.l_type = type};
        return ::fcntl(descriptor_.get(), F_OFD_SETLK, &whole_file) == 0;
    }

    descriptor descriptor_;
    path name_;
};

class native_files : public file_system {
public:
    std::unique_ptr<file> open(const path& name, open_mode mode) override {
        const int flags = mode == open_mode::read ? O_RDONLY : mode == open_mode::update ? O_RDWR : O_RDWR | O_CREAT;
        auto opened = open_without_links(name, flags);
        return opened ? std::make_unique<native_file>(std::move(opened), name) : nullptr;
    }

    std::optional<file_status> status(const path& name) override {
        struct stat found {};
        if (::lstat(name.c_str(), &found) < 0) {
            if (errno == ENOENT || errno == ENOTDIR) return std::nullopt;
            fail_on("examine", name);
        }
        return file_status{.size = static_cast<std::uint64_t>(found.st_size),
                           .modified_ns = nanoseconds_of(found.st_mtim),
                           .predates_boot = nanoseconds_of(found.st_mtim) < booted_at_ns(),
                           .is_private = found.st_uid == ::geteuid() && (found.st_mode & 0077U) == 0};
    }

    void rename(const path& from, const path& to) override {
        if (::rename(from.c_str(), to.c_str()) < 0) fail_on("replace", to);
    }

    void remove(const path& name) override {
        const auto folder = open_without_links(name.parent_path(), O_DIRECTORY);
        if (folder && ::unlinkat(folder.get(), name.filename().c_str(), 0) < 0 && errno != ENOENT) {
            fail_on("remove", name);
        }
    }

    bool make_folder(const path& name) override {
        if (open_without_links(name, O_DIRECTORY)) return false;
        if (::mkdir(name.c_str(), 0700) == 0) return true;
        if (errno != EEXIST) fail_on("create", name);
        return false;
    }

    void remove_folder(const path& name) override {
        if (::rmdir(name.c_str()) < 0 && errno != ENOENT && errno != ENOTEMPTY) fail_on("remove", name);
    }

    void sync_folder(const path& name) override {
        const auto folder = open_without_links(name, O_DIRECTORY);
        // Some shared and FUSE disks cannot sync a folder, and say so with EINVAL.
        if (!folder || (::fsync(folder.get()) < 0 && errno != EINVAL)) fail_on("sync", name);
    }

    std::vector<std::string> list(const path& folder) override {
        std::vector<std::string> names;
        auto opened = open_without_links(folder, O_DIRECTORY);
        if (!opened) return names;
        os::folder_stream stream(std::move(opened));
        if (!stream) fail_on("list", folder);
        while (const dirent* entry = stream.next()) names.emplace_back(entry->d_name);
        return names;
    }

    // An inode's number is given again once it is freed, but with another birth time and generation. The device is left
    // out, since its number can change at each boot.
    std::string identity(const path& folder) override {
        const descriptor opened = os::open_without_links(folder, O_DIRECTORY);
        struct statx found {};
        if (!opened || ::statx(opened.get(), "", AT_EMPTY_PATH, STATX_INO | STATX_BTIME, &found) < 0) return {};
        long generation = 0;
        const bool has_generation = ::ioctl(opened.get(), FS_IOC_GETVERSION, &generation) == 0;
        if ((found.stx_mask & STATX_BTIME) == 0 && !has_generation) return {};
        return std::to_string(found.stx_ino) + " " + std::to_string(generation) + " " +
               std::to_string(found.stx_btime.tv_sec) + "." + std::to_string(found.stx_btime.tv_nsec);
    }
};

}  // namespace

std::shared_ptr<file_system> native_file_system() {
    return std::make_shared<native_files>();
}

}  // namespace whilst::store

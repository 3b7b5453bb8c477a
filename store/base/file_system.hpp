#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace whilst::store {

using path = std::filesystem::path;

struct file_status {
    std::uint64_t size = 0;
    std::int64_t modified_ns = 0;
    bool predates_boot = false;  ///< It was last written before the machine started.
    bool is_private = false;     ///< It is this user's, and closed to all others.

    /// In milliseconds, as `unix_time` is.
    std::int64_t modified_at() const { return modified_ns / 1'000'000; }
};

/// An open regular file. Destroying it closes it and releases its lock.
class file {
public:
    virtual ~file() = default;

    /// Fewer bytes than `size` means the end of the file.
    virtual std::string read(std::uint64_t offset, std::size_t size) = 0;
    /// Writes everything or throws, in which case a part may have been written.
    virtual void write(std::uint64_t offset, std::string_view bytes) = 0;
    virtual void truncate(std::uint64_t size) = 0;
    virtual std::uint64_t size() = 0;
    virtual void sync() = 0;
    /// Whether the name that it was opened by still leads to it.
    virtual bool has_its_name() = 0;

    /// Takes an exclusive lock that dies with its holder. Never waits.
    virtual bool try_lock() = 0;
    virtual void unlock() = 0;
    /// Whether another holds the lock. Override it with a look that cannot make somebody's `try_lock` fail.
    virtual bool is_locked() {
        if (!try_lock()) return true;
        unlock();
        return false;
    }
};

enum class open_mode {
    read,    ///< An existing file.
    update,  ///< An existing file, for writing too.
    create,  ///< As `update`, but a missing file is made, private to the user.
};

/// The one seam through which stored state is read and written, so that tests can fail any operation.
///
/// Paths are absolute and may pass through no symbolic link. A failure is a `whilst::error` with the code
/// `storage_error` and a message that names the path and the cause.
class file_system {
public:
    virtual ~file_system() = default;

    /// Null if the file, or for `create` its folder, does not exist.
    virtual std::unique_ptr<file> open(const path& name, open_mode mode) = 0;
    virtual std::optional<file_status> status(const path& name) = 0;
    virtual void rename(const path& from, const path& to) = 0;
    /// A missing file is no failure.
    virtual void remove(const path& name) = 0;
    /// Makes one folder, private to the user. False if it was there already.
    virtual bool make_folder(const path& name) = 0;
    /// Removes a folder if it is there and is empty.
    virtual void remove_folder(const path& name) = 0;
    /// Makes the folder's entries durable.
    virtual void sync_folder(const path& name) = 0;
    /// The names in a folder, in no order. A missing folder has none.
    virtual std::vector<std::string> list(const path& folder) = 0;
    /// What a folder keeps when it is renamed, and no later folder gets. Empty if it is missing or the disk cannot say.
    virtual std::string identity(const path& /*folder*/) { return {}; }
};

/// The operating system's. The runtime library defines it.
std::shared_ptr<file_system> native_file_system();

}  // namespace whilst::store

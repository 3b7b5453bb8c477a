#pragma once

#include <whilst/store/file_system.hpp>

#include <memory>
#include <string_view>
#include <utility>

namespace whilst::store {

/// A file whose content is no longer wanted, kept to be written again. It is removed if it never is.
///
/// Freeing a file and making another costs more than the write: the disk may be told to discard the block, and ext4
/// without a journal steps over every inode freed in the last minute each time that it makes a file.
class spent_file {
public:
    spent_file() = default;
    spent_file(std::shared_ptr<file_system> files, path name) : files_(std::move(files)), name_(std::move(name)) {}
    spent_file(spent_file&&) noexcept = default;
    spent_file& operator=(spent_file other) noexcept;
    ~spent_file();

    /// Moves it to `name`, which only the caller may write, and makes `bytes` its durable content.
    /// False, with nothing left at `name`, if it has gone or somebody may still be reading it.
    bool rewrite_as(const path& name, std::string_view bytes);
    /// Its name, or nothing, for another process to take over.
    path release() { return std::exchange(files_, nullptr) ? name_ : path(); }

private:
    std::shared_ptr<file_system> files_;  ///< Null if there is no file.
    path name_;
};

}  // namespace whilst::store

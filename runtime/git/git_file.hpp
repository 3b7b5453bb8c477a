#pragma once

#include "store/base/descriptor.hpp"

#include <filesystem>
#include <string>

namespace whilst::git {

/// One of git's files. If it is missing, or is no regular file, it is empty. Failures throw `file_error`.
class git_file {
public:
    explicit git_file(std::filesystem::path name);

    std::size_t size() const { return size_; }
    /// The next `count` bytes, or as many as are left.
    std::string read(std::size_t count);

private:
    std::filesystem::path name_;
    store::descriptor descriptor_;
    std::size_t size_ = 0;
};

/// A whole text file, without a UTF-8 mark. Throws if it cannot be read, or is over 1 MiB.
std::string read_file(const std::filesystem::path& name);
/// The same, but a larger file is cut, and an unreadable one is empty.
std::string read_start_if_able(const std::filesystem::path& name);

}  // namespace whilst::git

#include "runtime/git/git_file.hpp"

#include "store/base/strings.hpp"

#include <whilst/error.hpp>

#include <fcntl.h>

namespace whilst::git {
namespace {

constexpr std::size_t largest_text = std::size_t{1} << 20U;

[[noreturn]] void fail_to_read(const std::filesystem::path& name, int cause = errno) {
    throw error(errc::file_error, "cannot read " + name.native() + ": " + std::generic_category().message(cause));
}

}  // namespace

git_file::git_file(std::filesystem::path name) : name_(std::move(name)) {
    std::error_code not_regular;
    const auto size = file_size(name_, not_regular);
    if (not_regular) return;
    size_ = size;
    // A pipe may have taken the file's place meanwhile, and must not block the loop.
    descriptor_ = store::descriptor(::open(name_.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    if (!descriptor_) fail_to_read(name_);
}

std::string git_file::read(std::size_t count) {
    std::string bytes(std::min(count, size_), '\0');
    const auto got = bytes.empty() ? 0 : ::read(descriptor_.get(), bytes.data(), bytes.size());
    if (got < 0) fail_to_read(name_);
    bytes.resize(static_cast<std::size_t>(got));
    return bytes;
}

std::string read_file(const std::filesystem::path& name) {
    git_file file(name);
    if (file.size() > largest_text) throw error(errc::file_error, name.native() + " is over 1 MiB");
    return std::string(text::without_utf8_mark(file.read(largest_text)));
}

std::string read_start_if_able(const std::filesystem::path& name) {
    try {
        return std::string(text::without_utf8_mark(git_file(name).read(largest_text)));
    } catch (const error&) {
        return {};
    }
}

}  // namespace whilst::git

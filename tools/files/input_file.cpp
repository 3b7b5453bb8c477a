#include "tools/files/input_file.hpp"

#include "runtime/linux/system.hpp"

#include <whilst/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <system_error>

#include <fcntl.h>

namespace whilst::tools::files {
namespace {

errc code_of_errno(int cause) {
    switch (cause) {
        case ENOENT:
        case ENOTDIR: return errc::file_not_found;
        case EACCES:
        case EPERM:
        case EROFS: return errc::permission_denied;
        case ELOOP: return errc::path_escape;
        case ENAMETOOLONG: return errc::invalid_arguments;
        default: return errc::file_error;
    }
}

void require_regular(const location& where, const file_facts& facts) {
    if (S_ISDIR(facts.st_mode))
        throw error(errc::invalid_arguments, where.name() + " is a folder; glob lists its files");
    if (!S_ISREG(facts.st_mode)) {
        throw error(errc::invalid_arguments, where.name() + " is a pipe, socket or device, not a regular file");
    }
}

/// Merely opening a pipe or device has effects, so this looks first.
location unless_irregular(location where) {
    if (const auto facts = examine(where)) require_regular(where, *facts);
    return where;
}

}  // namespace

void fail_to(std::string_view action, const location& where, int cause) {
    throw error(code_of_errno(cause),
                fmt::format("cannot {} {}: {}", action, where.name(), std::generic_category().message(cause)));
}

store::descriptor open_exactly(const location& where, int flags) {
    auto opened = os::open_without_links(where.absolute, flags);
    if (!opened) fail_to("open", where);
    return opened;
}

std::optional<file_facts> examine(const location& where) {
    file_facts facts{};
    if (::lstat(where.absolute.c_str(), &facts) == 0) return facts;
    if (errno != ENOENT && errno != ENOTDIR) fail_to("examine", where);
    return std::nullopt;
}

std::string stamp(const file_facts& facts) {
    return fmt::format("{} {} {}.{} {}.{}", facts.st_size, facts.st_ino, facts.st_mtim.tv_sec, facts.st_mtim.tv_nsec,
                       facts.st_ctim.tv_sec, facts.st_ctim.tv_nsec);
}

input_file::input_file(location where) : input_file(unless_irregular(std::move(where)), listed_as_regular{}) {}

input_file::input_file(location where, listed_as_regular /*seen*/) : where_(std::move(where)) {
    descriptor_ = open_exactly(where_, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    // The file may have been swapped since it was seen.
    if (::fstat(descriptor_.get(), &facts_) < 0) fail_to("examine", where_);
    require_regular(where_, facts_);
}

std::string input_file::read(std::uint64_t offset, std::size_t count) const {
    auto bytes =
        os::read_at(descriptor_.get(), offset, std::min<std::uint64_t>(count, size() - std::min(offset, size())));
    if (!bytes) fail_to("read", where_);
    return std::move(*bytes);
}

void input_file::require_holdable() const {
    if (size() > whole_file_limit) {
        throw error(errc::invalid_arguments, where_.name() + " is over 16 MiB; change it with a shell command");
    }
}

std::string input_file::read_whole() const {
    require_holdable();
    return read(0, whole_file_limit);
}

awaitable<std::string> input_file::read_whole_paced() const {
    require_holdable();
    std::string bytes;
    bytes.reserve(size());
    for (pacer pace;;) {
        const std::string chunk = read(bytes.size(), chunk_size);
        bytes += chunk;
        if (chunk.size() < chunk_size) co_return bytes;
        if (pace.due()) co_await pace.rest();
    }
}

}  // namespace whilst::tools::files

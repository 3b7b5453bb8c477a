#pragma once

#include "store/base/descriptor.hpp"
#include "tools/files/location.hpp"

#include <whilst/async.hpp>

#include <cerrno>
#include <cstdint>
#include <optional>
#include <string>

#include <sys/stat.h>

namespace whilst::tools::files {

/// How much is read or written at a time.
inline constexpr std::size_t chunk_size = std::size_t{64} << 10U;
/// The largest file that is held in memory to be edited, or read whole to be recognised again.
inline constexpr std::size_t whole_file_limit = std::size_t{16} << 20U;

using file_facts = struct ::stat;

/// Throws the tool error for `cause`, an `errno` value.
[[noreturn]] void fail_to(std::string_view action, const location& where, int cause = errno);

/// Fails if a link has appeared on the way since `where` was located.
store::descriptor open_exactly(const location& where, int flags);

/// Nothing if there is no such file.
std::optional<file_facts> examine(const location& where);

/// Differs once a file has been written, touched or replaced, unless all in one tick of the file system's clock.
std::string stamp(const file_facts& facts);

/// A regular file, as long as it was when it was opened.
class input_file {
public:
    /// Throws for a folder, pipe, socket or device, without opening it.
    explicit input_file(location where);
    /// For a file that its folder's listing has shown to be regular, which spares a second look before it is opened.
    struct listed_as_regular {};
    input_file(location where, listed_as_regular);

    const location& where() const { return where_; }
    int descriptor() const { return descriptor_.get(); }
    const file_facts& facts() const { return facts_; }
    std::uint64_t size() const { return static_cast<std::uint64_t>(facts_.st_size); }

    /// Fewer bytes than `count` means the end of the file.
    std::string read(std::uint64_t offset, std::size_t count) const;
    /// Throws past `whole_file_limit`.
    std::string read_whole() const;
    /// The same, in slices between which the loop runs.
    awaitable<std::string> read_whole_paced() const;

private:
    void require_holdable() const;

    location where_;
    file_facts facts_{};
    store::descriptor descriptor_;
};

}  // namespace whilst::tools::files

#pragma once

#include <boost/describe.hpp>

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace whilst::tools::checkpointing {

/// Where some bytes are in the packs.
struct object {
    std::int64_t pack = 0;  ///< 0 if they are nowhere.
    std::uint64_t offset = 0;
    std::uint64_t size = 0;

    bool operator==(const object&) const = default;
};
BOOST_DESCRIBE_STRUCT(object, (), (pack, offset, size))

/// The numbers of these two are stored.
enum class kind : std::uint8_t { absent, file, link, folder, special };
/// Whether a checkpoint keeps a path's content, or else why it only notes the path's size and times.
enum class coverage : std::uint8_t {
    saved,
    ignored,
    repository,  ///< A nested repository or a submodule.
    inside,      ///< Of an ignored folder, a repository or an added folder.
    too_large,
    unreadable,
};

using digest = std::array<unsigned char, 32>;

inline constexpr std::uint64_t largest_saved_file = std::uint64_t{16} << 20U;

/// One path at one moment. A folder has only its kind, coverage, mode and owners.
struct entry {
    kind what = kind::absent;
    coverage covered = coverage::saved;
    std::uint32_t mode = 0;
    std::uint32_t owner = 0;
    std::uint32_t group = 0;
    std::uint32_t names = 0;  ///< Its hard links.
    std::uint64_t size = 0;
    std::uint64_t inode = 0;
    std::int64_t modified_ns = 0;
    std::int64_t changed_ns = 0;
    std::int64_t born_ns = 0;  ///< `modified_ns`, on a disk that does not say.
    digest hash{};             ///< SHA-256 of a file's bytes or a link's target. Zeros if they were not read.
    object content{};

    bool operator==(const entry&) const = default;

    bool exists() const { return what != kind::absent; }
    bool is_folder() const { return what == kind::folder; }
    bool has_bytes() const { return what == kind::file || what == kind::link; }
    bool has_hash() const { return hash != digest{}; }
    bool has_copy() const { return content.pack != 0; }
    /// Tells a version of a file from every other, under whatever name it has. Empty for no file.
    std::string stamp() const;
    /// The same, and its mode.
    std::string version() const;
};

/// Whether there is nothing to restore between the two. Bytes that were not read are judged by size and time.
bool is_same(const entry& one, const entry& other);

struct change {
    std::string path;  ///< From the workspace, or absolute in an added folder.
    entry from;
    entry to;
};

/// Without a final slash. The workspace itself is `.`.
std::string_view parent_of(std::string_view path);

}  // namespace whilst::tools::checkpointing

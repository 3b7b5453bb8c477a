#include "runtime/git/git_index.hpp"

#include "runtime/git/config.hpp"

#include <whilst/error.hpp>

#include <boost/algorithm/hex.hpp>
#include <climits>

#include <algorithm>

namespace whilst::git {
namespace {

constexpr std::size_t largest_index = std::size_t{256} << 20U;
constexpr std::size_t index_chunk = std::size_t{64} << 10U;
/// An entry's times, device, inode, mode, owner, group and size.
constexpr std::size_t entry_facts_size = 40;
constexpr std::size_t mode_offset = 24;
constexpr unsigned has_more_flags = 0x4000;

class index_cursor {
public:
    explicit index_cursor(std::string_view bytes) : rest_(bytes) {}

    std::size_t left() const { return rest_.size(); }

    std::string_view take(std::size_t size) {
        if (size > rest_.size()) throw error(errc::file_error, "git's index is damaged, or of an unknown version");
        return std::exchange(rest_, rest_.substr(size)).substr(0, size);
    }

    std::size_t take_number(std::size_t size) {
        std::size_t number = 0;
        for (const unsigned char byte : take(size)) number = number << 8U | byte;
        return number;
    }

    /// Replaces the previous entry's path with the next one's.
    staged_entry take_entry(std::size_t version, std::size_t hash_size, std::string& path) {
        const std::size_t before = left();
        const std::string_view mode = take(entry_facts_size).substr(mode_offset, 4);
        const std::string_view hash = take(hash_size);
        if ((take_number(2) & has_more_flags) != 0) take(2);
        path.resize(version == 4 ? path.size() - std::min(path.size(), take_varying_number()) : 0);
        path += take(rest_.find('\0'));
        take(version == 4 ? 1 : 8 - (before - left()) % 8);
        return {path, mode, hash};
    }

private:
    std::size_t take_varying_number() {
        for (std::size_t number = 0;; number = (number + 1) << 7U) {
            const std::size_t byte = take_number(1);
            number |= byte & 0x7FU;
            if (byte < 0x80) return number;
        }
    }

    std::string_view rest_;
};

/// Gives the name of the file that holds the rest of a split index, if this is one.
awaitable<std::string> read_index_file(std::filesystem::path name, std::size_t hash_size, pacer& pace,
                                       const entry_handler& on_entry) {
    const auto file = open_file(name);
    if (!file) co_return "";
    const std::uint64_t size = file->size();
    if (size > largest_index) throw error(errc::file_error, "git's index is over 256 MiB");
    std::string bytes;
    bytes.reserve(size);
    for (std::size_t offset = 0; offset < size; offset += index_chunk) {
        bytes += file->read(offset, index_chunk);
        if (pace.due()) co_await pace.rest();
    }

    index_cursor cursor(bytes);
    const bool is_index = cursor.take(4) == "DIRC";
    const std::size_t version = cursor.take_number(4);
    if (!is_index || version < 2 || version > 4) throw error(errc::file_error, "git's index is of an unknown version");
    std::string path;
    for (std::size_t count = cursor.take_number(4); count > 0; --count) {
        const staged_entry entry = cursor.take_entry(version, hash_size, path);
        if (path.size() < PATH_MAX) on_entry(entry);
        if (pace.due()) co_await pace.rest();
    }
    while (cursor.left() > hash_size) {
        const bool is_link = cursor.take(4) == "link";
        const std::string_view extension = cursor.take(cursor.take_number(4));
        if (is_link)
            co_return "sharedindex." + boost::algorithm::hex_lower(std::string(extension.substr(0, hash_size)));
    }
    co_return "";
}

}  // namespace

awaitable<bool> read_index(const repository& found, pacer& pace, const entry_handler& on_entry) {
    const std::size_t hash_size = settings_of(found).hash_size;
    const std::string shared = co_await read_index_file(found.own_folder / "index", hash_size, pace, on_entry);
    if (shared.empty()) co_return true;
    co_await read_index_file(found.own_folder / shared, hash_size, pace, on_entry);
    co_return false;
}

awaitable<void> git_index::load(const repository& found, pacer& pace) {
    const entry_handler add = [this](const staged_entry& entry) { paths_.emplace_back(entry.path); };
    const bool is_sorted = co_await read_index(found, pace, add);
    if (!is_sorted) std::ranges::sort(paths_);
}

bool git_index::tracks(std::string_view path) const {
    const std::string inside = std::string(path) + '/';
    const auto next = std::ranges::lower_bound(paths_, inside);
    return (next != paths_.end() && next->starts_with(inside)) || std::binary_search(paths_.begin(), next, path);
}

}  // namespace whilst::git

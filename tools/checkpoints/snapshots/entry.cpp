#include "tools/checkpoints/snapshots/entry.hpp"

#include <fmt/format.h>

namespace whilst::tools::checkpointing {

std::string entry::stamp() const {
    return has_bytes() ? fmt::format("{:x}-{:x}-{:x}", inode, size, modified_ns) : "";
}

std::string entry::version() const {
    return has_bytes() ? fmt::format("{}-{:o}", stamp(), mode) : "";
}

bool is_same(const entry& one, const entry& other) {
    if (one.what != other.what || one.mode != other.mode) return false;
    if (one.has_hash() && other.has_hash()) return one.hash == other.hash;
    return one.size == other.size && one.modified_ns == other.modified_ns;
}

std::string_view parent_of(std::string_view path) {
    const std::size_t slash = path.rfind('/');
    return slash == std::string_view::npos ? "." : path.substr(0, slash);
}

}  // namespace whilst::tools::checkpointing

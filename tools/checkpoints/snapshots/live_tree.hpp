#pragma once

#include "store/base/descriptor.hpp"
#include "tools/checkpoints/snapshots/packs.hpp"

/// Reads files as they are now. No link is ever followed, so a step cannot lead a checkpoint or an undo elsewhere.
namespace whilst::tools::checkpointing {

/// Throws for `errno`: `storage_error` if the machine is short of something, so that a later try may work, and
/// otherwise `file_error`.
[[noreturn]] void fail_on_file(std::string_view action, std::string_view path);

/// Whether `errno` says that nothing is at a path, or that something on the way is no folder.
bool is_missing();
/// Whether it says that we may not look there.
bool is_forbidden();

/// A name in an open folder.
struct spot {
    int folder = -1;  ///< Negative if there is no such folder.
    std::string name;
    std::string path;  ///< For messages.
};

/// Without its hash or content. Nothing if `is_forbidden`.
std::optional<entry> examine(int folder, const char* name);

/// Gives a file or a link its hash and, if there is an `into`, a copy there. The entry is brought up to date, and so
/// may turn out to be absent, too large or unreadable.
awaitable<void> read_content(int folder, const char* name, entry& facts, pacer& pace, packs* into = nullptr);

/// Paths from a folder.
class live_tree {
public:
    explicit live_tree(std::filesystem::path root) : root_(std::move(root)) {}

    const std::filesystem::path& root() const { return root_; }
    /// Its descriptor is valid until the next call.
    spot find(std::string_view path);
    entry look(std::string_view path);
    /// The same, with a hash unless it is too large or unreadable, and with a copy if there is an `into`.
    awaitable<entry> read(std::string path, pacer& pace, packs* into = nullptr);
    /// The names in a folder.
    std::vector<std::string> list(std::string_view path) const;

private:
    std::filesystem::path root_;
    store::descriptor parent_;
};

}  // namespace whilst::tools::checkpointing

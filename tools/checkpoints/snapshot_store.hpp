#pragma once

#include "store/base/file_system.hpp"
#include "tools/git_runner.hpp"

#include <map>

namespace whilst::tools {

/// The tree at one moment.
struct snapshot {
    std::string tree;
    std::int64_t taken_at = 0;
    /// What was there and is not in it: ignored paths, of which a folder ends in `/`, and files that are too large.
    std::vector<std::string> left_out;
    std::vector<std::string> too_large;
    std::vector<std::string> repositories;  ///< Those inside the workspace, which are left out too.
    std::string head;                       ///< The user's branch and commit, for people.

    bool omits(std::string_view path) const;
};

struct file_change {
    char kind = 0;  ///< `A` if it was added, `D` if it was deleted, and otherwise another letter.
    std::string old_blob;
    std::string new_blob;
};

/// A private git repository, in the state folder, whose working tree is the user's. It stores files byte for byte.
/// Await `lock` before any other use. Paths are relative to the workspace.
class snapshot_store {
public:
    snapshot_store(const storage& place, const supervisor& jobs, confinement* sandbox);

    const std::filesystem::path& workspace() const { return place_.workspace; }

    awaitable<void> lock();

    /// Starts afresh if the store is too old or has grown too large, which forgets every snapshot.
    awaitable<void> expire();

    awaitable<snapshot> take();

    /// Leaves what has come to be ignored out of the next snapshot, since git goes on tracking such a file.
    awaitable<void> forget_ignored();

    awaitable<std::map<std::string, file_change>> changes(std::string from_tree, std::string to_tree);

    awaitable<void> restore(std::string tree, std::vector<std::string> paths);

    /// What the owner wants kept with the store. `save` makes it last.
    json::object notes;
    void save();

private:
    awaitable<void> create();
    awaitable<std::string> git(std::string script, bool writes_workspace = false);
    awaitable<std::string> sort_changes(std::vector<std::string> paths, snapshot& taken);
    void write_list(const char* name, std::string_view bytes) const;
    std::vector<std::string> read_list(const char* name) const;

    const storage& place_;
    const supervisor& jobs_;
    confinement* sandbox_;
    std::filesystem::path folder_;
    std::unique_ptr<store::file> lock_;
};

/// Where the notes are, for a look without the lock. Empty if there are none.
json::object read_checkpoint_notes(const storage& place);

/// JSON holds only text, and a name is bytes.
json::array names_to_json(std::span<const std::string> names);
std::vector<std::string> names_from_json(const json::value& stored);

}  // namespace whilst::tools

#pragma once

#include "tools/checkpoints/snapshots/git_state.hpp"
#include "tools/checkpoints/snapshots/packs.hpp"

#include <set>

namespace whilst::tools::checkpointing {

/// The tree at one moment: a table of its folders, each with a listing. What has not changed since the snapshot before
/// it is not stored again.
struct snapshot {
    std::int64_t at = 0;  ///< When its scan began.
    object table{};
    std::uint32_t mode = 0;  ///< Of the workspace's own folder.
    checkpointing::project project{};
    git_state git{};
};
BOOST_DESCRIBE_STRUCT(snapshot, (), (at, table, mode, project, git))

/// Null if the table has no such folder.
const folder_row* find_row(const std::vector<folder_row>& table, std::string_view path);

struct difference {
    std::vector<change> changes;
    std::set<std::string> unchecked;  ///< Folders that were not read in full at both moments.
};

awaitable<difference> compare(packs& stored, snapshot before, snapshot after, pacer& pace);

}  // namespace whilst::tools::checkpointing

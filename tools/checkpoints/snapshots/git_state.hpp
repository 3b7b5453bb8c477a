#pragma once

#include <whilst/async.hpp>
#include <whilst/storage.hpp>

#include <boost/describe.hpp>

#include <string>

namespace whilst::tools::checkpointing {

/// Tells a project from another that is later made at the same path. A part that is missing is empty.
struct project {
    std::string folder;
    std::string repository;

    bool is_other_than(const project& other) const;
};
BOOST_DESCRIBE_STRUCT(project, (), (folder, repository))

project project_of(const storage& place);

/// Enough of the user's repository to say what a step did to it. Undo never changes it.
struct git_state {
    std::string head;         ///< For people, such as `main at 1a2b3c4d5e6f`. Empty if there is no repository.
    std::string branches;     ///< A hash of them and of the stash.
    std::string staged;       ///< A hash of the index's entries, which a mere `git status` does not change.
    std::string index_stamp;  ///< Spares the next snapshot from reading an index that is the same file.
};
BOOST_DESCRIBE_STRUCT(git_state, (), (head, branches, staged, index_stamp))

/// A repository that is damaged is no failure.
awaitable<git_state> read_git_state(std::filesystem::path workspace, git_state last, pacer& pace);

}  // namespace whilst::tools::checkpointing

#pragma once

#include "runtime/git/git_index.hpp"
#include "tools/files/ignore_rules.hpp"

#include <whilst/error.hpp>

#include <functional>
#include <memory>

namespace whilst::tools::files {

/// What git leaves out of one folder. Outside a repository, `.gitignore` files hold all the same.
class ignore_scope {
public:
    /// Told of a file of git's that cannot be read.
    using problem_handler = std::function<void(const error&)>;

    /// The scope above the top of a walk, which has no rules. `pace` must outlive every scope of the walk.
    ignore_scope(pacer& pace, problem_handler on_problem);

    /// For `folder`, which is directly inside this scope's. A repository there starts afresh.
    awaitable<ignore_scope> enter(const std::filesystem::path& folder) const;

    /// Whether the rules cover an entry of this folder, given by its absolute path.
    bool covers(std::string_view path, bool is_folder) const;
    /// A tracked path is searched even if the rules cover it.
    awaitable<bool> is_tracked(std::string_view path) const;

    /// Drops the rules so far, for a folder that is wanted though they cover it.
    void lift();

private:
    struct rules_file {
        std::size_t prefix;  ///< How much of an absolute path names the folder that the rules start from.
        ignore_rules rules;
        std::shared_ptr<const rules_file> outer;
    };
    struct working_tree {
        git::repository repository;
        bool ignores_case = false;
        std::optional<git::git_index> index;
    };

    awaitable<void> add_rules(std::filesystem::path file, const std::filesystem::path& folder);

    pacer* pace_;
    problem_handler on_problem_;
    std::shared_ptr<const rules_file> innermost_;
    std::shared_ptr<working_tree> tree_;
    bool is_covered_ = false;  ///< The rules cover the folder itself, so none can bring back its contents.
};

}  // namespace whilst::tools::files

#pragma once

#include "tools/checkpoints/steps/attribution.hpp"
#include "tools/checkpoints/undo/kept_files.hpp"

namespace whilst::tools::checkpointing {

/// What to do to one path: `from` is how it is now, and `to` is how it is to be.
struct operation : change {
    undo_doubt doubt = undo_doubt::none;
};

/// By path, so a folder comes before what is in it.
using operations = std::map<std::string, operation>;

/// Turns what steps did into what must be done to the tree as it is now. It changes nothing.
class planner {
public:
    /// What is not to be done is named in `report`. All must outlive it.
    planner(live_tree& tree, const kept_files& kept, pacer& pace, undo_plan& report);

    /// Each path is taken back through its changes, newest first, for as long as it is as the change left it.
    awaitable<void> take_back(std::vector<claim> claims);
    /// For an undo that was interrupted: what is left of the changes that it meant to make.
    awaitable<void> finish(std::vector<change> meant);

    /// Drops what `agreed` does not list, and what is in doubt unless that takes it.
    void keep_to(const undo_plan& agreed);
    /// Drops what something else is in the way of, adds the folders that are needed, and completes the report.
    awaitable<operations> conclude();

private:
    /// Nothing, with a word in the report, if the path cannot be read.
    awaitable<std::optional<entry>> read(const std::string& path);
    void take_back_path(const entry& now, std::span<const claim> newest_first);
    /// For a path that does not become `wanted`.
    void pass_over(const std::string& path, const entry& wanted);
    void name_unsaved(const change& one, bool is_built);
    void drop_stranded();
    awaitable<void> fit_folders();
    std::vector<std::string> planned_paths() const;
    void drop_uncopied();
    void drop_if_not_emptied(operations::iterator folder);
    bool ensure_folder(const std::string& path);
    void open_up_folder_of(const std::string& path);
    void list_operations();

    live_tree& tree_;
    const kept_files& kept_;
    pacer& pace_;
    undo_plan& report_;
    operations operations_;
    std::set<std::string> unsaved_;
    std::set<std::string> built_;
    std::set<std::string> passed_over_;  ///< The paths that the report accounts for, and that stay.
    /// The files that those were to get back, by inode and time of birth, which an edit in place does not change.
    std::map<std::pair<std::uint64_t, std::int64_t>, std::string> stranded_;
};

}  // namespace whilst::tools::checkpointing

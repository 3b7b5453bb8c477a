#pragma once

#include "tools/checkpoints/snapshots/snapshot_store.hpp"
#include "tools/checkpoints/steps/attribution.hpp"

namespace whilst::tools::checkpointing {

/// One conversation's log, as it was read.
struct history {
    std::string conversation;
    store::path state_folder;
    timeline past{};
    bool is_at_work = false;      ///< Another holds its log's lock.
    std::int64_t written_at = 0;  ///< The log's time of change.
    std::optional<error> flaw{};  ///< Why it could not be read.
};

/// What one undo, listing or diff knows of the conversations in a tree, and of their jobs. Each fact is read when it
/// is first needed, and then kept, so that all who ask get the same answer.
class histories {
public:
    /// `locked` is a conversation whose log the caller has locked, or is empty.
    histories(const supervisor& jobs, snapshot_store& saved, std::string locked = {});

    const storage& place() const { return saved_.place(); }
    packs& contents() { return saved_.contents; }
    pacer& pace() { return pace_; }

    /// Those of this workspace.
    awaitable<std::vector<const history*>> all();
    awaitable<const history*> of(std::string conversation);

    /// Null unless the conversation has an interrupted undo that can still be finished.
    const period* unfinished_undo(const history& owner);
    /// Those of an undo or an imported step. None if they have expired.
    awaitable<std::vector<change>> listed_changes(const period& during);

    /// The tree, which is scanned once.
    awaitable<snapshot> now();
    awaitable<snapshot> scan_again();
    /// `never` if it still runs. Nothing if its record is gone, and the log does not say.
    awaitable<std::optional<std::int64_t>> end_of(const history& owner, const step_job& job);
    /// The period as closely as it can be known. One whose jobs ended with nobody there to save the tree is ended by
    /// the first snapshot since, whichever conversation took that. One that is still open gets the tree as it is now.
    awaitable<period> completed(const history& owner, period during);
    awaitable<circumstances> circumstances_of(const history& owner, const period& during);

private:
    awaitable<const history*> load(store::path state_folder, std::string conversation);
    /// Also those of the workspaces above and below this one, which have files in common with it.
    awaitable<std::vector<const history*>> all_in_tree();
    awaitable<std::int64_t> end_of_jobs(const history& owner, const period& during);
    awaitable<void> add_work_of(const history& other, const period& during, circumstances& around);
    awaitable<bool> had_job_during(const history& other, const period& during);

    const supervisor& jobs_;
    snapshot_store& saved_;
    std::string locked_;
    pacer pace_;
    std::map<std::string, history> loaded_;
    std::optional<std::vector<const history*>> all_;
    std::optional<std::vector<const history*>> in_tree_;
    std::map<std::string, std::optional<std::int64_t>> job_ends_;
    std::optional<snapshot> now_;
};

}  // namespace whilst::tools::checkpointing

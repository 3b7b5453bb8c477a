#include "tools/checkpoints/steps/timeline.hpp"

namespace whilst::tools::checkpointing {

timeline::timeline(std::span<const log_entry> entries) {
    for (const log_entry& entry : entries) {
        std::visit([this](const auto& fields) { this->apply(fields); }, entry);
        ++entries_;
    }
}

void timeline::end_period(std::int64_t at, const std::optional<snapshot>& tree, bool is_its_own_end) {
    if (open_period() == nullptr) return;
    period& last = periods.back();
    last.ended_at = at;
    last.after = tree;
    if (last.what == period::kind::work && !is_its_own_end) last.is_cut_short = true;
    if (is_its_own_end) last.last_seen_at = at;
}

period& timeline::begin_period(period::kind what, std::int64_t at, const std::optional<snapshot>& tree) {
    if (steps.back().began_at == 0) steps.back().began_at = at;
    return periods.emplace_back(period{.what = what,
                                       .step = steps.size() - 1,
                                       .began_at = at,
                                       .last_seen_at = at,
                                       .before = tree,
                                       .oldest_pack = tree ? tree->table.pack : 0});
}

void timeline::rest(std::int64_t at, const std::optional<snapshot>& tree_if_jobs_run) {
    if (tree_if_jobs_run && !steps.empty()) begin_period(period::kind::jobs, at, tree_if_jobs_run);
    for (; !tree_if_jobs_run && ended_jobs_ < jobs.size(); ++ended_jobs_) jobs[ended_jobs_].ended_by = at;
}

void timeline::apply(const turn_began& entry) {
    last_prompt_ = entry.prompt;
    coming_ = {.prompt = entry.prompt, .first_entry = entries_};
}

void timeline::apply(const work_began& entry) {
    if (!entry.tree && open_period() != nullptr && periods.back().before) {
        // With no tree to end it, the earlier period runs on, and so has this turn's changes too.
        periods.back().what = period::kind::work;
        periods.back().is_cut_short = true;
        periods.back().commands.add(entry.at, never);
        return;
    }
    end_period(entry.at, entry.tree, false);
    // A job's end can wake the model after an undo, with no message from the user.
    if (!coming_ && (steps.empty() || steps.back().is_undo)) coming_ = {last_prompt_, false, entries_};
    if (coming_) steps.push_back(*std::exchange(coming_, std::nullopt));
    period& begun = begin_period(period::kind::work, entry.at, entry.tree);
    if (!entry.tree) begun.ended_at = entry.at;
}

void timeline::apply(const commands_changed& entry) {
    if (open_period() == nullptr) return;
    if (entry.is_running) periods.back().commands.add(entry.at, never);
    if (!entry.is_running) periods.back().commands.end_at(entry.at);
    periods.back().last_seen_at = entry.at;
}

void timeline::apply(const file_written& entry) {
    if (open_period() == nullptr) return;
    periods.back().writes.push_back(entry);
    periods.back().last_seen_at = entry.at;
}

void timeline::apply(const job_began& entry) {
    if (!steps.empty() && job_ids_.insert(entry.id).second) jobs.push_back({entry, steps.size() - 1});
}

void timeline::apply(const work_ended& entry) {
    end_period(entry.at, entry.tree, true);
    rest(entry.at, entry.has_jobs ? std::optional(entry.tree) : std::nullopt);
}

void timeline::apply(const undo_began& entry) {
    end_period(entry.at, entry.tree, false);
    steps.push_back({.is_undo = true, .first_entry = entries_});
    // Expiry cuts the log at a step's first entry, so those must stay in order.
    if (coming_) coming_->first_entry = entries_ + 1;
    period& begun = begin_period(period::kind::undo, entry.at, std::nullopt);
    begun.changes = entry.changes;
    begun.oldest_pack = entry.oldest_pack;
    unfinished_undo = periods.size() - 1;
    begun.project = entry.project;
}

void timeline::apply(const undo_resumed& entry) {
    end_period(entry.at, entry.tree, false);
}

void timeline::apply(const undo_ended& entry) {
    unfinished_undo.reset();
    end_period(entry.at, std::nullopt, true);
    rest(entry.at, entry.tree);
}

void timeline::apply(const step_imported& entry) {
    steps.push_back({.is_undo = entry.is_undo, .first_entry = entries_});
    coming_ = {.first_entry = entries_ + 1};
    period& begun = begin_period(period::kind::import, entry.at, std::nullopt);
    begun.ended_at = entry.at;
    begun.is_cut_short = entry.is_cut_short;
    begun.changes = entry.changes;
    begun.oldest_pack = entry.changes.pack;
    begun.project = entry.project;
    begun.head_before = entry.head_before;
    begun.is_earlier = entry.is_earlier;
}

// The line may have been an end, or a beginning. Either way, nothing near it can be trusted without a yes.
void timeline::apply(const line_damaged& /*entry*/) {
    if (open_period() != nullptr) {
        periods.back().is_cut_short = true;
    } else {
        apply(work_began{periods.empty() ? 0 : periods.back().ended_at});
    }
}

}  // namespace whilst::tools::checkpointing

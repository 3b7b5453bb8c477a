#include "tools/checkpoints/steps/step_reader.hpp"

#include <fmt/format.h>

namespace whilst::tools::checkpointing {
namespace {

std::vector<std::string> files_among(const std::vector<claim>& claims, bool is_undo) {
    std::vector<std::string> paths;
    paths.reserve(claims.size());
    for (const claim& one : claims) paths.push_back(one.path);
    std::ranges::sort(paths);
    std::set<std::string> files;
    for (const claim& one : claims) {
        // A build makes its caches, so one that has gone was removed on purpose.
        const bool counts = is_undo || !one.to.exists() || !is_build_cache(one.path);
        if (one.can_be_undone() && counts && !is_same(one.from, one.to) && !is_implied(one, paths))
            files.insert(shown_path(one));
    }
    return {files.begin(), files.end()};
}

bool is_loss(const claim& one) {
    const bool is_its_own = one.doubt != undo_doubt::no_command && one.doubt != undo_doubt::other_conversation;
    return is_its_own &&
           (one.obstacle == undo_obstacle::moved_in || (one.is_unsaved && !one.obstacle && !one.is_built));
}

/// No step of the conversation can have ended later than this.
std::int64_t latest_possible_end(const history& one) {
    // Files are dated by a clock that may be behind ours.
    return one.past.open_period() != nullptr || one.past.unfinished_undo ? never : one.written_at + 2000;
}

awaitable<std::vector<std::unique_ptr<step_reader>>> newest_readers(histories& known, std::size_t most) {
    std::vector<const history*> all = co_await known.all();
    std::ranges::sort(all, std::greater<>(),
                      [](const history* one) { return std::pair(latest_possible_end(*one), one->written_at); });
    using reader = std::unique_ptr<step_reader>;
    // A conversation with no step comes after all that have one.
    const auto newest_end = [&known](const reader& one) {
        // Half an undo must not stay hidden behind another conversation's later work.
        if (known.unfinished_undo(one->owner()) != nullptr) return std::pair(never, one->owner().written_at);
        return one->work().steps.empty() ? std::pair(std::int64_t{0}, one->owner().written_at)
                                         : std::pair(one->work().steps.front().ended_at, std::int64_t{0});
    };
    std::vector<reader> readers;
    std::optional<error> flaw;
    std::int64_t flawed_at = 0;
    for (const history* one : all) {
        if (readers.size() >= most && newest_end(readers[most - 1]).first >= latest_possible_end(*one)) break;
        reader next;
        try {
            next = std::make_unique<step_reader>(known, *one);
            co_await next->read(1);
        } catch (const error& failure) {
            if (failure.code() == errc::storage_error) throw;
            if (!flaw || one->written_at > flawed_at)
                flaw = error(failure.code(), fmt::format("the steps of conversation {:.8} cannot be read: {}",
                                                         one->conversation, failure.what()));
            flawed_at = std::max(flawed_at, one->written_at);
            continue;
        }
        const auto place = std::ranges::upper_bound(readers, newest_end(next), std::greater<>(), newest_end);
        readers.insert(place, std::move(next));
    }
    // Damage matters only if it may hide the newest step.
    if (flaw && (readers.empty() || newest_end(readers.front()).first < flawed_at)) throw error(*flaw);
    for (std::size_t i = 1; i < readers.size(); ++i) readers.front()->note_losses_of(*readers[i]);
    if (readers.size() > most) readers.resize(most);
    co_return readers;
}

}  // namespace

std::string shown_path(const change& one) {
    const bool is_folder = !one.from.has_bytes() && !one.to.has_bytes() && (one.from.is_folder() || one.to.is_folder());
    return is_folder ? one.path + '/' : one.path;
}

bool is_implied(const change& one, const std::vector<std::string>& paths) {
    if (one.from.exists() ? !one.from.is_folder() || one.to.exists() : !one.to.is_folder()) return false;
    const std::string inside = one.path + '/';
    const auto next = std::ranges::lower_bound(paths, inside);
    return next != paths.end() && next->starts_with(inside);
}

step_reader::step_reader(histories& known, const history& owner)
    : known_(known),
      owner_(owner),
      steps_left_(owner.past.steps.size()),
      periods_left_(owner.past.periods.size()),
      project_(project_of(known.place())) {
    if (owner.flaw) throw error(*owner.flaw);
}

awaitable<void> step_reader::read(std::size_t steps) {
    while (work_.steps.size() < steps && steps_left_ > 0) co_await read_step();
}

void step_reader::note_losses_of(const step_reader& later) {
    const recent_work& theirs = later.work_;
    if (work_.steps.empty() || later.owner_.written_at < work_.steps.front().ended_at) return;
    if (!theirs.has_later_loss) return;
    if (work_.limits.head_before.empty()) work_.limits.head_before = theirs.limits.head_before;
    work_.limits.has_changed_index = work_.limits.has_changed_index || theirs.limits.has_changed_index;
    work_.has_later_loss = true;
    work_.limits.has_unsaved_turn = work_.limits.has_unsaved_turn || theirs.limits.has_unsaved_turn;
    std::ranges::copy_if(theirs.claims, std::back_inserter(work_.claims), is_loss);
}

// A step is known once its own periods and all later ones are, since its jobs may have run in any of those.
awaitable<void> step_reader::read_step() {
    const std::size_t number = --steps_left_;
    for (; periods_left_ > 0 && owner_.past.periods[periods_left_ - 1].step == number; --periods_left_) {
        const bool is_in_reach = co_await read_period(periods_left_ - 1);
        if (is_in_reach) continue;
        steps_left_ = 0;
        co_return;
    }
    unread_step step = std::move(unread_[number]);
    unread_.erase(number);
    for (const step_job& job : owner_.past.jobs) {
        if (job.step == number) work_.jobs.push_back(job);
    }
    const step_outline& outline = owner_.past.steps[number];
    std::vector<std::string> files = files_among(step.claims, outline.is_undo);
    if (!files.empty()) {
        const bool is_unfinished =
            owner_.past.unfinished_undo && owner_.past.periods[*owner_.past.unfinished_undo].step == number;
        work_.steps.push_back({owner_.conversation, outline.began_at, step.ended_at, outline.prompt, outline.is_undo,
                               is_unfinished, std::move(files)});
    } else if (work_.steps.empty()) {
        const undo_plan& limits = work_.limits;
        work_.has_later_loss = work_.has_later_loss || limits.has_unsaved_turn || limits.has_lost_repository ||
                               limits.has_changed_index || !limits.head_before.empty() ||
                               std::ranges::any_of(step.claims, is_loss);
    }
    std::ranges::move(step.claims, std::back_inserter(work_.claims));
}

awaitable<bool> step_reader::read_period(std::size_t number) {
    const std::int64_t oldest_pack = owner_.past.periods[number].oldest_pack;
    if (oldest_pack != 0 && !known_.contents().has(oldest_pack)) co_return false;
    const period during = co_await known_.completed(owner_, owner_.past.periods[number]);
    if (!is_in_this_project(during)) co_return false;

    std::vector<change> changes;
    if (during.has_listed_changes()) {
        changes = co_await known_.listed_changes(during);
        if (!during.head_before.empty()) work_.limits.head_before = during.head_before;
    } else if (during.before && during.after) {
        changes = co_await compare_ends(during);
    } else {
        work_.limits.has_unsaved_turn = true;
    }
    if (changes.empty()) co_return true;

    circumstances around;
    if (!during.has_listed_changes()) around = co_await known_.circumstances_of(owner_, during);
    for (claim& one : attribute(during, number, std::move(changes), around)) {
        // Neither a turn that was killed nor a server may seem newer than it is, however late its period ends.
        std::int64_t at = during.is_open() && owner_.is_at_work ? unix_time() : during.last_seen_at;
        if (during.what == period::kind::jobs) {
            const auto ends = around.jobs.find(one.step);
            const std::int64_t last_end = ends != around.jobs.end() ? ends->second.but_services.end() : 0;
            at = std::max(during.began_at, std::min({last_end, during.ended_at, unix_time()}));
        }
        unread_step& step = unread_[one.step];
        if (one.can_be_undone()) step.ended_at = std::max(step.ended_at, at);
        step.claims.push_back(std::move(one));
    }
    co_return true;
}

awaitable<std::vector<change>> step_reader::compare_ends(const period& during) {
    difference found = co_await compare(known_.contents(), *during.before, *during.after, known_.pace());
    if (!during.commands.is_empty() || during.what == period::kind::jobs) {
        work_.unchecked.merge(found.unchecked);
        note_repository(during.before->git, during.after->git);
    }
    // A file tool's write is known even where nothing is compared.
    for (const file_written& write : during.writes) {
        const auto holds_it = [&write](const std::string& folder) { return write.path.starts_with(folder); };
        const bool is_unchecked =
            std::ranges::any_of(found.unchecked, holds_it) || std::ranges::any_of(work_.unchecked, holds_it);
        const entry unknown{.what = kind::file, .covered = coverage::inside};
        if (is_unchecked || write.path.starts_with(".git/")) found.changes.push_back({write.path, unknown, unknown});
    }
    co_return std::move(found.changes);
}

bool step_reader::is_in_this_project(const period& during) {
    const project& first = during.before ? during.before->project : during.project;
    // Work with a true end may itself have made the folder or the repository anew, and can take that back.
    const bool has_own_end = during.what == period::kind::work && during.after && !during.is_cut_short;
    if ((has_own_end ? during.after->project : first).is_other_than(project_)) {
        work_.limits.has_other_project = true;
        return false;
    }
    if (!first.folder.empty()) project_.folder = first.folder;
    if (!first.repository.empty()) project_.repository = first.repository;
    return true;
}

void step_reader::note_repository(const git_state& before, const git_state& after) {
    undo_plan& limits = work_.limits;
    if (before.head.empty()) return;
    if (after.head.empty()) {
        limits.has_lost_repository = true;
        return;
    }
    if (before.head != after.head || before.branches != after.branches) limits.head_before = before.head;
    if (before.staged != after.staged) limits.has_changed_index = true;
}

awaitable<std::vector<std::unique_ptr<step_reader>>> readers_for(histories& known, std::string conversation,
                                                                 std::size_t most) {
    if (conversation.empty()) co_return co_await newest_readers(known, most);
    const history* owner = co_await known.of(conversation);
    std::vector<std::unique_ptr<step_reader>> readers;
    readers.push_back(std::make_unique<step_reader>(known, *owner));
    co_return readers;
}

}  // namespace whilst::tools::checkpointing

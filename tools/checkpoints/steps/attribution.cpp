#include "tools/checkpoints/steps/attribution.hpp"

#include "tools/checkpoints/snapshots/built.hpp"

namespace whilst::tools::checkpointing {
namespace {

/// What a conversation's file tools did to one path.
struct own_writes {
    std::vector<const file_written*> writes;
    std::size_t step = 0;
};

/// When a path was changed, in nanoseconds, if that is known.
using change_time = std::optional<std::int64_t>;

class attributor {
public:
    attributor(const period& during, const circumstances& around) : period_(during), around_(around) {
        for (const file_written& write : during.writes) {
            own_writes& own = written_[write.path];
            own.writes.push_back(&write);
            const auto job = around.steps_of_jobs.find(write.subagent);
            own.step = std::max(own.step, job != around.steps_of_jobs.end() ? job->second : during.step);
            own_versions_.insert(write.after);
        }
    }

    bool has_written(const change& one) const { return written_.contains(one.path); }

    /// False if the change is nobody's concern.
    bool assign(claim& one) const {
        const own_writes* own = writes_to(one);
        one.step = own != nullptr ? own->step : period_.step;
        const std::vector<change_time> times = other_changes(one, own);
        if (times.empty()) return true;
        if (is_anothers(one)) {
            one.obstacle = undo_obstacle::anothers;
            return own != nullptr || !period_.commands.is_empty() || !around_.jobs.empty();
        }
        if (period_.what == period::kind::jobs) {
            if (around_.jobs.empty() && own == nullptr) return false;
            one.doubt = undo_doubt::job;
            if (own == nullptr) give_to_job(one, times.back());
        } else {
            for (const change_time& at : times) assign_during_work(one, at, own != nullptr);
        }
        if (around_.has_company) one.doubt = undo_doubt::other_conversation;
        if (period_.is_cut_short) one.doubt = undo_doubt::cut_short;
        return true;
    }

private:
    /// A file tool also makes the folders on its way.
    const own_writes* writes_to(const change& one) const {
        const bool is_new_folder = !one.from.exists() && one.to.is_folder();
        const std::string start = is_new_folder ? one.path + '/' : one.path;
        const auto found = written_.lower_bound(start);
        if (found == written_.end()) return nullptr;
        return (is_new_folder ? found->first.starts_with(start) : found->first == start) ? &found->second : nullptr;
    }

    bool is_anothers(const change& one) const {
        const auto [first, last] = around_.undone_by_others.equal_range(one.path);
        return std::any_of(first, last, [&one](const auto& put) { return is_same(put.second, one.to); }) ||
               (one.to.has_bytes() && around_.written_by_others.contains(one.to.version()));
    }

    /// A removal has no time. Nor has a file that came with its folder, which is dated before that.
    change_time time_of(const std::string& version, std::int64_t changed_ns) const {
        const bool is_dated =
            !version.empty() && !own_versions_.contains(version) && changed_ns / 1'000'000 > period_.before->at;
        return is_dated ? change_time(changed_ns) : std::nullopt;
    }

    /// The times at which something other than our file tools changed the path.
    std::vector<change_time> other_changes(const change& one, const own_writes* own) const {
        if (own == nullptr) return {time_of(one.to.version(), one.to.changed_ns)};
        std::vector<change_time> times;
        if (one.to.is_folder()) return times;
        std::string version = one.from.version();
        for (const file_written* write : own->writes) {
            if (write->before != version) times.push_back(time_of(write->before, write->before_changed_ns));
            version = write->after;
        }
        if (version != one.to.version()) times.push_back(time_of(one.to.version(), one.to.changed_ns));
        return times;
    }

    /// The latest step that had a job running then.
    std::optional<std::size_t> step_of_job(change_time at) const {
        std::optional<std::size_t> latest;
        for (const auto& [step, times] : around_.jobs) {
            if (times.all.may_hold(at)) latest = step;
        }
        return latest;
    }

    void give_to_job(claim& one, change_time at) const {
        const auto step = step_of_job(at);
        one.step = step.value_or(around_.jobs.rbegin()->first);
        if (!step) one.obstacle = undo_obstacle::changed_since;
    }

    void assign_during_work(claim& one, change_time at, bool is_written) const {
        const auto is_ours = [&](const auto& each) {
            return each.first == period_.step && each.second.but_services.may_hold(at);
        };
        const auto is_earlier = [&](const auto& each) {
            return each.first < period_.step && each.second.all.may_hold(at);
        };
        if (period_.commands.may_hold(at) || std::ranges::any_of(around_.jobs, is_ours)) {
            if (std::ranges::any_of(around_.jobs, is_earlier)) one.doubt = undo_doubt::job;
            return;
        }
        const auto step = step_of_job(at);
        if (step && !is_written) one.step = *step;
        one.doubt = step ? undo_doubt::job : is_written ? undo_doubt::edited_too : undo_doubt::no_command;
    }

    const period& period_;
    const circumstances& around_;
    std::map<std::string, own_writes> written_;
    std::set<std::string> own_versions_;
};

bool is_movable(const entry& facts) {
    return facts.what == kind::file && facts.covered != coverage::inside;
}

/// The removal of a whole folder such as `build` is a loss all the same, since it may have held more than products.
bool is_left_to_build(const change& one) {
    const coverage covered = (one.from.exists() ? one.from : one.to).covered;
    if (is_build_cache(one.path)) return true;
    if (covered != coverage::ignored && covered != coverage::inside) return false;
    const std::string_view part = built_part(one.path, true);
    return !part.empty() && (part != one.path || !one.from.is_folder() || one.to.is_folder());
}

/// Says which changes have the copies that an undo needs.
class copy_checker {
public:
    copy_checker(const std::vector<claim>& claims, std::int64_t began_at) : began_ns_(began_at * 1'000'000) {
        for (const claim& one : claims) {
            if (one.from.has_bytes()) vacated_[one.from.inode] = one.from;
            if (one.from.has_copy()) copies_.insert(one.from.hash);
            if (is_movable(one.to)) arrived_[one.to.stamp()] = one.to;
        }
    }

    void check(claim& one) const {
        const bool is_moved_away = is_movable(one.from) && !one.from.has_copy() && arrived_.contains(one.from.stamp());
        if (is_moved_away) {
            // A file that had no copy was only renamed, so it can come back from its new name.
            const entry& there = arrived_.at(one.from.stamp());
            one.from.hash = there.hash;
            one.from.content = there.content;
        } else if (one.from.exists()) {
            one.is_unsaved = one.from.is_folder() ? one.from.covered != coverage::saved : !one.from.has_copy();
        } else if (!has_known_origin(one.to)) {
            const coverage covered = one.to.covered;
            one.is_unsaved = one.to.what == kind::special || covered == coverage::ignored ||
                             covered == coverage::repository || covered == coverage::inside;
            if (!one.is_unsaved && !one.obstacle && is_older_than_period(one.to))
                one.obstacle = undo_obstacle::moved_in;
        }
    }

private:
    bool has_known_origin(const entry& to) const {
        const auto origin = vacated_.find(to.inode);
        if (!is_movable(to) || origin == vacated_.end()) return false;
        return is_movable(origin->second) && origin->second.stamp() == to.stamp();
    }

    /// If so, this may be the only copy of a file that the step brought from elsewhere.
    bool is_older_than_period(const entry& to) const {
        if (!to.has_bytes() || to.names > 1 || copies_.contains(to.hash)) return false;
        const auto origin = vacated_.find(to.inode);
        if (origin != vacated_.end() && origin->second.born_ns == to.born_ns) return !origin->second.has_copy();
        // Files are dated by a clock that may be a tick behind ours.
        constexpr std::int64_t longest_tick_ns = 10'000'000;
        return to.born_ns < began_ns_ - longest_tick_ns;
    }

    std::int64_t began_ns_;
    std::map<std::uint64_t, entry> vacated_;
    std::map<std::string, entry> arrived_;
    std::set<digest> copies_;
};

}  // namespace

std::vector<claim> attribute(const period& during, std::size_t period_number, std::vector<change> changes,
                             const circumstances& around) {
    std::vector<claim> claims;
    const attributor owners(during, around);
    for (change& one : changes) {
        claim made{std::move(one), during.step, period_number};
        if (during.what == period::kind::import) {
            made.doubt = during.is_cut_short ? undo_doubt::cut_short
                         : during.is_earlier ? undo_doubt::earlier_step
                                             : undo_doubt::none;
        }
        if (during.has_listed_changes() || owners.assign(made)) claims.push_back(std::move(made));
    }
    // An undo has saved all that it changed.
    if (during.what == period::kind::undo) return claims;
    const copy_checker copies(claims, during.before ? during.before->at : during.began_at);
    for (claim& one : claims) {
        copies.check(one);
        one.is_built = one.is_unsaved && !owners.has_written(one) && is_left_to_build(one);
    }
    return claims;
}

}  // namespace whilst::tools::checkpointing

#include "tools/checkpoints/steps/histories.hpp"

#include "store/base/paths.hpp"
#include "store/records/job_store.hpp"
#include "store/state/state_folder.hpp"

namespace whilst::tools::checkpointing {
namespace {

/// A period's snapshot is from before its entry, by as long as the scan took.
std::int64_t start_of(const period& during) {
    return during.before ? during.before->at : during.began_at;
}

bool may_have_run_during(const step_job& job, const period& during) {
    return job.at <= during.ended_at && job.ended_by > during.began_at;
}

}  // namespace

histories::histories(const supervisor& jobs, snapshot_store& saved, std::string locked)
    : jobs_(jobs), saved_(saved), locked_(std::move(locked)) {}

awaitable<const history*> histories::load(store::path state_folder, std::string conversation) {
    const auto known = loaded_.find(conversation);
    if (known != loaded_.end()) co_return &known->second;
    history read{conversation, state_folder};
    const step_log log(*place().files, state_folder, conversation);
    try {
        read.written_at = place().files->status(log.name()).value_or(store::file_status{}).modified_at();
        read.is_at_work = conversation != locked_ && log.is_held();
        const auto entries = co_await log.read(pace_);
        read.past = timeline(entries);
    } catch (const error& failure) {
        read.flaw = failure;
    }
    co_return &loaded_.emplace(std::move(conversation), std::move(read)).first->second;
}

awaitable<const history*> histories::of(std::string conversation) {
    return load(place().state_folder(), std::move(conversation));
}

awaitable<std::vector<const history*>> histories::all() {
    if (all_) co_return *all_;
    std::vector<const history*> found;
    const auto ids = step_log::list(*place().files, place().state_folder());
    for (const std::string& id : ids) {
        const history* one = co_await of(id);
        found.push_back(one);
    }
    co_return all_.emplace(std::move(found));
}

awaitable<std::vector<const history*>> histories::all_in_tree() {
    if (in_tree_) co_return *in_tree_;
    std::vector<const history*> found = co_await all();
    const auto names = place().files->list(place().state_home);
    for (const std::string& name : names) {
        if (pace_.due()) co_await pace_.rest();
        const store::path folder = place().state_home / name;
        std::vector<std::string> ids;
        // Another workspace's damage is not this one's concern.
        try_to([&] {
            const auto bound =
                folder == place().state_folder() ? std::nullopt : store::binding_of(*place().files, folder);
            if (bound && (lies_in(bound->workspace, place().workspace) || lies_in(place().workspace, bound->workspace)))
                ids = step_log::list(*place().files, folder);
        });
        for (const std::string& id : ids) {
            const history* one = co_await load(folder, id);
            found.push_back(one);
        }
    }
    co_return in_tree_.emplace(std::move(found));
}

const period* histories::unfinished_undo(const history& owner) {
    if (!owner.past.unfinished_undo) return nullptr;
    const period& undo = owner.past.periods[*owner.past.unfinished_undo];
    return contents().has(undo.oldest_pack) && !undo.project.is_other_than(project_of(place())) ? &undo : nullptr;
}

awaitable<std::vector<change>> histories::listed_changes(const period& during) {
    if (!contents().has(during.changes.pack)) co_return std::vector<change>();
    co_return co_await contents().read_rows<change>(during.changes, pace_);
}

awaitable<snapshot> histories::now() {
    if (!now_) co_await scan_again();
    co_return *now_;
}

awaitable<snapshot> histories::scan_again() {
    const scan_options ends_period{.keeps_coverage = true};
    const scan made = co_await saved_.take(jobs_.clock(), ends_period);
    co_return now_.emplace(made.taken);
}

awaitable<std::optional<std::int64_t>> histories::end_of(const history& owner, const step_job& job) {
    if (const auto known = job_ends_.find(job.id); known != job_ends_.end()) co_return known->second;
    if (pace_.due()) co_await pace_.rest();
    std::optional<job_record> record;
    try {
        record = store::job_store(place().files, owner.state_folder).load(job.id);
        // A record says that its job runs until somebody has looked for the job.
        if (record && !record->end && owner.state_folder == place().state_folder())
            record = co_await jobs_.async_find(job.id);
    } catch (const error&) {
        record.reset();
    }
    std::optional<std::int64_t> end;
    if (record) end = record->end ? record->end->ended_at : never;
    if (job.ended_by != never) end = std::min(end.value_or(never), job.ended_by);
    co_return job_ends_[job.id] = end;
}

awaitable<bool> histories::had_job_during(const history& other, const period& during) {
    for (const step_job& job : other.past.jobs) {
        if (job.is_service || !may_have_run_during(job, during)) continue;
        const auto end = co_await end_of(other, job);
        if (end && *end >= start_of(during)) co_return true;
    }
    co_return false;
}

awaitable<std::int64_t> histories::end_of_jobs(const history& owner, const period& during) {
    std::int64_t last = during.began_at;
    for (const step_job& job : owner.past.jobs) {
        if (!may_have_run_during(job, during)) continue;
        const auto end = co_await end_of(owner, job);
        last = std::max(last, end.value_or(never));
    }
    co_return last;
}

awaitable<period> histories::completed(const history& owner, period during) {
    if (during.is_open() && during.what == period::kind::work && !owner.is_at_work) during.is_cut_short = true;
    if (during.what == period::kind::jobs) {
        const std::int64_t quiet_since = co_await end_of_jobs(owner, during);
        const auto consider = [&](const std::optional<snapshot>& tree) {
            const bool is_sooner = tree && tree->at > quiet_since && tree->at < during.ended_at;
            if (!is_sooner || tree->project.is_other_than(during.before->project)) return;
            during.after = tree;
            during.ended_at = tree->at;
        };
        const auto others = co_await all();
        for (const history* other : others) {
            if (other == &owner) continue;
            for (const period& theirs : other->past.periods) {
                consider(theirs.before);
                consider(theirs.after);
            }
        }
    }
    if (during.is_open() && during.before) during.after = co_await now();
    co_return during;
}

awaitable<void> histories::add_work_of(const history& other, const period& during, circumstances& around) {
    for (const period& theirs : other.past.periods) {
        const std::int64_t end = theirs.is_open() && other.is_at_work ? never : theirs.last_seen_at;
        if (theirs.began_at > during.ended_at || end < start_of(during)) continue;
        around.has_company = around.has_company || theirs.what != period::kind::jobs;
        for (const file_written& write : theirs.writes) around.written_by_others.insert(write.after);
        if (theirs.what != period::kind::undo || other.state_folder != place().state_folder()) continue;
        const auto undone = co_await listed_changes(theirs);
        for (const change& one : undone) around.undone_by_others.emplace(one.path, one.to);
    }
    if (!around.has_company) around.has_company = co_await had_job_during(other, during);
}

awaitable<circumstances> histories::circumstances_of(const history& owner, const period& during) {
    circumstances around;
    for (const step_job& job : owner.past.jobs) {
        // A server runs all day, and its step must not gather every edit that the user makes meanwhile.
        const bool counts = job.is_service ? job.step == during.step : job.step <= during.step;
        if (!counts || !may_have_run_during(job, during)) continue;
        const auto known_end = co_await end_of(owner, job);
        const std::int64_t end = known_end.value_or(never);
        if (end < start_of(during)) continue;
        around.jobs[job.step].all.add(job.at, end);
        if (!job.is_service) around.jobs[job.step].but_services.add(job.at, end);
        around.steps_of_jobs[job.id] = job.step;
    }
    const auto others = co_await all_in_tree();
    for (const history* other : others) {
        if (other == &owner) continue;
        if (pace_.due()) co_await pace_.rest();
        co_await add_work_of(*other, during, around);
    }
    co_return around;
}

}  // namespace whilst::tools::checkpointing

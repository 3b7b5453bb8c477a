#include "tools/checkpoints/undo/undoing.hpp"

#include "runtime/linux/system.hpp"
#include "store/base/strings.hpp"
#include "tools/checkpoints/steps/listed.hpp"
#include "tools/checkpoints/steps/step_reader.hpp"
#include "tools/checkpoints/undo/draft.hpp"
#include "tools/checkpoints/undo/restorer.hpp"

#include <fmt/format.h>

#include <fcntl.h>

namespace whilst::tools::checkpointing {
namespace {

[[noreturn]] void refuse_whilst_at_work(const std::string& conversation) {
    throw error(
        errc::agent_busy,
        fmt::format("conversation {:.8} is at work, or is being undone; try again once it has stopped", conversation));
}

/// One plan, and the carrying out of it. The locks are its caller's concern.
class undoing {
public:
    undoing(const supervisor& jobs, histories& known, step_reader& reader)
        : jobs_(jobs), known_(known), reader_(reader), tree_(known.place().workspace), kept_(known.place()) {}

    undo_plan report;

    /// `agreed` is null for a plan that is only to be shown.
    awaitable<void> plan(std::size_t steps, const undo_plan* agreed) {
        const history& owner = reader_.owner();
        if (owner.is_at_work) refuse_whilst_at_work(owner.conversation);
        planner making(tree_, kept_, known_.pace(), report);
        if (const period* unfinished = known_.unfinished_undo(owner)) {
            meant_ = co_await known_.listed_changes(*unfinished);
            report.finishes_undo = true;
            report.steps.push_back({owner.conversation, unfinished->began_at, unfinished->began_at, "", true, true});
            co_await making.finish(meant_);
        } else {
            co_await reader_.read(steps);
            co_await refuse_if_jobs_run();
            const recent_work& work = reader_.work();
            report = work.limits;
            report.steps = work.steps;
            report.unchecked.assign(work.unchecked.begin(), work.unchecked.end());
            report.takes_doubtful = agreed != nullptr && agreed->takes_doubtful;
            co_await making.take_back(claims_to_take_back());
            if (agreed != nullptr) making.keep_to(*agreed);
            if (agreed != nullptr && !agreed->takes_doubtful) spared_ = agreed->doubtful;
        }
        planned_ = co_await making.conclude();
    }

    awaitable<void> carry_out(step_log& log) {
        restorer changing(tree_, known_.contents(), kept_, known_.pace(), report);
        if (report.finishes_undo) {
            const auto tree = co_await end_of_open_period();
            log.append(undo_resumed{unix_time(), tree});
            remove_drafts();
        } else {
            const std::map<digest, object> copies = known_copies();
            co_await changing.save(planned_, copies);
            co_await log_beginning(log);
        }
        co_await changing.apply(planned_);
        // Later checkpoints would go on counting on the damaged copies.
        if (changing.has_found_damage()) snapshot_store(known_.place()).forget_latest();
        co_await sync_tree();
        co_await log_end(log);
    }

private:
    /// What the undo does must not be taken for the work of a job, or of a turn that was cut short.
    awaitable<std::optional<snapshot>> end_of_open_period() {
        const period* open = reader_.owner().past.open_period();
        if (open == nullptr || !open->before) co_return std::nullopt;
        co_return co_await known_.now();
    }

    awaitable<void> refuse_if_jobs_run() {
        std::vector<std::string> running;
        for (const step_job& job : reader_.work().jobs) {
            const auto end = co_await known_.end_of(reader_.owner(), job);
            if (end == never && !job.is_service) running.push_back(job.handle);
        }
        if (running.empty()) co_return;
        throw error(
            errc::background_job_state,
            fmt::format("{} of that step {} not ended, and may change more files; wait or cancel, and then undo",
                        listed(running, 5), running.size() == 1 ? "has" : "have"));
    }

    std::vector<claim> claims_to_take_back() const {
        const recent_work& work = reader_.work();
        std::vector<claim> claims = work.claims;
        if (work.steps.empty()) std::erase_if(claims, [](const claim& one) { return one.can_be_undone(); });
        for (claim& one : claims) {
            if (work.has_later_loss && one.doubt == undo_doubt::none) one.doubt = undo_doubt::earlier_step;
        }
        return claims;
    }

    std::map<digest, object> known_copies() const {
        std::map<digest, object> copies;
        for (const claim& one : reader_.work().claims) {
            if (one.to.has_copy()) copies[one.to.hash] = one.to.content;
        }
        return copies;
    }

    awaitable<void> log_beginning(step_log& log) {
        undo_began began{.at = unix_time(), .project = project_of(known_.place())};
        began.tree = co_await end_of_open_period();
        began.oldest_pack = known_.contents().current();
        for (const auto& [path, one] : planned_) {
            meant_.push_back(static_cast<const change&>(one));
            for (const entry* side : {&one.from, &one.to}) {
                if (side->has_copy()) began.oldest_pack = std::min(began.oldest_pack, side->content.pack);
            }
        }
        began.changes = co_await known_.contents().put(encode_rows(meant_), known_.pace());
        known_.contents().commit();
        log.set_news(news());
        log.append(began);
        log.sync();
    }

    /// The model hears only the latest news, so that also covers the undos just before this one.
    std::string news() const {
        const auto& steps = reader_.owner().past.steps;
        std::set<std::string> files(report.restored.begin(), report.restored.end());
        files.insert(report.removed.begin(), report.removed.end());
        std::vector<std::string> turns;
        for (const undo_step& step : report.steps) {
            if (step.is_undo) files.insert(step.files.begin(), step.files.end());
            if (!step.prompt.empty() && turns.size() < 5) turns.push_back(text::one_line(text::head(step.prompt, 80)));
        }
        std::erase_if(files, is_build_cache);
        std::vector<std::string> staying = report.unsaved;
        for (const auto& [path, why] : report.left) staying.push_back(path);
        for (const auto& [path, why] : spared_) staying.push_back(path);
        // The count keeps two undos of the same files from reading as one piece of news.
        const auto count = std::ranges::count_if(steps, &step_outline::is_undo) + 1;
        // After a redo, only the files can say whether the work is there.
        std::string told = std::ranges::all_of(report.steps, &undo_step::is_undo)
                               ? "The user has used undo again, so your work may or may not be there"
                               : "The user undid your changes to files";
        if (!turns.empty()) told += fmt::format(" for \"{}\"", fmt::join(turns, "\", \""));
        told += fmt::format(" (undo number {}).", count);
        if (!staying.empty()) told += fmt::format(" These were not taken back: {}.", listed(std::move(staying), 20));
        if (!report.head_before.empty() || report.has_changed_index)
            told += " Git's commits, branches and index were not.";
        return told + " These may have been changed or removed, so read them again before you use them: " +
               listed({files.begin(), files.end()}, 60);
    }

    std::set<std::string> folders_touched() const {
        std::set<std::string> folders;
        for (const change& one : meant_) folders.emplace(parent_of(one.path));
        return folders;
    }

    void remove_drafts() {
        for (const std::string& folder : folders_touched()) {
            try_to([&] {
                const spot at = tree_.find(folder + '/' + draft::name);
                const draft removed(at);
            });
        }
    }

    /// All of it, also what an interrupted try wrote. The whole disk is synced only if that is quicker.
    awaitable<void> sync_tree() {
        constexpr std::size_t most_synced_singly = 100;
        if (meant_.size() > most_synced_singly) co_return co_await sync_disk();
        std::set<std::string> paths = folders_touched();
        for (const change& one : meant_) {
            if (one.to.what == kind::file) paths.insert(one.path);
        }
        for (const std::string& path : paths) {
            const auto opened = os::open_without_links(tree_.root() / path, O_RDONLY | O_NONBLOCK);
            if (opened && ::fsync(opened.get()) < 0 && errno != EINVAL) fail_on_file("write", path);
            if (known_.pace().due()) co_await known_.pace().rest();
        }
    }

    /// In a helper, since it may take long.
    awaitable<void> sync_disk() {
        helper_spec spec{.script = "sync -f .", .timeout = std::nullopt};
        const helper_result ran = co_await jobs_.processes().async_run(std::move(spec));
        if (!ran.succeeded())
            throw error(errc::storage_error, "the files were not written: " + text::one_line(ran.errors));
    }

    awaitable<void> log_end(step_log& log) {
        bool has_jobs = false;
        for (const step_job& job : reader_.owner().past.jobs) {
            const auto end = co_await known_.end_of(reader_.owner(), job);
            has_jobs = has_jobs || end == never;
        }
        undo_ended ended;
        if (has_jobs) ended.tree = co_await known_.scan_again();
        ended.at = unix_time();
        log.append(ended);
        log.sync();
    }

    const supervisor& jobs_;
    histories& known_;
    step_reader& reader_;
    live_tree tree_;
    kept_files kept_;
    operations planned_;
    std::map<std::string, undo_doubt> spared_;
    std::vector<change> meant_;  ///< All of the undo, as the log has it.
};

}  // namespace

awaitable<undo_plan> propose_undo(const supervisor& jobs, undo_request asked) {
    snapshot_store saved(jobs.storage());
    histories known(jobs, saved);
    const auto readers = co_await readers_for(known, asked.conversation, 1);
    if (readers.empty()) co_return undo_plan{};
    undoing proposed(jobs, known, *readers.front());
    co_await proposed.plan(asked.steps, nullptr);
    co_return std::move(proposed.report);
}

awaitable<undo_plan> carry_out_undo(const supervisor& jobs, undo_plan agreed) {
    if (agreed.steps.empty()) co_return undo_plan{};
    const std::string conversation = agreed.steps.front().conversation;
    snapshot_store saved(jobs.storage());
    step_log log(*saved.place().files, saved.place().state_folder(), conversation);
    if (!log.try_lock()) refuse_whilst_at_work(conversation);
    co_await saved.lock(jobs.clock());

    histories known(jobs, saved, conversation);
    const auto readers = co_await readers_for(known, conversation, 1);
    undoing doing(jobs, known, *readers.front());
    co_await doing.plan(agreed.steps.size(), &agreed);
    const auto is_same_step = [](const undo_step& one, const undo_step& other) {
        return one.began_at == other.began_at;
    };
    if (doing.report.finishes_undo != agreed.finishes_undo ||
        !std::ranges::equal(doing.report.steps, agreed.steps, is_same_step))
        throw error(errc::file_changed, "there has been another step meanwhile, so nothing was undone");
    if (!doing.report.is_empty()) co_await doing.carry_out(log);
    co_return std::move(doing.report);
}

}  // namespace whilst::tools::checkpointing

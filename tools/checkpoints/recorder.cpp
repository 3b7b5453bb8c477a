#include "tools/checkpoints/recorder.hpp"

#include "runtime/async/semaphore.hpp"
#include "runtime/git/repository.hpp"
#include "store/base/files.hpp"
#include "store/base/ids.hpp"
#include "tools/checkpoints/early_scan.hpp"
#include "tools/checkpoints/format_1.hpp"
#include "tools/checkpoints/snapshots/live_tree.hpp"
#include "tools/checkpoints/steps/listed.hpp"
#include "tools/checkpoints/steps/step_log.hpp"
#include "tools/locking.hpp"

#include <fcntl.h>

namespace whilst::tools::checkpointing {
namespace {

constexpr std::size_t longest_prompt = 200;
// The request goes first, and a model that answers at once has no use for an early scan.
constexpr duration early_scan_delay{20};
// Another process may be undoing a large step, or making the first copy of a large tree.
constexpr duration usual_patience = std::chrono::minutes(2);
constexpr duration patience_at_end = std::chrono::seconds(2);
constexpr duration longest_silent_wait = std::chrono::seconds(3);

/// Whether `text` differs from what the last call was given, in any process.
bool is_news(const storage& place, std::string_view text) {
    const std::string hash = store::derived_uuid(text);
    const auto told = store::create_file(*place.files, undo_folder(place.state_folder()) / "told");
    if (told->read(0, hash.size()) == hash) return false;
    told->write(0, hash);
    return true;
}

class recorder final : public change_recorder {
public:
    recorder(const supervisor& jobs, std::shared_ptr<confinement> sandbox, problem_handler on_notice)
        : jobs_(jobs),
          sandbox_(std::move(sandbox)),
          on_notice_(std::move(on_notice)),
          files_(jobs.storage().files),
          log_(*files_, jobs.storage().state_folder(), jobs.conversation_id()),
          one_scan_(jobs.get_executor(), 1),
          asked_(jobs.get_executor()) {}

    void on_message(std::string_view text) override {
        is_new_turn_ = true;
        skips_turn_ = false;
        turn_ = {unix_time(), text::valid_utf8(text::head(text, longest_prompt))};
        // A later process must know where this turn began. With no log, there is no earlier turn to take it for.
        try_to([this] {
            if (log_.exists() && note(*turn_)) turn_.reset();
        });
    }

    void on_request() override {
        is_resting_ = false;
        is_asked_ = true;
        asked_.notify_all();
    }

    awaitable<void> work_ahead() override {
        for (;;) {
            while (!std::exchange(is_asked_, false)) {
                const bool is_woken = co_await asked_.wait_quietly();
                if (!is_woken) co_return;
            }
            if (!wants_early_scan()) continue;
            co_await jobs_.clock().sleep(early_scan_delay);
            co_await one_at_a_time(scan_early());
        }
    }

    awaitable<void> before_change() override {
        if (!needs_checkpoint()) co_return;
        co_await first_of(one_at_a_time(with_log(save_checkpoint())), say_if_slow());
    }

    void before_command() override {
        ++commands_;
        note_commands();
    }

    void after_command() override {
        --commands_;
        note_commands();
    }

    void before_write(const std::string& path) override {
        if (state_ != state::idle) try_to([&] { writing_[path] = {look_at(path), unix_time()}; });
    }

    void after_write(const std::string& path, const std::string& subagent) override {
        const auto before = writing_.extract(path);
        if (before.empty()) return;
        const entry& was = before.mapped().first;
        const std::int64_t began_at = before.mapped().second;
        // A write that is not noted is only in more doubt.
        try_to([&] {
            const entry now = look_at(path);
            // A host's tool may have a folder as its subject, and so may have written anything.
            if (now.is_folder() && state_ == state::working) {
                note(commands_changed{began_at, true});
                note(commands_changed{unix_time(), is_in_command_});
            }
            if (now.version() == was.version()) return;
            note(file_written{unix_time(), text::valid_utf8(path), was.version(), was.changed_ns, now.version(),
                              subagent});
        });
    }

    void on_job_start(const job_record& job) override {
        running_.insert(job.id());
        if (state_ != state::idle && !is_new_turn_)
            try_to([&] { note(job_began{unix_time(), job.id(), job.handle, job.spec.service}); });
    }

    void on_job_end(const job_record& job) override { running_.erase(job.id()); }

    awaitable<void> on_rest() override { return rest(usual_patience); }
    awaitable<void> on_end() override { return rest(patience_at_end); }

private:
    enum class state {
        idle,
        working,
        following_jobs,  ///< The model has stopped, and what changes now is its jobs'.
    };

    /// The log's lock says that the conversation is at work, so however `saving` ends it is kept only if that is so.
    awaitable<void> with_log(awaitable<void> saving) {
        return finally(std::move(saving), [this] {
            if (state_ != state::working) log_.unlock();
        });
    }

    /// A repository that a step has destroyed goes on having checkpoints.
    bool has_checkpoints() const {
        const storage& place = jobs_.storage();
        if (git::repository_around(place.workspace)) return true;
        std::optional<latest_scan> last;
        try_to([&] { last = snapshot_store(place).latest(); });
        return last && !last->taken.project.is_other_than(project_of(place));
    }

    bool needs_checkpoint() const {
        // A subagent may write whilst the model that the user talks to has stopped.
        const bool is_covered = state_ == state::working || (state_ == state::following_jobs && is_resting_);
        return !skips_turn_ && (is_new_turn_ || !is_covered);
    }

    bool wants_early_scan() const {
        const bool may_change = !sandbox_ || sandbox_->mode() != mode::plan;
        return may_change && !is_resting_ && needs_checkpoint() && early_.is_worth_making() && has_checkpoints();
    }

    bool needs_end() const { return state_ == state::working || (state_ == state::following_jobs && running_.empty()); }

    entry look_at(const std::string& path) const {
        return examine(AT_FDCWD, (jobs_.storage().workspace / path).c_str()).value_or(entry{});
    }

    awaitable<void> lock_log(duration patience) {
        jobs_.storage().make_state_folder();
        const std::function<bool()> attempt = [this] { return log_.try_lock(); };
        co_await retry_whilst_locked(attempt, "the conversation's steps", jobs_.clock(), patience);
    }

    /// Appends, unless an undo has the log.
    bool note(const log_entry& entry) {
        if (log_.is_ours()) {
            log_.append(entry);
            return true;
        }
        step_log briefly(*files_, jobs_.storage().state_folder(), jobs_.conversation_id());
        if (briefly.try_lock()) briefly.append(entry);
        return briefly.is_ours();
    }

    void note_commands() {
        if (state_ != state::working) return;
        const bool runs = commands_ > 0;
        if (runs != is_in_command_ && !try_to([&] { note(commands_changed{unix_time(), runs}); }))
            is_in_command_ = runs;
    }

    /// Each scan must ask again whether it is needed.
    awaitable<void> one_at_a_time(awaitable<void> scanning) {
        auto permit = one_scan_.request();
        co_await permit.wait();
        co_await std::move(scanning);
    }

    awaitable<void> scan_early() {
        if (wants_early_scan()) co_await early_.make(jobs_);
    }

    awaitable<void> say_if_slow() {
        co_await jobs_.clock().sleep(longest_silent_wait);
        on_notice_("saving a checkpoint before the first change");
        co_await until_cancelled();
    }

    awaitable<void> save_checkpoint() {
        if (!needs_checkpoint()) co_return;
        // A repository that the turn goes on to make would have only half of the turn.
        skips_turn_ = !has_checkpoints();
        if (skips_turn_) co_return;
        try {
            if (!std::exchange(has_imported_, true)) co_await import_quietly();
            co_await lock_log(usual_patience);
            const scan now = co_await early_.take(jobs_);
            begin_work(now);
        } catch (const error& failure) {
            skips_turn_ = true;
            on_notice_(fmt::format("no checkpoint was saved, so undo will not cover this turn: {}", failure.what()));
            state_ = state::idle;
            // Undo must not take an earlier turn for the last.
            try_to([this] {
                if (log_.try_lock()) log_.append(after_turn(work_began{unix_time()}));
            });
        }
    }

    awaitable<void> rest(duration patience) {
        is_resting_ = true;
        if (needs_end()) co_await one_at_a_time(with_log(save_end(patience)));
        if (one_scan_.size() == 0) early_.forget();
    }

    awaitable<void> save_end(duration patience) {
        if (!needs_end()) co_return;
        try {
            co_await lock_log(patience);
            snapshot_store saved(jobs_.storage());
            co_await saved.lock(jobs_.clock(), patience);
            const scan_options ends_period{.keeps_coverage = true};
            const scan now = co_await saved.take(jobs_.clock(), ends_period);
            end_work(now);
            log_.sync();
        } catch (const error& failure) {
            state_ = state::idle;
            on_notice_(
                fmt::format("the turn's end was not saved, so undo will also offer later changes: {}", failure.what()));
        }
    }

    awaitable<void> import_quietly() {
        try {
            co_await import_format_1(jobs_, sandbox_.get());
        } catch (const error&) {
            // An undo tries again, and says what is wrong.
        }
    }

    std::vector<log_entry> after_turn(const work_began& began) {
        std::vector<log_entry> entries;
        if (turn_) entries.emplace_back(*std::exchange(turn_, std::nullopt));
        entries.emplace_back(began);
        return entries;
    }

    void begin_work(const scan& now) {
        if (state_ == state::working) end_work(now);
        log_.append(after_turn({unix_time(), now.taken}));
        state_ = state::working;
        is_new_turn_ = is_in_command_ = false;
        if (commands_ > 0) note_commands();
        repositories_ = now.repositories;
        if (is_resting_) end_work(now);
        log_.sync();
        if (now.left_out.empty()) return;
        const std::string notice =
            "undo has no copy of what is too large or cannot be read: " + listed(now.left_out, 10);
        bool is_told = false;
        try_to([&] { is_told = !is_news(jobs_.storage(), notice); });
        if (!is_told) on_notice_(notice);
    }

    void end_work(const scan& now) {
        // An earlier process may have started some, and been killed before it could say so.
        for (const job_record& job : jobs_.running()) {
            if (running_.insert(job.id()).second)
                log_.append(job_began{unix_time(), job.id(), job.handle, job.spec.service});
        }
        log_.append(work_ended{unix_time(), now.taken, !running_.empty()});
        state_ = running_.empty() ? state::idle : state::following_jobs;
        for (const std::string& name : now.repositories) {
            if (repositories_.contains(name)) continue;
            on_notice_(text::spelled_utf8(name) +
                       " is a new git repository, whose settings can make git run programs. Undo does not cover it.");
        }
        repositories_ = now.repositories;
    }

    const supervisor& jobs_;
    std::shared_ptr<confinement> sandbox_;
    problem_handler on_notice_;
    std::shared_ptr<store::file_system> files_;
    step_log log_;
    early_scan early_;
    semaphore one_scan_;
    condition asked_;

    state state_ = state::idle;
    std::optional<turn_began> turn_;  ///< Until the log has it.
    std::set<std::string> running_;
    /// The files that are about to be written, and when each was looked at.
    std::map<std::string, std::pair<entry, std::int64_t>> writing_;
    std::set<std::string> repositories_;
    std::size_t commands_ = 0;
    bool is_new_turn_ = false;
    bool is_resting_ = false;
    bool is_asked_ = false;
    bool is_in_command_ = false;  ///< As far as the log says.
    bool skips_turn_ = false;     ///< This turn goes without a checkpoint.
    bool has_imported_ = false;
};

}  // namespace

std::unique_ptr<change_recorder> make_recorder(const supervisor& jobs, std::shared_ptr<confinement> sandbox,
                                               problem_handler on_notice) {
    return std::make_unique<recorder>(jobs, std::move(sandbox), std::move(on_notice));
}

}  // namespace whilst::tools::checkpointing

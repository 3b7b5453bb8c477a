#include "runtime/process/keeper/keeper.hpp"

#include "runtime/jobs/queue/admission.hpp"
#include "runtime/process/keeper/output_watch.hpp"
#include "runtime/process/keeper/peers.hpp"
#include "runtime/process/keeper/process_tree.hpp"
#include "runtime/process/keeper/recorder.hpp"
#include "runtime/process/keeper/shell.hpp"

#include <whilst/error.hpp>
#include <whilst/text.hpp>

#include <algorithm>
#include <array>

#include <sys/wait.h>

namespace whilst::keeper {
namespace {

// Time for what the shell left behind to finish writing, as in `> >(tee log)`, or to become the program it will be.
constexpr auto straggler_grace = std::chrono::milliseconds(50);
// Between reads of a leftover's output, which nobody wants enough to spend a processor on.
constexpr auto leftover_rest = std::chrono::milliseconds(5);
constexpr std::size_t largest_read = std::size_t{256} * 1024;
constexpr std::size_t most_untyped = std::size_t{1} << 20;

class keeper {
public:
    keeper(peer owner, const msg::start& order, const signal_input& signals)
        : signals_(signals),
          peers_(std::move(owner)),
          recorder_(order, store::native_file_system()),
          watch_(job().spec, duration(order.stall_after_ms), recorder_.log(), recorder_.secrets(), right_now(),
                 [this](const job_notice& notice) { tell_owner(notice); }) {}

    /// False if the command was refused. `ready` is a shell that was started ahead, or null.
    bool start(msg::start order, std::unique_ptr<shell> ready) {
        peer& owner = *peers_.owner();
        order_ = std::move(order);
        passed_ = std::move(owner.stream.passed);
        is_helper_ = !passed_.empty();
        try {
            if (job().handle.empty()) {
                load_shell(std::move(ready));
            } else {
                job_record record = job();
                record.limits = order_.limits;
                record.queued = !take_turn(record, true);
                // Bash loads whilst the record is written, and runs nothing until it is told to go.
                if (!record.queued) load_shell(std::exchange(ready, nullptr));
                // From inside, the keeper can follow a workspace that is renamed whilst it waits.
                if (record.queued) check_start(::chdir(order_.setting.folder.c_str()) == 0, "enter the workspace");
                become_job(record, owner);
            }
        } catch (const error& failure) {
            shell_.reset();
            turn_.reset();
            owner.send(msg::refused{failure.code(), failure.what()});
            return false;
        }
        if (shell_) go();
        greet(owner);
        return true;
    }

    void run() {
        if (is_waiting()) advance(right_now());
        while (!(job().end && tree_.is_gone() && recorder_.next_wake() == never && peers_.is_flushed())) {
            wait_for_input(timeout_ms());
            advance(right_now());
        }
    }

private:
    const job_record& job() const { return recorder_.record(); }
    bool is_waiting() const { return job().queued && !job().end; }
    bool is_live_job() const { return recorder_.is_job() && !job().queued && !job().end && !tree_.is_stopping(); }
    instant deadline() const { return job().spec.timeout ? started_ + *job().spec.timeout : never; }

    /// False if the job has to wait.
    bool take_turn(const job_record& record, bool may_wait) {
        const auto first = turn_.emplace(recorder_.records(), record).advance();
        if (first != admission::state::admitted && !may_wait)
            throw error(errc::background_capacity, "there is no free slot");
        if (first == admission::state::waiting) turn_->take_place_in_queue();
        return first == admission::state::admitted;
    }

    void load_shell(std::unique_ptr<shell> ready) {
        if (ready && (is_helper_ || !ready->can_run(job().spec, order_.setting))) ready.reset();
        shell_ = ready ? std::move(ready) : std::make_unique<shell>(job().spec, order_.setting, std::move(passed_));
        shell_->give(std::exchange(order_.script, {}));
    }

    void go() {
        tree_ = process_tree(shell_->hand_over());
        started_ = right_now();
        watch_.on_start(started_);
        shell_->go();
    }

    void advance_in_queue() {
        if (peers_.owner() == nullptr && job().spec.service && !released_) stop(job_status::interrupted);
        try {
            const auto state = verdict_ ? admission::state::waiting : turn_->advance();
            if (state == admission::state::skipped) return end_unstarted(turn_->skipped_end());
            // Whoever cancels the job that freed this slot may have cancelled this one first.
            if (state == admission::state::admitted) wait_for_input(0);
            if (verdict_) return end_unstarted({.status = *verdict_});
            if (state == admission::state::admitted) start_queued();
        } catch (const error& failure) {
            shell_.reset();
            end_unstarted({.status = job_status::failed, .content = failure.what(), .error_code = failure.code()});
        }
    }

    void start_queued() {
        std::error_code removed;
        if (const auto folder = std::filesystem::current_path(removed); !removed) {
            if (order_.setting.sandbox) order_.setting.sandbox->follow_rename(order_.setting.folder, folder);
            order_.setting.folder = folder;
        }
        load_shell(nullptr);
        recorder_.note_start();
        go();
        peers_.broadcast(msg::started{job().started_at});
    }

    void end_unstarted(job_end end) {
        if (end.status == job_status::cancelled) end.cancelled_by = cancelled_by_;
        recorder_.append(end.content);
        publish(std::move(end), "", "");
    }

    // An agent that finds neither claim nor record takes the call never to have started. That is safe because an
    // agent can only look once its predecessor is dead, and the keeper looks for a dead owner after claiming.
    void become_job(const job_record& record, const peer& owner) {
        peers_.listen(record.id());
        recorder_.begin(record, [&] { return !owner.has_hung_up(); });
    }

    void wait_for_input(int timeout) {
        watched_.assign(
            {{signals_.number(), POLLIN}, {-1, POLLIN}, {is_waiting() ? turn_->signal() : -1, POLLIN}, {-1, POLLIN}});
        if (shell_) {
            if (right_now() >= rest_until_) watched_[1].fd = shell_->output.get();
            if (!untyped_.empty()) watched_[1].events |= POLLOUT;
            if (shell_->sandbox) watched_[3].fd = shell_->sandbox->broker().number();
        }
        peers_.watch(watched_);
        ::poll(watched_.data(), watched_.size(), timeout);

        if (watched_[1].revents != 0) pump();
        if (watched_[3].revents != 0) shell_->sandbox->broker().serve(watched_[3].revents);
        if (watched_[0].revents != 0) {
            if (signals_.drain()) stop(job_status::interrupted);
            tree_.reap();
        }
        peers_.serve(
            &watched_[4], [this](peer& caller) { greet(caller); },
            [this](peer& sender, const message& request) { serve(sender, request); });
    }

    int timeout_ms() const {
        if (is_waiting()) return static_cast<int>(turn_->retry_after().value_or(duration(-1)).count());
        const instant now = right_now();
        instant wake = std::min(tree_.next_wake(now), recorder_.next_wake());
        if (!job().end && !tree_.is_stopping()) wake = std::min(wake, tree_.shell_status() ? grace_ends_ : deadline());
        if (shell_ && shell_->output && now < rest_until_) wake = std::min(wake, rest_until_);
        if (is_live_job()) wake = std::min(wake, watch_.next_wake());
        return milliseconds_until(wake);
    }

    /// False when there was nothing to read.
    bool pump() {
        if (!untyped_.empty()) {
            const auto typed = ::write(shell_->output.get(), untyped_.data(), untyped_.size());
            if (typed > 0) untyped_.erase(0, static_cast<std::size_t>(typed));
        }
        // Static, so that a quiet job never touches its pages.
        static std::array<char, std::size_t{64} * 1024> buffer;
        const auto got = ::read(shell_->output.get(), buffer.data(), buffer.size());
        if (got == 0 || (got < 0 && errno != EAGAIN)) shell_->output = {};
        if (got <= 0) return false;
        // What leftovers write after the end is read and dropped, so that they neither block nor get SIGPIPE.
        if (job().end) {
            rest_until_ = right_now() + leftover_rest;
            return true;
        }
        const std::string_view bytes(buffer.data(), static_cast<std::size_t>(got));
        recorder_.append(bytes);
        watch_.on_output(bytes, right_now());
        return true;
    }

    void stop(job_status verdict) {
        tree_.reap();
        if (!tree_.shell_status() && !verdict_) verdict_ = verdict;
        tree_.stop(right_now());
    }

    void advance(instant now) {
        if (is_waiting()) advance_in_queue();
        if (shell_) advance_shell(now);
        recorder_.advance(now);
        // The owner has heard the end, and need not wait whilst the disk is tried again.
        if (job().end && tree_.is_gone() && recorder_.next_wake() != never) peers_.dismiss_owner();
    }

    void advance_shell(instant now) {
        if (!tree_.shell_status() && now >= deadline()) stop(job_status::timed_out);
        if (tree_.shell_status() && grace_ends_ == never) grace_ends_ = now + straggler_grace;
        tree_.advance(now);
        if (!job().end && (tree_.is_gone() || (!tree_.is_stopping() && now >= grace_ends_))) conclude();

        const bool is_running_job = recorder_.is_job() && !job().end && !job().spec.service;
        if (peers_.owner() == nullptr && !is_running_job && !released_) stop(job_status::interrupted);

        if (is_live_job()) watch_.advance(now);
    }

    void conclude() {
        // Bounded, since a leftover may write for ever. It is more than a pipe holds.
        for (int round = 0; round < 32 && shell_->output && pump(); ++round) {
        }
        job_end end;
        const auto status = tree_.shell_status();
        if (status && WIFEXITED(*status)) end.exit_code = WEXITSTATUS(*status);
        if (status && WIFSIGNALED(*status)) end.signal = WTERMSIG(*status);
        end.status = verdict_.value_or(end.exit_code == 0 ? job_status::completed : job_status::failed);
        if (end.status == job_status::cancelled) end.cancelled_by = cancelled_by_;
        const bool has_leftovers = !tree_.is_gone() || tree_.is_stopping();
        const std::string names = has_leftovers ? process_tree::describe() : "";
        const std::string left_running = tree_.is_stopping() ? "" : text::mask(names, recorder_.secrets());
        const bool may_blame_sandbox = shell_->sandbox && end.status != job_status::cancelled;
        const std::string explanation =
            may_blame_sandbox
                ? shell_->sandbox->explain_failure(recorder_.log().latest(), end.status != job_status::completed)
                : "";
        publish(std::move(end), is_helper_ ? "" : explanation + leftovers_note(names), left_running);
    }

    void publish(job_end end, const std::string& footnote, const std::string& left_running) {
        const peer* owner = peers_.owner();
        recorder_.finish(std::move(end), footnote, owner != nullptr && !owner->has_hung_up());
        // First, so that the slot is free by the time that the owner submits another job.
        turn_.reset();
        peers_.broadcast(msg::ended{job().end.value(), left_running, job().end->storage_problem});
    }

    std::string leftovers_note(const std::string& names) const {
        if (names.empty()) return "";
        if (tree_.is_stopping()) return "[could not be stopped: " + names + "]\n";
        return "[left running until this run ends, with its output discarded: " + names + "]\n";
    }

    void tell_owner(const job_notice& notice) {
        if (notice.what == job_notice::kind::matched && job().spec.service && turn_ && !job().ready) {
            recorder_.note_ready();
            turn_->announce_ready();
        }
        peer* owner = peers_.owner();
        if (owner != nullptr && !owner->is_backed_up())
            owner->send(msg::notice{static_cast<std::uint8_t>(notice.what), notice.text, notice.number});
    }

    void greet(peer& caller) {
        const bool stopping = tree_.is_stopping() || job().end.has_value();
        caller.send(msg::hello{.stopping = stopping, .queued = job().queued});
        if (job().end) caller.send(msg::ended{*job().end, "", job().end->storage_problem});
    }

    void serve(peer& sender, const message& request) {
        try {
            std::visit([&](const auto& one) { this->obey(sender, one); }, request);
        } catch (const error& failure) {
            sender.send(msg::refused{failure.code(), failure.what()});
        }
    }

    void obey(peer& /*sender*/, const auto& /*request*/) {
        throw error(errc::background_job_state, "the job's keeper does not know that request");
    }

    void obey(peer& /*sender*/, const msg::cancel& request) {
        if (!verdict_) cancelled_by_ = request.by;
        stop(job_status::cancelled);
    }

    void obey(peer& /*sender*/, const msg::forget& /*request*/) { recorder_.forget(); }
    void obey(peer& sender, const msg::release& /*request*/) { released_ = released_ || sender.is_owner; }

    void obey(peer& sender, const msg::own& /*request*/) {
        peers_.make_owner(sender);
        released_ = false;
        watch_.replay();
    }

    void obey(peer& sender, const msg::read& request) {
        auto slice = recorder_.log().read(request.offset, std::min<std::uint64_t>(request.limit, largest_read));
        sender.send(msg::reply{slice.offset, slice.total, std::move(slice.bytes)});
    }

    void obey(peer& sender, const msg::promote& request) {
        require_running(!recorder_.is_job());
        try {
            job_record record = request.job;
            record.limits = request.limits;
            take_turn(record, false);
            become_job(request.job, sender);
        } catch (const error&) {
            turn_.reset();
            throw;
        }
        sender.send(msg::reply{});
    }

    void obey(peer& sender, const msg::type& request) {
        require_running(job().spec.bash.interactive);
        if (untyped_.size() + request.payload.size() > most_untyped) {
            throw error(errc::background_job_state, "the job is not reading its input; at most 1 MiB can wait");
        }
        untyped_ += request.payload;
        watch_.on_input(right_now());
        sender.send(msg::reply{});
    }

    void require_running(bool can_take_request) const {
        if (is_waiting()) throw error(errc::background_job_state, "the job is queued, and has yet to start");
        if (job().end || tree_.is_stopping()) throw error(errc::background_job_state, "the command has ended");
        if (!can_take_request) throw error(errc::background_job_state, "this job cannot take that request");
    }

    const signal_input& signals_;
    peers peers_;
    recorder recorder_;
    output_watch watch_;
    msg::start order_;
    std::optional<admission> turn_;
    std::unique_ptr<shell> shell_;  ///< Null until the job starts.
    process_tree tree_;
    std::vector<pollfd> watched_;
    std::string untyped_;
    std::vector<store::descriptor> passed_;  ///< A helper process's streams, until its shell has them.
    bool is_helper_ = false;
    instant started_;
    instant rest_until_;
    instant grace_ends_ = never;
    std::optional<job_status> verdict_;
    canceller cancelled_by_ = canceller::user;
    bool released_ = false;  ///< The owner has asked that everything outlive it.
};

}  // namespace

void keep(peer owner, msg::start order, std::unique_ptr<shell> ready, const signal_input& signals) {
    keeper one(std::move(owner), order, signals);
    if (one.start(std::move(order), std::move(ready))) one.run();
}

}  // namespace whilst::keeper

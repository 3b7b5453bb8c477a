#include "runtime/process/keeper/socket_channel.hpp"

#include "runtime/jobs/queue/admission.hpp"
#include "runtime/process/keeper/core.hpp"

#include <list>

namespace whilst::keeper {
namespace {

constexpr std::size_t most_peers = 64;
constexpr std::size_t largest_read = std::size_t{256} * 1024;

/// The channel of a keeper on the host's machine. It also takes the job through the queue.
class socket_channel final : public channel {
public:
    socket_channel(peer owner, msg::start order, const os::signal_reader& signals)
        : owner_(&peers_.emplace_back(std::move(owner))),
          is_helper_(!owner_->stream.passed.empty()),
          core_(std::move(order), signals, *this) {}

    void run(std::unique_ptr<shell> standby) {
        try {
            job_record record = job();
            if (!record.handle.empty()) record.queued = !seek_admission(record, core_.order.limits, true);
            // Bash loads whilst the record is written, and runs nothing until it is told to go.
            if (!record.queued) core_.load_shell(std::move(standby), std::move(owner_->stream.passed));
            if (record.queued) hold_folders();
            if (!record.handle.empty()) become_job(record, *owner_);
        } catch (const error& failure) {
            admission_.reset();
            return owner_->send(msg::refused{failure.code(), failure.what()});
        }
        standby.reset();
        if (!job().queued) core_.go();
        greet(*owner_);
        if (job().queued) advance_in_queue();
        core_.run();
    }

private:
    const job_record& job() const { return core_.job(); }

    instant watch(std::vector<pollfd>& watched) override {
        watched.push_back({core_.is_queued() ? admission_->signal() : -1, POLLIN});
        watched.push_back({peers_.size() < most_peers ? listener_.get() : -1, POLLIN});
        for (const peer& one : peers_) watched.push_back(one.to_poll());
        return core_.is_queued() && admission_->retry_after() ? right_now() + *admission_->retry_after() : never;
    }

    void serve(const pollfd* events) override {
        const bool has_caller = (++events)->revents != 0;
        for (peer& one : peers_) serve(one, (++events)->revents);
        if (auto caller = has_caller ? os::accept_from(listener_.get()) : store::descriptor())
            greet(peers_.emplace_back(peer{std::move(caller)}));
        if (core_.is_queued()) advance_in_queue();

        // The owner has heard the end, and need not wait whilst the disk is tried again.
        const bool only_retries = job().end && core_.tree.is_gone() && core_.recorder.next_wake() != never;
        if (owner_ != nullptr && only_retries && owner_->is_flushed()) owner_->closed = true;
        if (owner_ != nullptr && owner_->closed) owner_ = nullptr;
        peers_.remove_if([](const peer& one) { return one.closed; });

        const bool needs_no_owner = released_ || (core_.recorder.is_job() && !job().end && !job().spec.service);
        if (owner_ == nullptr && !needs_no_owner) core_.stop(job_status::interrupted);
    }

    void on_signal(int number) override {
        if (asks_to_stop(number)) core_.stop(job_status::interrupted);
    }

    void on_notice(const job_notice& notice) override {
        if (notice.what == job_notice::kind::matched && job().spec.service && admission_ && !job().ready) {
            core_.recorder.note_ready();
            admission_->announce_ready();
        }
        if (owner_ != nullptr && !owner_->is_backed_up())
            owner_->send(msg::notice{static_cast<std::uint8_t>(notice.what), notice.text, notice.number});
    }

    void on_end(job_end end) override {
        // A helper's result is its stderr alone.
        if (is_helper_) end.content.clear();
        const std::string left_running = end.left_running;
        core_.recorder.finish(std::move(end), owner_ != nullptr && !os::has_hung_up(owner_->socket.get()));
        // First, so that the slot is free by the time that the owner submits another job.
        admission_.reset();
        for (peer& one : peers_) one.send(msg::ended{*job().end, left_running, job().end->storage_problem});
    }

    bool is_flushed() const override { return std::ranges::all_of(peers_, &peer::is_flushed); }

    /// False if the job has to wait.
    bool seek_admission(job_record record, queue_limits limits, bool may_wait) {
        record.limits = limits;
        return admission_.emplace(core_.recorder.records(), record).enter(may_wait);
    }

    // An agent that finds neither claim nor record takes the call never to have started. That is safe because an
    // agent can only look once its predecessor is dead, and the keeper looks for a dead owner after claiming.
    void become_job(const job_record& record, const peer& owner) {
        if (!listener_) listener_ = os::listen_on(address_of(record.id()), most_peers);
        check_start(static_cast<bool>(listener_), "listen for the job");
        core_.recorder.begin(record, [&] { return !os::has_hung_up(owner.socket.get()); });
    }

    // A folder that is held open can be found after a rename. A sandbox's rules may name those above it too.
    void hold_folders() {
        std::filesystem::path folder = core_.order.setting.folder;
        do {
            store::descriptor held(::open(folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
            check_start(static_cast<bool>(held), "enter the workspace");
            held_folders_.emplace_back(folder, std::move(held));
        } while (core_.order.setting.sandbox && (folder = folder.parent_path()).has_relative_path());
    }

    void follow_renames() {
        msg::prepare& setting = core_.order.setting;
        for (const auto& [old_name, held] : std::exchange(held_folders_, {})) {
            std::error_code removed;
            const std::string name = std::filesystem::canonical(os::path_of_descriptor(held.get()), removed);
            if (!removed && setting.sandbox) setting.sandbox->follow_rename(old_name, name);
            if (!removed && setting.folder == old_name) setting.folder = name;
        }
    }

    void advance_in_queue() {
        try {
            const auto state = admission_->advance();
            if (state == admission::state::skipped) core_.end_unstarted(admission_->skipped_end());
            if (state != admission::state::admitted) return;
        } catch (const error& failure) {
            return core_.fail_to_start(failure);
        }
        // Whoever cancels the job that freed this slot may have cancelled this one first, or died.
        for (peer& one : peers_) serve(one, POLLIN);
        if (job().spec.service && !released_ && (owner_ == nullptr || owner_->closed))
            core_.stop(job_status::interrupted);
        if (!core_.is_queued()) return;
        follow_renames();
        core_.start_queued();
        for (peer& one : peers_) {
            if (!job().end) one.send(msg::started{job().started_at});
        }
    }

    void greet(peer& caller) {
        caller.send(msg::hello{.stopping = core_.tree.is_stopping() || job().end, .queued = job().queued});
        if (job().end) caller.send(msg::ended{*job().end, "", job().end->storage_problem});
    }

    void serve(peer& sender, short events) {
        sender.serve(events, [&](const auto& request) { this->obey(sender, request); });
    }

    void obey(peer& /*sender*/, const auto& /*request*/) {
        throw error(errc::background_job_state, "the job's keeper does not know that request");
    }

    void obey(peer& /*sender*/, const msg::cancel& request) { core_.cancel(request.by); }
    void obey(peer& /*sender*/, const msg::forget& /*request*/) { core_.recorder.forget(); }
    void obey(peer& sender, const msg::release& /*request*/) { released_ = released_ || &sender == owner_; }

    void obey(peer& sender, const msg::own& /*request*/) {
        owner_ = &sender;
        released_ = false;
        core_.watch.replay();
    }

    // NOLINTNEXTLINE(readability-make-member-function-const): a const overload would lose to the template.
    void obey(peer& sender, const msg::read& request) {
        auto slice = core_.recorder.log().read(request.offset, std::min<std::uint64_t>(request.limit, largest_read));
        sender.send(msg::reply{slice.offset, slice.total, std::move(slice.bytes)});
    }

    void obey(peer& sender, const msg::promote& request) {
        require_running(!core_.recorder.is_job());
        try {
            seek_admission(request.job, request.limits, false);
            become_job(request.job, sender);
        } catch (const error&) {
            admission_.reset();
            throw;
        }
        sender.send(msg::reply{});
    }

    void obey(peer& sender, const msg::type& request) {
        require_running(job().spec.bash.interactive);
        core_.type(request.payload);
        sender.send(msg::reply{});
    }

    void require_running(bool can_take_request) const {
        if (core_.is_queued()) throw error(errc::background_job_state, "the job is queued, and has yet to start");
        if (job().end || core_.tree.is_stopping()) throw error(errc::background_job_state, "the command has ended");
        if (!can_take_request) throw error(errc::background_job_state, "this job cannot take that request");
    }

    std::list<peer> peers_;
    peer* owner_;  ///< Null whilst there is none.
    bool is_helper_;
    bool released_ = false;  ///< The owner has asked that everything outlive it.
    store::descriptor listener_;
    std::optional<admission> admission_;
    std::vector<std::pair<std::string, store::descriptor>> held_folders_;  ///< Whilst queued, innermost first.
    core core_;
};

}  // namespace

void keep(peer owner, msg::start order, std::unique_ptr<shell> standby, const os::signal_reader& signals) {
    socket_channel(std::move(owner), std::move(order), signals).run(std::move(standby));
}

}  // namespace whilst::keeper

#pragma once

#include <whilst/supervisor.hpp>

#include <optional>

namespace whilst {

/// The decisions in one job's life, with no I/O: it is told what happened, and answers with what to do next.
/// docs/architecture.md has its diagram.
class job_machine {
public:
    enum class relation {
        started,  ///< We start it.
        adopted,  ///< An earlier process started it, and it is ours now.
        visited,  ///< It is somebody else's, and we only follow it.
    };

    /// The state is the action in progress. The last two are final.
    enum class action { start, probe, attach, wait, back_off, record_gone, publish, abandon };

    enum class event {
        started,
        start_failed,
        found_running,
        found_ended,
        found_gone,
        found_unreachable,
        found_foreign,
        attached,
        not_attached,
        attach_failed,
        ended,
        contact_lost,
        slept,
    };

    /// What the execution is to be told, beside the `wait` on it.
    enum class order { none, stop, release, release_all };

    job_machine(relation ours, bool is_service);

    action current() const { return current_; }
    action on(event happened);

    /// The first request to stop wins. Both take effect through `take_order`, once there is an execution.
    void cancel(canceller who);
    void close(close_mode mode);
    /// Each order is given once for each execution.
    order take_order();
    /// Contact has lasted this long. If it was steady, the next back-off starts afresh.
    void on_contact_for(duration span);
    /// The execution cannot outlive us, so it is to be stopped.
    void on_release_refused();

    relation ours() const { return ours_; }
    std::optional<canceller> cancelled_by() const { return cancelled_by_; }
    /// How long `back_off` lasts.
    duration delay() const { return delay_; }
    /// False until the job has been started, or looked for once.
    bool is_located() const { return is_located_; }
    /// Something that we cannot reach has held the job for longer than a keeper takes to start or to die.
    bool is_out_of_reach() const { return is_out_of_reach_; }
    /// Its state has been hidden for so long that its owner should be told.
    bool is_overdue() const;

private:
    action next_after(event happened);
    action retry();
    bool outlives_close() const;

    relation ours_;
    bool is_service_;
    action current_;
    std::optional<canceller> cancelled_by_;
    std::optional<close_mode> closing_;
    order given_ = order::none;
    duration delay_{};
    duration hidden_for_{};
    bool is_located_ = false;
    bool is_out_of_reach_ = false;
};

}  // namespace whilst

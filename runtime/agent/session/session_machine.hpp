#pragma once

namespace whilst {

/// The decisions in a session's life, with no I/O. It is told what happens, says whether the action in progress should
/// be broken off, and chooses the next action once that one is over.
class session_machine {
public:
    /// The state is the action in progress.
    enum class action { wait, turn, compact, cancel_jobs, end };

    enum class event {
        message,
        stop,
        hold,  ///< No turn is to start until the next message.
        pause,
        compaction_asked,
        cancellation_asked,
        finish,
        work_found,  ///< The agent has something that a turn would act on.
        request,
        waiting_for_jobs,
    };

    /// With `only_on_messages`, the session is held whenever no message calls for a turn.
    explicit session_machine(bool only_on_messages);

    void on(event happened);
    /// The action in progress is over. Gives the one that is now in progress.
    action next();
    /// The run is over, whatever was in progress. Another may follow, and go on with that.
    void leave();

    action current() const { return current_; }
    /// Whether the action in progress is to be cancelled.
    bool breaks_off() const;
    /// True once for each wait that follows a request to the model.
    bool take_idle_notice();

    bool is_held() const { return next_turn_ == turn_cause::held; }
    /// Nothing is in progress, and either the run is over or nothing that was asked for is left to do.
    bool is_idle() const;
    bool is_waiting_for_jobs() const { return course_ == course::waiting_for_jobs; }
    bool is_stopping() const { return course_ == course::stopping; }
    bool will_compact() const { return due_.compaction; }

private:
    /// How a turn or a compaction is going. Neither of the last two gives way to an earlier one.
    enum class course { working, waiting_for_jobs, pausing, stopping };
    /// Why there is to be another turn. A stop takes back a `message`, but not `work`.
    enum class turn_cause { none, message, work, held };

    void set_course(course wanted);
    bool is_turn_due() const { return next_turn_ == turn_cause::message || next_turn_ == turn_cause::work; }

    turn_cause at_rest_;
    turn_cause next_turn_;
    action current_ = action::wait;
    course course_ = course::working;
    struct {
        bool compaction = false;
        bool cancellation = false;
        bool end = false;
        bool idle_notice = false;
    } due_;
};

}  // namespace whilst

#include "runtime/agent/session/session_machine.hpp"

#include <utility>

namespace whilst {

// The first turn may have a conversation to go on with.
session_machine::session_machine(bool only_on_messages)
    : at_rest_(only_on_messages ? turn_cause::held : turn_cause::none),
      next_turn_(only_on_messages ? turn_cause::held : turn_cause::work) {}

void session_machine::on(event happened) {
    switch (happened) {
        case event::message:
            if (next_turn_ != turn_cause::work) next_turn_ = turn_cause::message;
            return;
        case event::work_found:
            if (!is_held()) next_turn_ = turn_cause::work;
            return;
        case event::stop:
            due_.compaction = false;
            if (next_turn_ == turn_cause::message) next_turn_ = at_rest_;
            return set_course(course::stopping);
        case event::cancellation_asked: due_.cancellation = true; [[fallthrough]];
        case event::pause:
            due_.compaction = false;
            set_course(course::pausing);
            [[fallthrough]];
        case event::hold: next_turn_ = turn_cause::held; return;
        case event::compaction_asked: due_.compaction = true; return;
        case event::finish: due_.end = true; return;
        case event::request: due_.idle_notice = true; return set_course(course::working);
        case event::waiting_for_jobs: return set_course(course::waiting_for_jobs);
    }
}

void session_machine::set_course(course wanted) {
    const bool is_at_work = current_ == action::turn || current_ == action::compact;
    if (is_at_work && (course_ < course::pausing || wanted > course_)) course_ = wanted;
}

// A turn that only waits for jobs loses nothing by a break. A turn that is being stopped has to store that first.
bool session_machine::breaks_off() const {
    if (current_ == action::wait) return due_.compaction || due_.cancellation || due_.end;
    return course_ == course::pausing || (is_waiting_for_jobs() && due_.compaction);
}

session_machine::action session_machine::next() {
    const bool gave_way_to_compaction = is_waiting_for_jobs() && due_.compaction;
    if (gave_way_to_compaction) on(event::work_found);
    course_ = course::working;
    if (std::exchange(due_.cancellation, false)) return current_ = action::cancel_jobs;
    if (std::exchange(due_.compaction, false)) return current_ = action::compact;
    if (!is_turn_due()) return current_ = due_.end ? action::end : action::wait;
    next_turn_ = at_rest_;
    return current_ = action::turn;
}

void session_machine::leave() {
    current_ = action::end;
    course_ = course::working;
    on(event::work_found);
}

bool session_machine::take_idle_notice() {
    return std::exchange(due_.idle_notice, false);
}

bool session_machine::is_idle() const {
    if (current_ == action::end) return true;
    return current_ == action::wait && !is_turn_due() && !due_.compaction && !due_.cancellation;
}

}  // namespace whilst

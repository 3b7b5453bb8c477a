#include "runtime/jobs/job_machine.hpp"

#include <algorithm>

namespace whilst {
namespace {

constexpr duration longest_back_off = std::chrono::seconds(1);
constexpr duration back_off_before_out_of_reach{128};
constexpr duration hidden_state_patience = std::chrono::seconds(10);

}  // namespace

job_machine::job_machine(relation ours, bool is_service)
    : ours_(ours), is_service_(is_service), current_(ours == relation::started ? action::start : action::probe) {}

job_machine::action job_machine::on(event happened) {
    current_ = next_after(happened);
    is_located_ = is_located_ || (current_ != action::attach && current_ != action::record_gone);
    return current_;
}

job_machine::action job_machine::next_after(event happened) {
    switch (happened) {
        case event::started:
        case event::attached:
            given_ = order::none;
            is_out_of_reach_ = false;
            return action::wait;
        case event::found_running: hidden_for_ = {}; return action::attach;
        case event::found_ended:
        case event::ended: return action::publish;
        case event::found_gone: return action::record_gone;
        case event::found_unreachable: hidden_for_ += delay_; return retry();
        case event::attach_failed: is_out_of_reach_ = true; return retry();
        case event::not_attached: return retry();
        case event::contact_lost:
            if (given_ == order::release || given_ == order::release_all) return action::abandon;
            // Only the first loss is probed at once, so that an execution which keeps failing cannot spin.
            if (delay_ > duration{}) return retry();
            delay_ = duration(1);
            return action::probe;
        case event::slept: return action::probe;
        case event::start_failed:
        case event::found_foreign: break;
    }
    return action::abandon;
}

job_machine::action job_machine::retry() {
    delay_ = std::clamp(delay_ * 2, duration(1), longest_back_off);
    is_out_of_reach_ = is_out_of_reach_ || delay_ >= back_off_before_out_of_reach;
    return closing_ && (is_out_of_reach_ || outlives_close()) ? action::abandon : action::back_off;
}

void job_machine::cancel(canceller who) {
    if (!cancelled_by_) cancelled_by_ = who;
}

void job_machine::close(close_mode mode) {
    if (!closing_) closing_ = mode;
    if (!outlives_close()) cancel(canceller::shutdown);
}

bool job_machine::outlives_close() const {
    if (cancelled_by_) return false;
    if (ours_ == relation::visited || closing_ == close_mode::detach) return true;
    return !is_service_ && (closing_ == close_mode::keep_jobs || ours_ == relation::adopted);
}

job_machine::order job_machine::take_order() {
    if (current_ != action::wait || given_ != order::none) return order::none;
    if (cancelled_by_) {
        given_ = order::stop;
    } else if (closing_) {
        given_ = closing_ == close_mode::detach && ours_ != relation::visited ? order::release_all : order::release;
    }
    return given_;
}

void job_machine::on_contact_for(duration span) {
    if (span >= longest_back_off) delay_ = {};
}

void job_machine::on_release_refused() {
    given_ = order::none;
    cancel(canceller::shutdown);
}

bool job_machine::is_overdue() const {
    return hidden_for_ > hidden_state_patience;
}

}  // namespace whilst

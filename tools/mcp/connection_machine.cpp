#include "tools/mcp/connection_machine.hpp"

#include <algorithm>
#include <utility>

namespace whilst::mcp {

connection_machine::state connection_machine::on(event happened) {
    const state before = current_;
    if (before != state::closed) current_ = next_after(happened);
    if (current_ == state::failed) may_probe_ = true;
    // A listing covers the changes that were announced before it began, and no later one.
    if (current_ != before && (current_ == state::listing || current_ == state::relisting)) is_list_stale_ = false;
    return current_;
}

duration connection_machine::patience() const {
    if (current_ == state::backing_off) return back_off_;
    return std::chrono::seconds(current_ == state::probing ? 2 : 60);
}

connection_machine::state connection_machine::next_after(event happened) {
    const bool is_choosing_revision = current_ == state::probing || current_ == state::initializing;
    switch (happened) {
        case event::done: return after_success();
        case event::refused_as_modern: return is_choosing_revision ? state::discovering : after_failure();
        case event::refused:
        case event::timed_out: return after_failure();
        case event::needed: return current_ == state::idle || current_ == state::failed ? state::connecting : current_;
        case event::changed: is_list_stale_ = true; return current_ == state::ready ? state::relisting : current_;
        case event::session_lost: return is_ready() ? state::connecting : current_;
        case event::link_lost: return after_loss();
        default: return state::closed;
    }
}

connection_machine::state connection_machine::after_success() {
    if (current_ == state::connecting) return may_probe_ ? state::probing : state::initializing;
    if (current_ < state::listing) return state::listing;
    // The pause keeps a server that announces a change after each listing from making us spin.
    back_off_ = std::chrono::milliseconds(20);
    return current_ == state::relisting || is_list_stale_ ? state::backing_off : state::ready;
}

connection_machine::state connection_machine::after_failure() {
    // A legacy server may answer the probe with any error, or not at all.
    if (current_ == state::probing) return state::initializing;
    if (current_ == state::backing_off) return is_list_stale_ ? state::relisting : state::ready;
    if (current_ != state::relisting) return after_loss();
    is_list_stale_ = true;
    back_off_ = std::clamp<duration>(2 * back_off_, std::chrono::seconds(1), std::chrono::seconds(30));
    return state::backing_off;
}

connection_machine::state connection_machine::after_loss() {
    // Some legacy servers die of the probe, so a child gets one more start without it.
    const bool may_be_the_probe = is_child_ && (current_ == state::probing || current_ == state::initializing);
    return may_be_the_probe && std::exchange(may_probe_, false) ? state::connecting : state::failed;
}

}  // namespace whilst::mcp

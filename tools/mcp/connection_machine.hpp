#pragma once

#include <whilst/job.hpp>

namespace whilst::mcp {

/// The decisions in one server's connection, with no I/O: it is told what happened, and answers with the next step.
class connection_machine {
public:
    /// The state is the step in progress. Those after `connecting` have a link, and those from `ready` on take calls.
    enum class state {
        idle,
        failed,
        closed,  ///< Final. Any link is to be closed.
        connecting,
        probing,       ///< Asking `server/discover`, to tell a modern server from a legacy one.
        initializing,  ///< Agreeing on a legacy revision.
        discovering,   ///< Asking `server/discover` of a server that has said that it is modern.
        listing,
        ready,
        relisting,    ///< The tools have changed. The old list stands meanwhile.
        backing_off,  ///< Waiting before the tools may be listed again.
    };

    /// The first four end the step in progress, and the others may come at any time.
    enum class event { done, refused, refused_as_modern, timed_out, needed, changed, session_lost, link_lost, close };

    /// `is_child`: the server is a process of ours, so each link starts it afresh.
    explicit connection_machine(bool is_child) : is_child_(is_child) {}

    state current() const { return current_; }
    state on(event happened);

    bool has_link() const { return current_ > state::connecting; }
    bool is_ready() const { return current_ >= state::ready; }
    bool is_starting() const { return current_ >= state::connecting && !is_ready(); }
    /// How long the step may take before it has `timed_out`. `ready` has no limit.
    duration patience() const;

private:
    state next_after(event happened);
    state after_success();
    state after_failure();
    state after_loss();

    bool is_child_;
    state current_ = state::idle;
    bool may_probe_ = true;
    bool is_list_stale_ = false;
    duration back_off_{};
};

}  // namespace whilst::mcp

#pragma once

#include "runtime/workspace/guest.hpp"

#include <whilst/observer.hpp>

#include <deque>

namespace whilst {

/// The reply that the model is writing, as it passes from the request to the calls.
///
/// Each *part* is a call that has arrived, with the text before it. A part is logged only when its call's turn has
/// come, so the log always holds just what is to be kept if the rest is lost. After the first part, text is shown only
/// as it is logged, so none that is shown has to be taken back.
class arriving_reply {
public:
    /// `owner` must outlive it.
    explicit arriving_reply(guest& owner)
        : history_(owner.past()),
          watcher_(*owner.options().observer),
          secrets_(owner.options().secrets),
          changed_(owner.jobs().get_executor()) {}

    /// Begins a turn.
    void reset();

    void add_text(std::string_view piece);
    /// The attempt has failed before any call was logged, and another follows.
    void discard();
    void add_call(tool_call call, provider_state state);
    bool has_calls() const { return !calls_.empty(); }
    /// Whether `whole` begins with the calls that have arrived.
    bool is_start_of(const message& whole) const;
    /// Shows the text that was held, once the whole reply is in the history.
    void complete();
    /// The rest is lost. The logged calls go on, and so does the first, since the request will not be retried.
    void cut();
    /// Nothing more may start, not even a call that is being asked about.
    void abandon();
    /// The request's side has no more to do.
    void end();

    const std::deque<message>& waiting() const { return waiting_; }
    /// Moves the first `count` waiting parts to the history.
    void log(std::size_t count);
    bool is_over() const { return is_over_; }
    bool is_abandoned() const { return is_abandoned_; }
    /// Waits until any of those may have changed.
    awaitable<void> changed() { return changed_.wait(); }
    awaitable<void> until_abandoned() {
        return changed_.until([this] { return is_abandoned_; });
    }

private:
    void show(std::string text);

    history& history_;
    observer& watcher_;
    std::span<const std::string> secrets_;
    condition changed_;
    std::vector<tool_call> calls_;  ///< As they arrived, before the history masked them.
    std::deque<message> waiting_;
    std::string text_;     ///< Since the last call.
    std::string unshown_;  ///< The end of the text so far, if it may be the start of a secret.
    bool has_logged_ = false;
    bool is_cut_ = false;
    bool is_abandoned_ = false;
    bool is_over_ = false;
};

}  // namespace whilst

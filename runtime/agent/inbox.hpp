#pragma once

#include <whilst/agent.hpp>

#include <boost/asio/experimental/channel.hpp>
#include <boost/asio/redirect_error.hpp>

#include <deque>
#include <string>
#include <unordered_set>
#include <variant>

namespace whilst {

struct job_ended {
    job_record job;
};

struct job_news {
    job_record job;
    job_notice notice;
};

/// All that can reach a model without its asking. There is no way to put plain text here.
struct runtime_event {
    std::string id;
    std::variant<job_ended, job_news, host_event> what;
    /// It goes with the next request, but is no reason to make one.
    bool quiet = false;
};

/// The events that are waiting for the next request.
///
/// They sit in a queue, and the channel only wakes the loop: a receive that is cancelled as it completes loses its
/// message. An event leaves the queue only once the history has it.
class inbox {
public:
    explicit inbox(const asio::any_io_executor& executor) : bell_(executor, 1) {}

    /// Drops an event whose id is already waiting.
    void push(runtime_event event) {
        if (!waiting_ids_.insert(event.id).second) return;
        events_.push_back(std::move(event));
        wake();
    }

    const std::deque<runtime_event>& events() const { return events_; }

    bool has(const std::string& id) const { return waiting_ids_.contains(id); }

    void pop(std::size_t count) {
        for (; count > 0; --count) {
            waiting_ids_.erase(events_.front().id);
            events_.pop_front();
        }
    }

    template <typename Predicate>
    void discard_if(Predicate is_unwanted) {
        std::erase_if(events_, [&](const runtime_event& event) {
            return is_unwanted(event) && waiting_ids_.erase(event.id) > 0;
        });
    }

    /// Ends the current or the next `sleep`.
    void wake() { bell_.try_send(boost::system::error_code{}, true); }
    awaitable<void> sleep() {
        boost::system::error_code cancelled;
        co_await bell_.async_receive(asio::redirect_error(asio::use_awaitable, cancelled));
        // A channel has a code of its own for this, which callers would take for a failure.
        if (cancelled) throw boost::system::system_error(asio::error::operation_aborted);
    }

private:
    std::deque<runtime_event> events_;
    std::unordered_set<std::string> waiting_ids_;
    asio::experimental::channel<void(boost::system::error_code, bool)> bell_;
};

}  // namespace whilst

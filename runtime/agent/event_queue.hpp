#pragma once

#include <whilst/agent.hpp>

#include <boost/asio/experimental/channel.hpp>
#include <boost/asio/redirect_error.hpp>

#include <list>
#include <unordered_map>
#include <variant>

namespace whilst {

struct job_ended {
    job_record job;
};

struct job_news {
    job_record job;
    job_notice notice;
    bool is_unready_service = false;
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
/// message. An event leaves the queue only once the history has it. Each is shared, so that a batch which is being
/// delivered stays valid whatever leaves the queue meanwhile.
class event_queue {
public:
    using event_ptr = std::shared_ptr<const runtime_event>;

    explicit event_queue(const asio::any_io_executor& executor) : bell_(executor, 1) {}

    /// Drops an event whose id is already waiting.
    void push(runtime_event event) {
        if (has(event.id)) return;
        const auto position = events_.insert(events_.end(), std::make_shared<const runtime_event>(std::move(event)));
        positions_.emplace((*position)->id, position);
        wake();
    }

    const std::list<event_ptr>& events() const { return events_; }
    bool has(const std::string& id) const { return positions_.contains(id); }

    void remove(const std::string& id) {
        if (const auto position = positions_.extract(id)) events_.erase(position.mapped());
    }

    template <typename Predicate>
    void remove_if(Predicate is_unwanted) {
        std::erase_if(events_,
                      [&](const event_ptr& one) { return is_unwanted(*one) && positions_.erase(one->id) > 0; });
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
    std::list<event_ptr> events_;
    std::unordered_map<std::string, std::list<event_ptr>::iterator> positions_;
    asio::experimental::channel<void(boost::system::error_code, bool)> bell_;
};

}  // namespace whilst

#pragma once

#include "runtime/conversation/inbox.hpp"

#include <algorithm>
#include <deque>

namespace whilst {

/// The messages in a conversation's inbox, in the order in which they were sent. One is *ready* if it is to go with the
/// next request. A message stays here until the history has it, so that a cancellation cannot lose it.
class message_queue {
public:
    explicit message_queue(const asio::any_io_executor& executor) : changed_(executor) {}

    /// Drops a message whose id is already waiting.
    void push(inbox_item message) {
        if (std::ranges::count(waiting_, message.id, &inbox_item::id) > 0) return;
        const auto position = std::ranges::upper_bound(waiting_, message.at, {}, &inbox_item::at);
        waiting_.insert(position, std::move(message));
        changed_.notify_all();
    }

    std::size_t size() const { return waiting_.size(); }
    bool has(urgency when) const { return std::ranges::find(waiting_, when, &inbox_item::when) != waiting_.end(); }
    /// Makes the messages with this urgency ready.
    void release(urgency when) {
        for (inbox_item& one : waiting_) one.when = one.when == when ? urgency::immediate : one.when;
    }

    /// Null if none is ready.
    const inbox_item* first_ready() const {
        const auto found = std::ranges::find(waiting_, urgency::immediate, &inbox_item::when);
        return found == waiting_.end() ? nullptr : &*found;
    }
    void remove(const std::string& id) {
        std::erase_if(waiting_, [&id](const inbox_item& one) { return one.id == id; });
    }
    std::deque<inbox_item> take_all() { return std::exchange(waiting_, {}); }

    awaitable<void> until_urgent() {
        while (!has(urgency::immediate) && !has(urgency::interrupt)) co_await changed_.wait();
    }

private:
    std::deque<inbox_item> waiting_;
    condition changed_;
};

}  // namespace whilst

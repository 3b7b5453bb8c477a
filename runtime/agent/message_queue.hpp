#pragma once

#include <whilst/agent.hpp>

#include <algorithm>
#include <deque>
#include <string>

namespace whilst {

/// What the user has sent and the model has yet to be given, by urgency.
class message_queue {
public:
    explicit message_queue(const asio::any_io_executor& executor) : changed_(executor) {}

    void push(std::string text, urgency when, std::vector<picture> pictures) {
        constexpr std::size_t most_waiting = 1024;
        if (ready_.size() + deferred_.size() + interrupting_.size() >= most_waiting) {
            throw error(errc::inbox_full, std::to_string(most_waiting) + " messages are already waiting");
        }
        if (text.empty()) throw error(errc::invalid_arguments, "a message cannot be empty");
        (when == urgency::interrupt  ? interrupting_
         : when == urgency::deferred ? deferred_
                                     : ready_)
            .push_back({std::move(text), ++sent_, std::move(pictures)});
        changed_.notify_all();
    }

    bool has_ready() const { return !ready_.empty(); }
    bool has_deferred() const { return !deferred_.empty(); }
    bool has_interrupt() const { return !interrupting_.empty(); }

    /// These make held messages ready, in the order in which all were sent.
    void release_deferred() { release(deferred_); }
    void release_interrupts() { release(interrupting_); }

    /// A message stays in the queue until the history has it, so that a cancellation cannot lose it.
    const std::string& front() const { return ready_.front().text; }
    const std::vector<picture>& front_pictures() const { return ready_.front().pictures; }
    void pop() { ready_.pop_front(); }

    std::vector<std::string> take_all() {
        release_deferred();
        release_interrupts();
        std::vector<std::string> texts;
        for (; has_ready(); pop()) texts.push_back(front());
        return texts;
    }

    awaitable<void> until_urgent() {
        while (!has_ready() && !has_interrupt()) co_await changed_.wait();
    }

private:
    struct waiting {
        std::string text;
        std::uint64_t number;
        std::vector<picture> pictures;
    };

    void release(std::deque<waiting>& held) {
        std::ranges::move(held, std::back_inserter(ready_));
        held.clear();
        std::ranges::sort(ready_, {}, &waiting::number);
    }

    std::deque<waiting> ready_;
    std::deque<waiting> deferred_;
    std::deque<waiting> interrupting_;
    std::uint64_t sent_ = 0;
    condition changed_;
};

}  // namespace whilst

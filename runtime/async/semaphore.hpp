#pragma once

#include <whilst/async.hpp>

#include <deque>
#include <memory>

namespace whilst {

/// Lets a fixed number of coroutines in at a time, in the order in which they came, and wakes only the next.
class semaphore {
    struct waiter {
        explicit waiter(const asio::any_io_executor& executor) : called(executor) {}

        condition called;
        bool admitted = false;
    };

    struct queue {
        std::size_t free = 0;
        std::deque<waiter*> waiting;
    };

public:
    /// Held whilst inside, or whilst waiting.
    class permit {
    public:
        permit(std::shared_ptr<queue> line, const asio::any_io_executor& executor)
            : line_(std::move(line)), waiter_(executor) {
            line_->waiting.push_back(&waiter_);
            admit();
        }
        permit(const permit&) = delete;
        permit& operator=(const permit&) = delete;
        ~permit() {
            if (waiter_.admitted) {
                ++line_->free;
            } else {
                std::erase(line_->waiting, &waiter_);
            }
            admit();
        }

        /// Cancellable.
        awaitable<void> wait() {
            while (!waiter_.admitted) co_await waiter_.called.wait();
        }

    private:
        void admit() {
            for (; line_->free > 0 && !line_->waiting.empty(); line_->waiting.pop_front()) {
                --line_->free;
                line_->waiting.front()->admitted = true;
                line_->waiting.front()->called.notify_all();
            }
        }

        std::shared_ptr<queue> line_;
        waiter waiter_;
    };

    semaphore(asio::any_io_executor executor, std::size_t capacity)
        : executor_(std::move(executor)), capacity_(capacity), line_(std::make_shared<queue>(queue{capacity})) {}

    /// Those inside and those waiting.
    std::size_t size() const { return capacity_ - line_->free + line_->waiting.size(); }
    permit request() { return {line_, executor_}; }

private:
    asio::any_io_executor executor_;
    std::size_t capacity_;
    std::shared_ptr<queue> line_;
};

}  // namespace whilst

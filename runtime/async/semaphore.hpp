#pragma once

#include <whilst/async.hpp>

#include <deque>
#include <memory>

namespace whilst {

/// Lets a fixed number of coroutines in at a time, in the order in which they came, and wakes only the next.
class semaphore {
    struct place {
        explicit place(const asio::any_io_executor& executor) : called(executor) {}

        condition called;
        bool admitted = false;
    };

    struct queue {
        std::size_t free = 0;
        std::deque<place*> waiting;
    };

public:
    /// Held whilst inside, or whilst waiting.
    class permit {
    public:
        permit(std::shared_ptr<queue> line, const asio::any_io_executor& executor)
            : line_(std::move(line)), place_(executor) {
            line_->waiting.push_back(&place_);
            admit();
        }
        permit(const permit&) = delete;
        permit& operator=(const permit&) = delete;
        ~permit() {
            if (place_.admitted) {
                ++line_->free;
            } else {
                std::erase(line_->waiting, &place_);
            }
            admit();
        }

        /// Cancellable.
        awaitable<void> wait() {
            while (!place_.admitted) co_await place_.called.wait();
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
        place place_;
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

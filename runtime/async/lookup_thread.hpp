#pragma once

#include <whilst/async.hpp>

#include <boost/asio/execution_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>

#include <functional>
#include <optional>

namespace whilst {

/// Takes the place of Asio's resolver thread in a bridge's context. Asio's own signals the reactor only if a thread is
/// blocked in it, and under a bridge none ever is, so an answer would lie unseen.
class lookup_thread : public asio::execution_context::service {
public:
    static inline asio::execution_context::id id;

    explicit lookup_thread(asio::execution_context& owner) : service(owner) {}

    /// Calls `blocking` on the thread, which starts on first use, and then `wake`.
    template <typename Function>
    void run(Function blocking) {
        if (!thread_) thread_.emplace(1);
        asio::post(*thread_, [this, blocking = std::move(blocking)]() mutable {
            blocking();
            wake();
        });
    }

    std::function<void()> wake;

private:
    void shutdown() override { thread_.reset(); }

    std::optional<asio::thread_pool> thread_;
};

}  // namespace whilst

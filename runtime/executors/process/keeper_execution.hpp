#pragma once

#include "executors/process/burst.hpp"

#include <whilst/job_executor.hpp>
#include <whilst/keeper/protocol.hpp>
#include <whilst/store/descriptor.hpp>

#include <boost/asio/posix/stream_descriptor.hpp>

#include <deque>
#include <memory>
#include <optional>

namespace whilst {

/// One connection to one keeper: the only descriptor that a running command costs the host.
/// `wait` reads it, and hands replies to the requests that are made beside it.
class keeper_execution : public execution {
public:
    struct callbacks {
        std::function<void()> on_staying;                ///< The keeper may outlive us, and is not to be waited for.
        std::function<void(store::descriptor)> on_idle;  ///< The keeper has finished, and will take another command.
    };

    keeper_execution(const asio::any_io_executor& executor, store::descriptor socket, callbacks tell);

    /// Sends the frame `opening` unless it is empty, which makes us the owner, and waits for the keeper's greeting.
    /// Throws its refusal, or `keeper_lost`.
    awaitable<void> open(std::string opening);

    /// Lets `starts` end the command's hold, and know when it has begun.
    void count_as_held(burst& starts);

    awaitable<job_end> wait(notice_handler on_notice) override;
    awaitable<void> wait_for_leftovers() override;
    awaitable<bool> promote(const job_record& job) override;
    awaitable<output_slice> read(std::optional<std::uint64_t> offset, std::size_t limit) override;
    awaitable<void> type(std::string text) override;
    bool release(bool leftovers) override;

private:
    using reply_slot = std::shared_ptr<std::optional<keeper::frame>>;

    void send_without_waiting(const json::object& fields);
    awaitable<void> send(std::string bytes);
    awaitable<std::optional<keeper::frame>> next_frame();
    awaitable<keeper::frame> request(std::string bytes);
    /// Handles frames until the command has ended or, with `to_the_last`, until the keeper has finished.
    awaitable<void> listen(bool to_the_last);
    /// As `listen`, but a cancellation is passed on to the keeper, which is then heard out.
    awaitable<void> listen_or_stop(bool to_the_last);
    void dispatch(keeper::frame frame);
    void end_process_group() const;

    asio::posix::stream_descriptor socket_;
    keeper::stream stream_;
    condition replied_;
    std::deque<reply_slot> awaiting_;
    notice_handler on_notice_;
    callbacks tell_;
    burst::ticket held_;
    std::optional<job_end> end_;
    pid_t shell_ = 0;
    std::uint64_t born_by_ = 0;
    bool is_owner_ = false;
    bool released_ = false;
    bool hung_up_ = false;
    bool idle_ = false;
    bool deaf_ = false;  ///< No more replies will be read.
};

}  // namespace whilst

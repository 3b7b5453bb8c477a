#pragma once

#include "runtime/process/protocol.hpp"

#include <whilst/job_executor.hpp>

#include <boost/asio/posix/stream_descriptor.hpp>

#include <deque>

namespace whilst {

/// The code of the error that says that a keeper has gone, or does not answer.
inline constexpr const char* keeper_lost = "keeper_lost";

/// One connection to one keeper: the only descriptor that a running command costs the host.
/// Whichever coroutine is waiting reads it for all.
class keeper_execution : public durable_execution {
public:
    keeper_execution(const asio::any_io_executor& executor, store::descriptor socket, std::shared_ptr<clock> timer);

    /// Sends `opening`, if there is one, which makes us the owner, and waits for the keeper's greeting.
    /// Throws its refusal, or `keeper_lost`, after which the keeper has been hung up on.
    awaitable<void> open(std::optional<keeper::message> opening);
    /// Sends `sent`, if there is one, and gives the next answer. Throws a refusal, or `background_job_state`.
    awaitable<keeper::message> request(std::optional<keeper::message> sent);

    bool is_queued() const override { return greeting_.queued; }
    awaitable<job_end> wait(notice_handler on_notice) override;
    void stop(canceller who) override;
    bool release(bool leftovers) override;
    awaitable<void> wait_for_leftovers() override;
    awaitable<bool> promote(const job_record& job) override;
    awaitable<output_slice> read(std::optional<std::uint64_t> offset, std::size_t limit) override;
    awaitable<void> type(std::string text) override;

    bool has_given_up() const { return given_up_; }

    /// Optional: called if the keeper may outlive us, and so is not to be waited for.
    std::function<void()> on_staying;

private:
    using answer_slot = std::shared_ptr<std::optional<keeper::message>>;
    using predicate = std::function<bool()>;

    awaitable<void> exchange(const answer_slot& answer);
    awaitable<void> until_ready(asio::posix::descriptor_base::wait_type what);
    awaitable<void> read_until(const predicate& is_done);
    /// Gives up, and hangs up, if the keeper is frozen or stuck.
    awaitable<void> with_patience(awaitable<void> waiting);
    awaitable<void> follow(const predicate& is_done);
    void dispatch(keeper::message received);
    void send(const keeper::message& sent);
    void wake_waiters();

    asio::posix::stream_descriptor socket_;
    std::shared_ptr<clock> clock_;
    keeper::stream stream_;
    std::deque<answer_slot> awaiting_;
    std::vector<job_notice> notices_;
    keeper::msg::hello greeting_;
    std::optional<job_end> end_;
    bool is_owner_ = false;
    bool stopping_ = false;
    bool released_ = false;
    bool hung_up_ = false;
    bool given_up_ = false;
};

}  // namespace whilst

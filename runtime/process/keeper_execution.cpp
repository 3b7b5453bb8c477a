#include "runtime/process/keeper_execution.hpp"

#include <boost/asio/redirect_error.hpp>

namespace whilst {
namespace {

namespace msg = keeper::msg;

// Longer than a keeper takes over the most stubborn tree, so only one that is itself stopped or stuck outlasts it.
constexpr auto keeper_patience = std::chrono::seconds(10);

}  // namespace

keeper_execution::keeper_execution(const asio::any_io_executor& executor, store::descriptor socket,
                                   std::shared_ptr<clock> timer)
    : socket_(executor, socket.release()), clock_(std::move(timer)) {}

void keeper_execution::send(const keeper::message& sent) {
    stream_.send(socket_.native_handle(), sent);
}

// One waiter may take the bytes that another was waiting for, so each looks at the state again.
void keeper_execution::wake_waiters() {
    socket_.cancel();
}

awaitable<void> keeper_execution::until_ready(asio::posix::descriptor_base::wait_type what) {
    boost::system::error_code woken;
    co_await socket_.async_wait(what, asio::redirect_error(asio::use_awaitable, woken));
    if (woken) co_await throw_if_cancelled();
}

awaitable<void> keeper_execution::read_until(const predicate& is_done) {
    while (!is_done() && !hung_up_) {
        co_await until_ready(asio::posix::descriptor_base::wait_read);
        hung_up_ = hung_up_ || !stream_.receive(socket_.native_handle());
        bool has_news = hung_up_;
        for (; auto next = keeper::decode(stream_.received); has_news = true) dispatch(std::move(*next));
        if (has_news) wake_waiters();
    }
}

void keeper_execution::dispatch(keeper::message received) {
    if (auto* ended = std::get_if<msg::ended>(&received)) {
        end_ = std::move(ended->end);
        end_->left_running = std::move(ended->left_running);
        end_->storage_problem = std::move(ended->storage_problem);
        if (is_owner_ && !end_->storage_problem.empty() && on_staying) on_staying();
    } else if (auto* notice = std::get_if<msg::notice>(&received)) {
        notices_.push_back({static_cast<job_notice::kind>(notice->what), std::move(notice->text), notice->number});
    } else if (const auto* started = std::get_if<msg::started>(&received)) {
        notices_.push_back({.what = job_notice::kind::started, .at = started->at});
    } else if (!std::holds_alternative<msg::unknown>(received) && !awaiting_.empty()) {
        *awaiting_.front() = std::move(received);
        awaiting_.pop_front();
    }
}

awaitable<void> keeper_execution::with_patience(awaitable<void> waiting) {
    const std::size_t first = co_await first_of(std::move(waiting), clock_->sleep_quietly(keeper_patience));
    if (first == 0) co_return;
    co_await throw_if_cancelled();
    given_up_ = hung_up_ = true;
    ::shutdown(socket_.native_handle(), SHUT_RDWR);
    wake_waiters();
    if (on_staying) on_staying();
}

// Bytes leave only from the front of the queue, so several coroutines may be sending at once.
awaitable<void> keeper_execution::exchange(const answer_slot& answer) {
    while (!stream_.unsent.empty() && !hung_up_) {
        co_await until_ready(asio::posix::descriptor_base::wait_write);
        stream_.flush(socket_.native_handle());
    }
    const predicate is_answered = [&answer] { return answer->has_value(); };
    co_await read_until(is_answered);
}

awaitable<keeper::message> keeper_execution::request(std::optional<keeper::message> sent) {
    const auto answer = awaiting_.emplace_back(std::make_shared<std::optional<keeper::message>>());
    if (sent) send(*sent);
    co_await with_patience(exchange(answer));
    if (!*answer) throw error(errc::background_job_state, given_up_ ? "its keeper does not answer" : "it has ended");
    if (const auto* refusal = std::get_if<msg::refused>(&**answer)) throw error(refusal->code, refusal->message);
    co_return std::move(**answer);
}

awaitable<void> keeper_execution::open(std::optional<keeper::message> opening) {
    is_owner_ = opening.has_value();
    try {
        const keeper::message answer = co_await request(std::move(opening));
        greeting_ = std::get<msg::hello>(answer);
    } catch (const error& failure) {
        if (failure.code() != errc::background_job_state) throw;
        throw error(keeper_lost, given_up_ ? "the command's keeper does not answer" : "the command's keeper has gone");
    }
    if (greeting_.format > keeper::format) throw error(errc::newer_format, "its keeper is from a newer whilst");
    // An end that is on its way belongs with the news that a resumed agent starts from.
    const predicate has_ended = [this] { return end_.has_value(); };
    if (greeting_.stopping) co_await with_patience(read_until(has_ended));
}

awaitable<void> keeper_execution::follow(const predicate& is_done) {
    const predicate is_over = [&] { return is_done() || released_; };
    const predicate is_over_or_stopping = [&] { return is_over() || stopping_; };
    co_await read_until(is_over_or_stopping);
    if (!is_over() && !hung_up_) co_await with_patience(read_until(is_over));
}

awaitable<job_end> keeper_execution::wait(notice_handler on_notice) {
    const predicate has_news = [&] { return end_ || (on_notice && !notices_.empty()); };
    do {
        co_await follow(has_news);
        for (job_notice& notice : std::exchange(notices_, {})) {
            if (on_notice) on_notice(std::move(notice));
        }
    } while (!end_ && !hung_up_ && !released_);
    if (end_) co_return *end_;
    throw error(keeper_lost, given_up_ ? "its keeper process does not answer" : "its keeper process was killed");
}

// The keeper exits once the last process has.
awaitable<void> keeper_execution::wait_for_leftovers() {
    const predicate never = [] { return false; };
    if (is_owner_) co_await follow(never);
}

void keeper_execution::stop(canceller who) {
    if (std::exchange(stopping_, true)) return;
    send(msg::cancel{who});
    wake_waiters();
}

bool keeper_execution::release(bool leftovers) {
    released_ = true;
    if (on_staying) on_staying();
    if (leftovers) send(msg::release{});
    wake_waiters();
    return true;
}

awaitable<bool> keeper_execution::promote(const job_record& job) {
    keeper::message order = msg::promote{job, job.limits};
    try {
        co_await request(std::move(order));
    } catch (const error& failure) {
        if (failure.code() != errc::background_job_state) throw;
        co_return false;
    }
    co_return true;
}

awaitable<output_slice> keeper_execution::read(std::optional<std::uint64_t> offset, std::size_t limit) {
    keeper::message order = msg::read{offset, limit};
    keeper::message answer = co_await request(std::move(order));
    auto& reply = std::get<msg::reply>(answer);
    co_return output_slice{std::move(reply.payload), reply.offset.value(), reply.total.value()};
}

awaitable<void> keeper_execution::type(std::string text) {
    keeper::message order = msg::type{std::move(text)};
    co_await request(std::move(order));
}

}  // namespace whilst

#include "executors/process/keeper_execution.hpp"

#include <whilst/keeper/proc.hpp>

#include <boost/asio/use_awaitable.hpp>

#include <csignal>

namespace whilst {
namespace {

// Longer than a keeper takes over the most stubborn tree, so only one that is itself stopped or stuck outlasts it.
constexpr auto stop_patience = std::chrono::seconds(15);

[[noreturn]] void throw_keeper_lost() {
    throw error("keeper_lost", "the command's keeper process has gone");
}

void throw_if_refused(const keeper::frame& frame) {
    if (frame.type() != "refused") return;
    throw error(store::field<std::string>(frame.fields, "code"), store::field<std::string>(frame.fields, "message"));
}

}  // namespace

keeper_execution::keeper_execution(const asio::any_io_executor& executor, store::descriptor socket, callbacks tell)
    : socket_(executor, socket.release()), replied_(executor), tell_(std::move(tell)) {}

void keeper_execution::send_without_waiting(const json::object& fields) {
    stream_.unsent += keeper::encode(fields);
    stream_.flush(socket_.native_handle());
}

// Bytes leave only from the front of the queue, so several coroutines may be sending at once.
awaitable<void> keeper_execution::send(std::string bytes) {
    stream_.unsent += bytes;
    for (stream_.flush(socket_.native_handle()); !stream_.unsent.empty(); stream_.flush(socket_.native_handle())) {
        co_await socket_.async_wait(asio::posix::descriptor_base::wait_write, asio::use_awaitable);
    }
}

awaitable<std::optional<keeper::frame>> keeper_execution::next_frame() {
    for (;;) {
        if (auto frame = keeper::decode(stream_.received)) co_return frame;
        if (hung_up_) co_return std::nullopt;
        co_await socket_.async_wait(asio::posix::descriptor_base::wait_read, asio::use_awaitable);
        hung_up_ = !stream_.receive(socket_.native_handle());
    }
}

awaitable<void> keeper_execution::open(std::string opening) {
    is_owner_ = !opening.empty();
    co_await send(std::move(opening));
    const auto hello = co_await next_frame();
    if (!hello) throw_keeper_lost();
    throw_if_refused(*hello);
    store::check_format(hello->fields, keeper::format);
    shell_ = store::field<pid_t>(hello->fields, "pid");
    born_by_ = store::field<std::uint64_t>(hello->fields, "born_by");
    // An end that is on its way belongs with the news that a resumed agent starts from.
    if (store::field<bool>(hello->fields, "stopping")) co_await listen(false);
}

void keeper_execution::count_as_held(burst& starts) {
    held_ = starts.add_held([this] { send_without_waiting({{"type", "go"}}); });
}

void keeper_execution::dispatch(keeper::frame frame) {
    const std::string type = frame.type();
    if (type == "ended") {
        end_ = parse_job_end(frame.fields.at("end").as_object());
        end_->answer = std::move(frame.payload);
        end_->storage_problem = store::field<std::string>(frame.fields, "storage_problem");
        if (is_owner_ && !end_->storage_problem.empty()) tell_.on_staying();
    } else if (type == "begun") {
        held_.reset();
    } else if (type == "idle") {
        idle_ = true;
    } else if (type == "notice" && on_notice_) {
        on_notice_({static_cast<job_notice::kind>(store::field<int>(frame.fields, "what")),
                    store::field<std::string>(frame.fields, "text"), store::field<int>(frame.fields, "number")});
    } else if ((type == "reply" || type == "refused") && !awaiting_.empty()) {
        *awaiting_.front() = std::move(frame);
        awaiting_.pop_front();
        replied_.notify_all();
    }
}

awaitable<void> keeper_execution::listen(bool to_the_last) {
    while (to_the_last ? !idle_ : !end_) {
        auto frame = co_await next_frame();
        if (!frame) co_return;
        dispatch(std::move(*frame));
    }
}

awaitable<void> keeper_execution::listen_or_stop(bool to_the_last) {
    try {
        co_await listen(to_the_last);
        co_return;
    } catch (const boost::system::system_error&) {
        if (released_ || !is_cancellation(std::current_exception())) throw;
    }
    co_await ignore_cancellation();
    const json::object cancel{{"type", "cancel"}};
    co_await send(keeper::encode(cancel));
    const auto timer = real_clock();
    co_await first_of(listen(to_the_last), timer->sleep(stop_patience));
}

awaitable<job_end> keeper_execution::wait(notice_handler on_notice) {
    on_notice_ = std::move(on_notice);
    std::exception_ptr failure;
    try {
        co_await listen_or_stop(false);
    } catch (...) {
        failure = std::current_exception();
    }
    held_.reset();
    deaf_ = true;
    replied_.notify_all();
    if (failure) std::rethrow_exception(failure);
    if (end_) co_return std::move(*end_);
    if (hung_up_ && is_owner_) end_process_group();
    throw_keeper_lost();
}

// The launcher ends a dead keeper's whole tree; this is for when it was killed too. The ids come from the keeper
// itself, never from a file, and a process with that id and group that is old enough is still that shell.
void keeper_execution::end_process_group() const {
    const auto facts = keeper::facts_of(shell_);
    if (shell_ > 1 && facts.group == shell_ && facts.birth <= born_by_) ::kill(-shell_, SIGKILL);
}

awaitable<void> keeper_execution::wait_for_leftovers() {
    if (!is_owner_ || !end_) co_return;
    co_await listen_or_stop(true);
    // Half a frame would garble the next order.
    if (idle_ && stream_.unsent.empty()) tell_.on_idle(store::descriptor(socket_.release()));
}

awaitable<keeper::frame> keeper_execution::request(std::string bytes) {
    const auto slot = awaiting_.emplace_back(std::make_shared<std::optional<keeper::frame>>());
    co_await send(std::move(bytes));
    while (!*slot && !deaf_) co_await replied_.wait();
    if (!*slot) throw error(errc::background_job_state, "the command has ended");
    throw_if_refused(**slot);
    co_return std::move(**slot);
}

awaitable<bool> keeper_execution::promote(const job_record& job) {
    const json::object order{{"type", "promote"}, {"job", to_json(job)}};
    try {
        co_await request(keeper::encode(order));
    } catch (const error& failure) {
        if (failure.code() != errc::background_job_state) throw;
        co_return false;
    }
    co_return true;
}

awaitable<output_slice> keeper_execution::read(std::optional<std::uint64_t> offset, std::size_t limit) {
    const json::object order{{"type", "read"}, {"offset", store::or_null(offset)}, {"limit", limit}};
    auto reply = co_await request(keeper::encode(order));
    co_return output_slice{std::move(reply.payload), store::field<std::uint64_t>(reply.fields, "offset"),
                           store::field<std::uint64_t>(reply.fields, "total")};
}

awaitable<void> keeper_execution::type(std::string text) {
    const json::object order{{"type", "type"}};
    co_await request(keeper::encode(order, text));
}

bool keeper_execution::release(bool leftovers) {
    released_ = true;
    tell_.on_staying();
    if (leftovers) send_without_waiting({{"type", "release"}});
    return true;
}

}  // namespace whilst

#include "apps/cli/assembly/host.hpp"

#include <csignal>

#include <sys/resource.h>
#include <unistd.h>

namespace whilst::cli {
namespace {

// Each running job holds descriptors, and the usual limit is 1,024. Gives the old limit, for commands to get back.
std::optional<std::uint64_t> raise_descriptor_limit() {
    rlimit limit{};
    if (::getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur == limit.rlim_max) return std::nullopt;
    const auto before = std::exchange(limit.rlim_cur, limit.rlim_max);
    if (::setrlimit(RLIMIT_NOFILE, &limit) != 0) return std::nullopt;
    return before;
}

awaitable<int> then_succeed(awaitable<void> work) {
    co_await std::move(work);
    co_return exit_status::done;
}

}  // namespace

host::host()
    : signals_(context_, SIGINT, SIGTERM),
      signalled_(executor()),
      descriptor_limit_(raise_descriptor_limit()),
      out_(executor(), STDOUT_FILENO),
      err_(executor(), STDERR_FILENO),
      screen_(err_) {}

int host::run(awaitable<int> command) {
    int status = exit_status::failed;
    asio::co_spawn(context_, supervise(std::move(command)), [&status](const std::exception_ptr& failure, int given) {
        if (failure) std::rethrow_exception(failure);
        status = given;
    });
    context_.run();
    return signal_ == 0 ? status : exit_status::after_signal(signal_);
}

awaitable<int> host::interruptibly(awaitable<int> work) {
    int status = exit_status::failed;
    try {
        co_await first_of(assign(status, std::move(work)), until_signalled());
    } catch (const std::exception& failure) {
        status = report(failure);
    }
    co_return status;
}

awaitable<int> host::interruptibly(awaitable<void> work) {
    return interruptibly(then_succeed(std::move(work)));
}

awaitable<bool> host::print(std::string bytes) {
    out_.write(bytes);
    co_await out_.drain();
    co_return !out_.failure();
}

awaitable<int> host::supervise(awaitable<int> command) {
    task_group watcher(executor());
    watcher.spawn(watch_signals());

    int status = exit_status::failed;
    try {
        status = co_await std::move(command);
    } catch (const std::exception& failure) {
        status = report(failure);
    }
    screen_.end_line();
    if (lines_) co_await write_result(status);
    // A reader that has stalled is waited for, but only until a signal.
    if (signal_ == 0 && !(out_.is_drained() && err_.is_drained()))
        co_await first_of(until_signalled(), drain_streams());
    if (lines_) co_await drain_whilst_read();
    // A reader that has left, like `head`, wanted no more. Any other failure has lost the answer.
    if (const auto lost = out_.failure(); lost && lost != std::errc::broken_pipe) {
        status = report(std::system_error(lost, "cannot write the answer"));
    }
    co_await out_.close();
    co_await err_.close();
    co_await watcher.stop();
    co_return status;
}

// Later signals are still caught, so an impatient second Ctrl-C cannot cut the clean-up short.
awaitable<void> host::watch_signals() {
    const int number = co_await signals_.async_wait(asio::use_awaitable);
    note_signal(number);
}

void host::note_signal(int number) {
    if (signal_ == 0) signal_ = number;
    screen_.close_question(false);
    signalled_.notify_all();
}

awaitable<void> host::drain_streams() {
    co_await out_.drain();
    co_await err_.drain();
}

awaitable<void> host::write_result(int status) {
    // A signal during the wait for a slow reader changes the status, so the wait comes first.
    if (signal_ == 0 && !out_.is_drained()) co_await first_of(until_signalled(), out_.drain());
    outcome_.status = status;
    if (signal_ != 0) {
        outcome_.status = exit_status::after_signal(signal_);
        outcome_.failure.reset();
        outcome_.fail(error("signal", signal_ == SIGINT ? "stopped by SIGINT" : "stopped by SIGTERM"));
    }
    lines_->finish(outcome_);
}

// After a signal, a slow reader still gets every line. Only one that has stopped reading is given up.
awaitable<void> host::drain_whilst_read() {
    constexpr auto patience = std::chrono::seconds(2);
    const auto timer = real_clock();
    while (!out_.is_drained()) {
        const std::size_t before = out_.backlog();
        co_await first_of(out_.drain(), timer->sleep(patience));
        if (out_.backlog() == before) break;
    }
}

void host::print_answer(std::string answer) {
    outcome_.text = answer;
    // On a shared terminal the answer has just been streamed.
    if (lines_ || answer.empty() || out_.is_same_terminal(err_)) return;
    auto shown = out_.is_terminal() ? text::printable(answer) : std::move(answer);
    if (!shown.ends_with('\n')) shown += '\n';
    out_.write(shown);
}

int host::report(const std::exception& failure, std::span<const std::string> secrets) {
    const bool is_in_our_words = exit_status::of(failure) == exit_status::usage;
    const auto show = is_in_our_words ? &console::paragraph : &console::entry;
    // After a signal, the failure is only that the run was stopped.
    if (signal_ == 0) (screen_.*show)(tone::bad, "whilst:", text::mask(failure.what(), secrets));
    outcome_.fail(failure);
    return exit_status::of(failure);
}

}  // namespace whilst::cli

#include "runtime/linux/system.hpp"
#include "runtime/process/keeper_source.hpp"
#include "runtime/storage/working_folder.hpp"
#include "store/base/ids.hpp"

#include <fmt/format.h>

namespace whilst {
namespace {

constexpr std::size_t longest_helper_output = std::size_t{4} << 20U;

/// The stdin and stdout of a helper that is given all its input at once.
class captured_streams {
public:
    // A file in memory takes any input without waiting, and cannot raise SIGPIPE in the host.
    captured_streams(const asio::any_io_executor& executor, std::string_view input)
        : input_(os::file_in_memory("input")), ours_(executor) {
        keeper::fill(input_, input, "pass the input");
        auto [from, into] = keeper::make_pipe();
        theirs_ = std::move(into);
        ours_.assign(from.release());
        ours_.non_blocking(true);
    }

    std::array<int, 2> theirs() const { return {input_.get(), theirs_.get()}; }

    /// Reads until it is cancelled. We hold the pipe's other end too, so only the helper's exit says that it is done.
    awaitable<void> collect(std::string& output) {
        while (take_available(output))
            co_await ours_.async_wait(asio::posix::descriptor_base::wait_read, asio::use_awaitable);
    }

    /// False once the output has reached its limit.
    bool take_available(std::string& output) {
        std::array<char, 16384> piece{};
        boost::system::error_code drained;
        while (ours_.is_open() && !drained) {
            output.append(piece.data(), ours_.read_some(asio::buffer(piece), drained));
            if (output.size() >= longest_helper_output) ours_.close();
        }
        return ours_.is_open();
    }

private:
    store::descriptor input_;
    store::descriptor theirs_;
    asio::posix::stream_descriptor ours_;
};

awaitable<void> await_helper(keeper_execution& helper, job_end& end) {
    try {
        end = co_await helper.wait(nullptr);
    } catch (const error& lost) {
        end = {.status = job_status::interrupted, .content = lost.what()};
    }
}

awaitable<void> stop_helper(keeper_execution& helper, job_end& end) {
    helper.stop(canceller::user);
    co_await await_helper(helper, end);
}

}  // namespace

std::string helper_result::ending() const {
    if (status == job_status::failed && signal) return fmt::format("killed by signal {}", *signal);
    const bool has_exited = exit_code && (status == job_status::failed || succeeded());
    return has_exited ? fmt::format("exit code {}", *exit_code) : std::string(to_string(status));
}

processes::processes(const asio::any_io_executor& executor, const storage& place, process_options options,
                     std::vector<std::string> secrets, std::shared_ptr<clock> timer)
    : executor_(executor),
      keepers_(std::make_shared<keeper_source>(executor, place.resolved(), std::move(options), std::move(secrets),
                                               std::move(timer))),
      folder_(std::make_shared<working_folder>(keepers_->place())) {}

processes::processes(asio::any_io_executor executor, std::shared_ptr<keeper_source> keepers,
                     std::shared_ptr<working_folder> folder)
    : executor_(std::move(executor)), keepers_(std::move(keepers)), folder_(std::move(folder)) {}

awaitable<helper_result> processes::run(processes self, helper_spec spec) {
    job_record command{.spec = {.command = std::move(spec.script), .timeout = spec.timeout}};
    command.spec.id = store::random_uuid();
    command.spec.folder = self.folder_->current().workspace;
    command.spec.bash.sandbox = std::move(spec.sandbox);
    std::optional<captured_streams> captured;
    const auto streams = spec.streams ? *spec.streams : captured.emplace(self.executor_, spec.input).theirs();
    const auto helper = co_await self.keepers_->start(command, streams);

    job_end end;
    std::string output;
    auto waiting = await_helper(*helper, end);
    auto reading = captured ? alongside(std::move(waiting), captured->collect(output)) : std::move(waiting);
    co_await on_failure(std::move(reading), stop_helper(*helper, end));
    if (captured) captured->take_available(output);
    // Unless they are released, the keeper stops the helper's leftovers when we hang up.
    if (spec.keeps_leftovers && !end.left_running.empty()) helper->release(true);
    helper_result result{end.status, end.exit_code, end.signal, std::move(output), std::move(end.content)};
    co_return result;
}

awaitable<void> processes::close(processes self) {
    co_await ignore_cancellation();
    co_await self.keepers_->close();
}

}  // namespace whilst

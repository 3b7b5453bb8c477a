#pragma once

#include <whilst/job_executor.hpp>
#include <whilst/launch.hpp>
#include <whilst/store/file_system.hpp>

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace whilst {

/// Where a workspace's state is kept.
struct storage {
    /// Commands run here, and job records and logs go in its `.whilst/`.
    std::filesystem::path workspace = ".";
    /// The rest goes in a folder for the workspace under this one. Empty takes `whilst` in the XDG state folder.
    std::filesystem::path state_home{};
    std::shared_ptr<store::file_system> files = store::native_file_system();

    /// A copy with both paths absolute and free of links. Throws `invalid_configuration` if there is no such workspace.
    storage resolved() const;
    /// This workspace's own folder under `state_home`. Call it on a resolved storage.
    std::filesystem::path state_folder() const;
};

struct job_limits {
    std::size_t max_jobs = 32;  ///< Running at once. 0 is no limit.
    duration job_timeout = std::chrono::hours(24);
};

/// What becomes of running work on close. Foreground commands are always stopped.
enum class close_mode {
    cancel,     ///< Stops everything, except jobs that an earlier process started.
    keep_jobs,  ///< Jobs run on. Services and what commands left behind are stopped.
    detach,     ///< Everything runs on.
};

struct foreground_options {
    /// Whether the command may become a job: after `promote_after`, or when `supervisor::promote` asks.
    bool may_promote = false;
    std::optional<duration> promote_after{};
};

struct supervisor_options {
    whilst::storage storage{};
    job_limits limits{};
    /// Null runs local processes. The supervisor closes it.
    std::shared_ptr<job_executor> executor{};
    std::shared_ptr<whilst::clock> clock = real_clock();
    /// Kept out of commands' environments and records.
    std::vector<std::string> secrets{};

    /// These must not throw. `on_end` is called once for each job, in the step in which it stops being running.
    std::function<void(const job_record&)> on_start{};
    std::function<void(const job_record&)> on_end{};
    std::function<void(const job_record&, const job_notice&)> on_notice{};
    /// Told of a stored file that cannot be used.
    std::function<void(std::string_view)> on_problem{};
};

/// Owns running jobs: their capacity, deadlines, cancellation and records. It needs no agent.
///
/// Each operation takes a completion token, by default `use_awaitable`, and completes with a `std::exception_ptr` and
/// its value. A failure is a `whilst::error`, or `operation_aborted` after terminal cancellation. Operations keep the
/// supervisor's state alive. Call `async_close` before destroying it, or its jobs keep the executor busy until they
/// end.
class supervisor {
public:
    supervisor(const asio::any_io_executor& executor, supervisor_options options);

    const asio::any_io_executor& get_executor() const noexcept { return executor_; }

    /// Records a job, starts it and gives its `running` record. Cancelling stops only the waiting.
    /// Fails with `background_capacity`, `background_closed`, `background_storage_error` or the executor's error.
    template <typename Token = asio::use_awaitable_t<>>
    auto async_submit(job_spec spec, Token&& token = {}) {
        return detail::launch(executor_, submit(state_, std::move(spec)), std::forward<Token>(token));
    }

    /// Runs a command in the foreground and gives its ended record, which is not stored. If it is promoted,
    /// which needs room for a job, the `running` record is given instead. Its default deadline is two minutes.
    /// Cancelling stops the command and waits until it is gone.
    template <typename Token = asio::use_awaitable_t<>>
    auto async_run(job_spec spec, foreground_options how, Token&& token = {}) {
        return detail::launch(executor_, run(state_, std::move(spec), how), std::forward<Token>(token));
    }

    /// Gives the job's record once it has ended. Cancelling stops only the waiting.
    /// Fails with `background_job_not_found`, or `background_closed` if the job was left running.
    template <typename Token = asio::use_awaitable_t<>>
    auto async_wait(std::string id, Token&& token = {}) {
        return detail::launch(executor_, wait(state_, std::move(id)), std::forward<Token>(token));
    }

    /// Stops a job and gives its record once it is gone. The record says `cancelled` unless another end came first.
    /// Fails with `background_job_state` if the job had ended already.
    template <typename Token = asio::use_awaitable_t<>>
    auto async_cancel(std::string id, Token&& token = {}) {
        return detail::launch(executor_, cancel(state_, std::move(id)), std::forward<Token>(token));
    }

    /// Gives up to `limit` bytes of a job's output from `offset`, or the latest ones.
    template <typename Token = asio::use_awaitable_t<>>
    auto async_read(std::string id, std::optional<std::uint64_t> offset, std::size_t limit, Token&& token = {}) {
        return detail::launch(executor_, read(state_, std::move(id), offset, limit), std::forward<Token>(token));
    }

    /// Types into a running interactive job. Fails with `background_job_state` for any other.
    template <typename Token = asio::use_awaitable_t<>>
    auto async_type(std::string id, std::string text, Token&& token = {}) {
        return detail::launch(executor_, type(state_, std::move(id), std::move(text)), std::forward<Token>(token));
    }

    /// Deals with running work as `mode` says, and completes when every coroutine of the supervisor has.
    /// It cannot be cancelled, and may be called again.
    template <typename Token = asio::use_awaitable_t<>>
    auto async_close(close_mode mode = close_mode::cancel, Token&& token = {}) {
        return detail::launch(executor_, close(state_, mode), std::forward<Token>(token), detail::cancellable::no);
    }

    /// Takes over a job that an earlier process started. `on_end` follows, whether it has ended already or not.
    /// `known` stands in if the stored record is missing or damaged.
    void adopt(job_record known);
    /// Asks the foreground command to become a job now. False if there is none that may.
    bool promote();

    /// Any job of the workspace. Throws `whilst::error` if its record is damaged.
    std::optional<job_record> find(const std::string& id) const;
    /// The jobs that this supervisor is running, oldest first.
    std::vector<job_record> running() const;

    class impl;

private:
    friend class agent_core;
    using state = std::shared_ptr<impl>;

    static awaitable<job_record> submit(state self, job_spec spec);
    static awaitable<job_record> run(state self, job_spec spec, foreground_options how);
    static awaitable<job_record> wait(state self, std::string id);
    static awaitable<job_record> cancel(state self, std::string id);
    static awaitable<output_slice> read(state self, std::string id, std::optional<std::uint64_t> offset,
                                        std::size_t limit);
    static awaitable<void> type(state self, std::string id, std::string text);
    static awaitable<void> close(state self, close_mode mode);

    asio::any_io_executor executor_;
    state state_;
};

}  // namespace whilst

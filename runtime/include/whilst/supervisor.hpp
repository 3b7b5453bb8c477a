#pragma once

#include <whilst/async.hpp>
#include <whilst/job.hpp>
#include <whilst/job_executor.hpp>
#include <whilst/process.hpp>
#include <whilst/storage.hpp>

#include <boost/asio/use_awaitable.hpp>

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace whilst {

struct job_limits {
    std::size_t max_jobs = 32;  ///< Running at once, in one conversation. 0 is no limit.
    duration job_timeout = std::chrono::hours(24);
    std::size_t max_queued = 1000;

    bool operator==(const job_limits&) const = default;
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

using executor_map = std::map<std::string, std::shared_ptr<job_executor>, std::less<>>;

struct supervisor_options {
    whilst::storage storage{};
    job_limits limits{};
    /// Runs the jobs that name no other. Null runs local processes. The supervisor closes all its executors.
    std::shared_ptr<job_executor> executor{};
    /// Those that `job_spec::on` may name.
    executor_map executors{};
    process_options processes{};
    std::shared_ptr<whilst::clock> clock = real_clock();
    /// Kept out of commands' environments and records.
    std::vector<std::string> secrets{};

    /// These must not throw. `on_end` is called once for each job, in the step in which it stops being running.
    std::function<void(const job_record&)> on_start{};
    std::function<void(const job_record&)> on_end{};
    std::function<void(const job_record&, const job_notice&)> on_notice{};
    problem_handler on_problem{};
};

/// Some of the jobs in a scope.
struct job_page {
    std::vector<std::string> ids{};  ///< Newest first.
    std::size_t total = 0;
};

class supervisor_state;

/// Runs jobs for one guest of a workspace: their capacity, deadlines, cancellation and records. It needs no agent, and
/// can follow, read and cancel any job of the workspace.
///
/// Its *scope* says what a job's name means. An agent's supervisor has its conversation's jobs in scope. Any other has
/// the workspace's, which are looked up at each use.
///
/// Each operation takes a completion token, by default `use_awaitable`, and completes with a `std::exception_ptr` and
/// its value. A failure is a `whilst::error`, or `operation_aborted` after terminal cancellation. Operations keep the
/// supervisor's state alive. Call `async_close` before destroying it, or its jobs keep the executor busy until they
/// end.
class supervisor {
public:
    /// For a host with no `workspace`.
    supervisor(const asio::any_io_executor& executor, supervisor_options options);
    explicit supervisor(std::shared_ptr<supervisor_state> shared);

    const asio::any_io_executor& get_executor() const noexcept { return executor_; }
    /// Resolved. Its `workspace` is the working folder, wherever a rename has put that.
    const whilst::storage& storage() const;
    /// Runs helper processes in the working folder.
    whilst::processes processes() const;
    whilst::clock& clock() const;
    /// The conversation whose jobs are its scope. Empty if that is the workspace.
    const std::string& conversation_id() const;

    /// Records a job, starts or queues it, and gives its record. Cancelling stops only the waiting.
    /// Fails with `background_capacity`, `background_closed`, `background_storage_error`, `invalid_arguments`,
    /// `background_job_not_found` for an unknown `after`, or the executor's error.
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
    /// Fails with `background_job_state` if the job had ended already, or cannot be reached.
    template <typename Token = asio::use_awaitable_t<>>
    auto async_cancel_as(canceller who, std::string id, Token&& token = {}) {
        return detail::launch(executor_, cancel(state_, std::move(id), who), std::forward<Token>(token));
    }
    template <typename Token = asio::use_awaitable_t<>>
    auto async_cancel(std::string id, Token&& token = {}) {
        return async_cancel_as(canceller::user, std::move(id), std::forward<Token>(token));
    }
    /// Stops, as the user, every job that `running` lists and that can be reached, and waits until they are gone.
    template <typename Token = asio::use_awaitable_t<>>
    auto async_cancel_all(Token&& token = {}) {
        return detail::launch(executor_, cancel_all(state_), std::forward<Token>(token));
    }

    /// Gives up to `limit` bytes of a job's output from `offset`, or the latest ones.
    template <typename Token = asio::use_awaitable_t<>>
    auto async_read(std::string id, std::optional<std::uint64_t> offset, std::size_t limit, Token&& token = {}) const {
        return detail::launch(executor_, read(state_, std::move(id), offset, limit), std::forward<Token>(token));
    }

    /// Gives the latest output of the foreground command with this `job_spec::conversation_id` and
    /// `source_tool_call_id`, whichever guest runs it. Nothing if there is none.
    template <typename Token = asio::use_awaitable_t<>>
    auto async_read_foreground(std::string conversation_id, std::string call_id, std::size_t limit,
                               Token&& token = {}) const {
        return detail::launch(executor_, read_foreground(state_, std::move(conversation_id), std::move(call_id), limit),
                              std::forward<Token>(token));
    }

    /// Types into a running interactive job. Fails with `background_job_state` for any other.
    template <typename Token = asio::use_awaitable_t<>>
    auto async_type(std::string id, std::string text, Token&& token = {}) {
        return detail::launch(executor_, type(state_, std::move(id), std::move(text)), std::forward<Token>(token));
    }

    /// Gives a job as it stands, by the id or handle of any job of the workspace, or by a name in the scope. A job that
    /// its executor finds gone is `interrupted`, even where that cannot be stored.
    /// Fails with `invalid_arguments`, `background_job_not_found` or the record's flaw.
    template <typename Token = asio::use_awaitable_t<>>
    auto async_find(std::string reference, Token&& token = {}) const {
        return detail::launch(executor_, find_current(state_, std::move(reference)), std::forward<Token>(token));
    }

    /// Gives the ids of all the workspace's jobs, in the order of their handles. Unusable files are reported.
    template <typename Token = asio::use_awaitable_t<>>
    auto async_list(Token&& token = {}) {
        return detail::launch(executor_, list(state_), std::forward<Token>(token));
    }

    /// Says that a submission with this name was refused before it reached `async_submit`. In the workspace, the name
    /// then means no job, so that nothing runs on the strength of an older success.
    template <typename Token = asio::use_awaitable_t<>>
    auto async_clear_name(std::string name, Token&& token = {}) {
        return detail::launch(executor_, clear_name(state_, std::move(name)), std::forward<Token>(token));
    }

    /// Deals with running work as `mode` says, and completes when every coroutine of the supervisor has.
    /// It cannot be cancelled, and may be called again.
    template <typename Token = asio::use_awaitable_t<>>
    auto async_close(close_mode mode = close_mode::cancel, Token&& token = {}) {
        return detail::launch(executor_, close(state_, mode), std::forward<Token>(token), detail::cancellable::no);
    }

    /// Takes over jobs that an earlier process started, and completes once each has been looked for. `on_end` follows
    /// for each, whether it has ended already or not. A given record stands in if the stored one is missing or damaged.
    template <typename Token = asio::use_awaitable_t<>>
    auto async_adopt(std::vector<job_record> known, Token&& token = {}) {
        return detail::launch(executor_, adopt(state_, std::move(known)), std::forward<Token>(token));
    }

    /// After a crash, gives the job with this id if one was recorded, even by a keeper that is doing so at this moment.
    template <typename Token = asio::use_awaitable_t<>>
    auto async_recover(std::string id, Token&& token = {}) {
        return detail::launch(executor_, recover(state_, std::move(id)), std::forward<Token>(token));
    }

    /// Asks the foreground command to become a job now. False if there is none that may.
    bool promote();

    /// Any job of the workspace. Throws `whilst::error` if its record is damaged.
    std::optional<job_record> find(const std::string& id) const;
    /// The job in the scope with this id, handle or name, as its record stands.
    /// Throws `invalid_arguments`, `background_job_not_found` or `background_storage_error`.
    job_record resolve(std::string_view reference) const;
    /// The latest jobs of the conversation or, in the workspace's scope, of those that belong to no conversation.
    job_page latest(std::size_t most) const;
    /// What the job's executor says of it. Nothing if this program lacks that executor.
    job_placement placement_of(const job_record& job) const;

    /// In this process, no job or command of the workspace is running, nor anything that one left behind.
    bool is_idle() const;

    /// The jobs that this supervisor is running, oldest first.
    std::vector<job_record> running() const;
    /// The handle of an earlier job of the same conversation that is running the same command, or nothing.
    std::string same_as(const job_record& job) const;
    /// Names what ended commands have left running, which a close stops unless it detaches.
    std::vector<std::string> leftovers() const;

private:
    using state = std::shared_ptr<supervisor_state>;

    static awaitable<job_record> submit(state self, job_spec spec);
    static awaitable<job_record> run(state self, job_spec spec, foreground_options how);
    static awaitable<job_record> wait(state self, std::string id);
    static awaitable<job_record> cancel(state self, std::string id, canceller who);
    static awaitable<void> cancel_all(state self);
    static awaitable<output_slice> read(state self, std::string id, std::optional<std::uint64_t> offset,
                                        std::size_t limit);
    static awaitable<output_slice> read_foreground(state self, std::string conversation_id, std::string call_id,
                                                   std::size_t limit);
    static awaitable<void> type(state self, std::string id, std::string text);
    static awaitable<job_record> find_current(state self, std::string reference);
    static awaitable<std::vector<std::string>> list(state self);
    static awaitable<void> clear_name(state self, std::string name);
    static awaitable<void> close(state self, close_mode mode);
    static awaitable<void> adopt(state self, std::vector<job_record> known);
    static awaitable<std::optional<job_record>> recover(state self, std::string id);

    asio::any_io_executor executor_;
    state state_;
};

}  // namespace whilst

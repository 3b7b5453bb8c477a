#pragma once

#include <whilst/hook.hpp>
#include <whilst/model.hpp>
#include <whilst/observer.hpp>
#include <whilst/policy.hpp>
#include <whilst/process.hpp>
#include <whilst/supervisor.hpp>
#include <whilst/tool.hpp>
#include <whilst/workspace.hpp>

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace whilst {

enum class event_format { json, xml };

class change_recorder;

/// Keeps what turns change, to support undo. `tools::checkpoints` is the one implementation.
class change_tracker {
public:
    virtual ~change_tracker() = default;

    /// For the agent that has `jobs`, which outlives the recorder. `on_notice` is for the user.
    virtual std::unique_ptr<change_recorder> recorder_for(const supervisor& jobs, problem_handler on_notice) const = 0;
    /// What the workspace's expiry is to call for the tracker's own files.
    virtual sweeper expiry() const = 0;
};

/// An agent, and the workspace that it makes for itself unless it is given one.
struct agent_options {
    std::shared_ptr<whilst::model> model{};
    std::vector<tool> tools{};
    whilst::storage storage{};
    /// The id of a conversation to go on with. Empty starts a new one.
    std::string conversation{};
    /// The paragraphs of the system prompt, asked for when a conversation starts and at each compaction.
    std::vector<prompt_section> prompt{};

    whilst::policy policy = default_policy;
    /// Empty refuses whatever needs approval.
    whilst::approver approver{};
    /// Optional: told of each decision on a call. If it throws, the call does not run.
    std::function<void(const decision&)> audit{};
    std::vector<hook> hooks{};
    std::shared_ptr<whilst::observer> observer{};
    /// Kept out of commands' environments, stored state and all that the model is sent.
    std::vector<std::string> secrets{};

    job_limits limits{};
    /// See `workspace_options::log_budget`.
    std::optional<whilst::log_budget> log_budget = whilst::log_budget{};
    process_options processes{};
    /// Null runs local processes, as `processes` says. The agent closes it, so each agent needs its own.
    std::shared_ptr<job_executor> executor{};
    /// Those that `job_spec::on` may name.
    executor_map executors{};
    std::shared_ptr<whilst::clock> clock = real_clock();

    std::size_t max_turns = 200;           ///< Model requests for one user message.
    std::size_t context_tokens = 128'000;  ///< The window that compaction keeps within. 0 is no limit.
    whilst::event_format event_format = event_format::json;
    /// False ends a run when the model stops, whatever is still running.
    bool wait_for_jobs = true;

    /// They follow `prompt`.
    std::vector<briefing> briefings{};
    /// A window that the model makes known takes the place of `context_tokens`.
    bool learns_window = false;

    /// The mode and the sandbox. Null leaves everything to `policy`, and confines nothing.
    std::shared_ptr<whilst::confinement> confinement{};
    std::shared_ptr<change_tracker> checkpoints{};
    /// Each write is compared with what it replaces, for `observer::on_change`, and first awaits `until_ready`.
    bool reports_changes = false;
    /// Where its commands run and its paths start: absolute, or relative to the workspace. Empty is the workspace.
    std::filesystem::path folder{};

    /// The window in force.
    std::size_t window() const {
        return learns_window && model && model->window() > 0 ? model->window() : context_tokens;
    }
};

/// Takes the members that describe a workspace out of `options`, which can then be given to guests of that workspace.
workspace_options take_workspace_options(agent_options& options);

struct run_result {
    std::string text{};  ///< The model's last answer in this run. Empty if there was nothing to do.
    token_usage usage{};
    bool stopped = false;  ///< By `agent::stop_turn`.
};

/// One conversation with a model, and the jobs that it starts.
///
/// Use it from its executor's thread or strand only, and destroy it before the execution context. Operations take a
/// completion token, by default `use_awaitable`, complete with a `std::exception_ptr` and their value, and keep the
/// agent's state alive.
class agent {
public:
    /// Locks the conversation, which the first run reads; a new one is first written with its first message. Throws
    /// `whilst::error`: `invalid_configuration`, `conversation_not_found`, `conversation_busy` or `storage_error`.
    agent(const asio::any_io_executor& executor, agent_options options);
    /// A guest of `home`, which it keeps alive. That has the storage, limits, executors and guards, so it is an
    /// `invalid_configuration` for `options` to have a policy, hooks, an audit, executors, or another confinement.
    agent(const workspace& home, agent_options options);

    const asio::any_io_executor& get_executor() const noexcept { return executor_; }

    /// Adds `prompt`, unless it is empty, and works until the model has stopped and no job is pending. Gives a
    /// `run_result`. One run at a time.
    ///
    /// Terminal cancellation stops the request or call in flight and leaves the jobs running. So does a failure, which
    /// is a `whilst::error`: `model_failed`, `context_overflow`, `turn_limit`, `storage_error`, `damaged_file`,
    /// `newer_format`, `hook_blocked`, `agent_busy` or `agent_closed`. Another run may follow either. A run that ends
    /// before `observer::on_request` may not have stored its prompt. It keeps one that a message has followed.
    template <typename Token = asio::use_awaitable_t<>>
    auto async_run(std::string prompt, Token&& token = {}) {
        return detail::launch(executor_, run(state_, std::move(prompt)), std::forward<Token>(token));
    }

    /// Between runs, at least halves the history if it can, and gives whether it did. `focus` tells the model what its
    /// summary must cover. It is cancelled, and fails, as a run does; the history is then unchanged.
    template <typename Token = asio::use_awaitable_t<>>
    auto async_compact(std::string focus = {}, Token&& token = {}) {
        return detail::launch(executor_, compact(state_, std::move(focus)), std::forward<Token>(token));
    }

    /// Between runs, waits until a message or an event is queued that a run would act on. Cancellable. Fails with
    /// `agent_closed`, or `agent_busy` if a run starts first.
    template <typename Token = asio::use_awaitable_t<>>
    auto async_wait_for_work(Token&& token = {}) {
        return detail::launch(executor_, await_work(state_), std::forward<Token>(token));
    }

    /// Reads the conversation now, in place of the first run, and gives a `conversation_summary` of it. Cancellable.
    /// Fails with `storage_error`, `damaged_file` or `newer_format`.
    template <typename Token = asio::use_awaitable_t<>>
    auto async_load(Token&& token = {}) {
        return detail::launch(executor_, load(state_), std::forward<Token>(token));
    }

    /// Stops the run in flight, deals with running work as `mode` says and releases the conversation. Afterwards the
    /// agent has no work on the executor. It cannot be cancelled, and may be called again.
    /// A coroutine that has itself been cancelled must await `ignore_cancellation()` before it can await this.
    template <typename Token = asio::use_awaitable_t<>>
    auto async_close(close_mode mode = close_mode::cancel, Token&& token = {}) {
        return detail::launch(executor_, close(state_, mode), std::forward<Token>(token), detail::cancellable::no);
    }

    template <asio::completion_token_for<void(std::exception_ptr)> Token>
    auto async_close(Token&& token) {
        return async_close(close_mode::cancel, std::forward<Token>(token));
    }

    /// Put a message or an event in the conversation's inbox, for the run in flight or else for the next one, in this
    /// process or a later one. They throw `inbox_full` when 1,024 are waiting, `agent_closed` after a close, and
    /// `storage_error`.
    /// A second message with the same `key` is dropped.
    void send(std::string text, urgency when = urgency::immediate, std::vector<picture> pictures = {},
              std::string key = {});
    void post(host_event event);
    /// Stores a message that this process is not ready to send. Follow it with `send` or `discard`, with the same key.
    /// If neither comes, the next process sends it.
    void stash(std::string text, std::string key);
    void discard(const std::string& key);
    /// Between runs, takes back the messages that are still queued, oldest first.
    std::vector<std::string> withdraw();
    /// Stops the run or the compaction in flight as the user would, and takes back the queued messages. The
    /// conversation stores the turn as stopped, so no later run resumes it. Jobs run on.
    std::vector<std::string> stop_turn();
    /// How many messages are queued. A close leaves them in the inbox, for the next run.
    std::size_t unread_messages() const;

    /// These hold from the next request on. A name that is taken is an `invalid_configuration`.
    void add_tool(tool added);
    bool remove_tool(std::string_view name);
    /// A request in flight keeps its model, and so does a subagent that is at work.
    void set_model(std::shared_ptr<model> chosen);
    /// Sets the workspace's mode, and notes it in the conversation. Throws `invalid_configuration` if it has no modes.
    void set_mode(mode chosen);

    /// As they are in force, with the workspace's members filled in.
    const agent_options& options() const;

    const std::string& conversation_id() const;
    /// What all of this agent's requests have used, in failed runs too.
    token_usage usage() const;
    /// Its scope is this conversation.
    supervisor& jobs();

private:
    class impl;
    using state = std::shared_ptr<impl>;

    static awaitable<run_result> run(state self, std::string prompt);
    static awaitable<bool> compact(state self, std::string focus);
    static awaitable<void> await_work(state self);
    static awaitable<conversation_summary> load(state self);
    static awaitable<void> close(state self, close_mode mode);

    asio::any_io_executor executor_;
    state state_;
};

}  // namespace whilst

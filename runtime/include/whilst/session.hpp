#pragma once

#include <whilst/agent.hpp>

#include <variant>

namespace whilst {

/// What a front end asks of a session.
namespace commands {

struct send {
    std::string text{};
    urgency when = urgency::immediate;
    std::vector<picture> pictures{};
    std::string key{};
};
/// These are `agent::stash` and `agent::discard`.
struct stash {
    std::string text{};
    std::string key{};
};
struct discard {
    std::string key{};
};
struct post {
    host_event event{};
};
/// Stops the turn or the compaction, and takes back the messages that are still queued. Jobs run on.
struct stop {
    bool holds = false;  ///< No turn starts, even for a job's news, until the next `send`.
};
/// Breaks off the turn without calling it off, and starts no other until the next `send`.
struct pause {};
/// Pauses, and then stops every job, those from an earlier process too. A message that follows waits for that.
struct cancel_jobs {};
/// Compacts the history as soon as the model is not at work.
struct compact {
    std::string focus{};
};
/// Has each foreground command become a job. If there is none that may, a notice says so.
struct promote {};
/// Sets the workspace's mode from the next call on. The workspace must have a `confinement`.
struct set_mode {
    mode chosen = mode::ask;
};
/// As `agent::set_model`.
struct set_model {
    std::shared_ptr<model> chosen{};
};
/// An answer to a question that is no longer open is dropped.
struct answer {
    std::string call_id{};
    approval given{};
};
/// No more messages will come: the session ends once the model has stopped and no job is pending.
struct finish {};

}  // namespace commands

using session_command =
    std::variant<commands::send, commands::stop, commands::pause, commands::compact, commands::answer, commands::finish,
                 commands::post, commands::cancel_jobs, commands::stash, commands::discard, commands::promote,
                 commands::set_mode, commands::set_model>;

enum class session_task { none, turn, compaction };

/// How a session stands now. Its events tell the same, but only once they are taken.
struct session_status {
    session_task task = session_task::none;
    bool is_waiting = false;    ///< The model has stopped, and the turn only waits for jobs.
    bool is_asking = false;     ///< A question is open.
    bool is_stopping = false;   ///< The task has been stopped, and has yet to end.
    bool will_compact = false;  ///< A compaction has yet to start.
};

/// What a session tells its front end. Up to `notice`, these are `observer`'s.
namespace events {

struct delegated {
    std::string task;
    std::string call_id;
};
struct request {};
/// The pieces add up to the reply's text, even if the model does not stream.
struct text {
    std::string piece;
};
/// It comes only if there are pieces to discard.
struct text_discarded {};
struct reply {
    whilst::message message;
    token_usage usage;
};
struct call {
    tool_call made;
};
struct result {
    tool_call call;
    whilst::message message;
    bool is_placeholder = false;  ///< The call has made the job that a `job_started` told of.
};
struct result_held {
    std::string call_id;
    bool is_error = false;
};
struct change {
    std::string call_id;
    std::string diff;
};
struct job_started {
    job_record job;
};
struct job_dequeued {
    job_record job;
};
struct reasoning {
    std::string piece;
};
struct job_ended {
    job_record job;
};
struct delivered {
    json::array events;
};
struct waiting {
    std::size_t jobs = 0;
};
struct notice {
    std::string line;
};
/// A call waits for `commands::answer`. One question is open at a time.
struct question {
    approval_request request;
};
/// It has been answered, or its call has been stopped.
struct question_closed {
    std::string call_id;
};
struct task_changed {
    session_task now = session_task::none;
};
/// A turn that asked the model is over, and more messages may come. Unless it was stopped or failed, no job is pending.
/// `text` is its last answer.
struct idle {
    std::string text;
};
/// A turn or a compaction has failed, and the session goes on.
struct failed {
    std::string code;  ///< Empty if the failure has none.
    std::string message;
};
/// A stop has taken this message back, or it could not be stored.
struct unsent {
    std::string text;
};

}  // namespace events

struct session_event {
    /// Empty for the session's own agent, and otherwise the subagent's id.
    std::string subagent;
    std::variant<events::request, events::text, events::text_discarded, events::reply, events::call, events::result,
                 events::job_started, events::job_ended, events::delivered, events::waiting, events::notice,
                 events::question, events::question_closed, events::task_changed, events::idle, events::failed,
                 events::unsent, events::job_dequeued, events::reasoning, events::change, events::result_held,
                 events::delegated>
        what;
};

struct session_options {
    /// Whether a failed turn ends the session with that failure. Otherwise it is an `events::failed`.
    bool ends_on_failure = false;
    /// Only a message starts a turn. News that comes between turns waits for the next message.
    bool only_on_messages = false;
};

/// An agent that is kept at work for a front end: commands go in, and events come out. It takes a turn whenever a
/// message or a job's news calls for one.
///
/// It begins with a view *attached*: no event is dropped, and a model request waits until the earlier events have been
/// taken. Its operations follow the same rules as the agent's. Once it is destroyed, every question is refused.
class session {
public:
    /// It takes the place of the agent's observer and, unless there is one, of its approver.
    session(const asio::any_io_executor& executor, agent_options agent, session_options options = {});
    session(const workspace& home, agent_options agent, session_options options = {});

    /// Works on `prompt`, unless it is empty, and on all that follows, until `commands::finish` has taken effect.
    /// Gives the last answer. Fails with `agent_closed` after a close.
    template <typename Token = asio::use_awaitable_t<>>
    auto async_run(std::string prompt, Token&& token = {}) {
        return detail::launch(executor_, run(state_, std::move(prompt)), std::forward<Token>(token));
    }

    /// Throws as `agent::send` does. A message that cannot be stored also comes back as `events::unsent`.
    void submit(const session_command& command);
    /// The same, but a message waits for room, in place of failing with `inbox_full`.
    template <typename Token = asio::use_awaitable_t<>>
    auto async_submit(session_command command, Token&& token = {}) {
        return detail::launch(executor_, submit_with_room(state_, std::move(command)), std::forward<Token>(token));
    }

    /// What the user does to jobs. These are `supervisor::async_cancel` and `async_type`.
    template <typename Token = asio::use_awaitable_t<>>
    auto async_cancel_job(std::string id, Token&& token = {}) {
        return agent().jobs().async_cancel(std::move(id), std::forward<Token>(token));
    }
    template <typename Token = asio::use_awaitable_t<>>
    auto async_type(std::string id, std::string text, Token&& token = {}) {
        return agent().jobs().async_type(std::move(id), std::move(text), std::forward<Token>(token));
    }

    /// Runs the user's own command, unconfined and unasked, and gives its ended record. The model reads of it with its
    /// next request, as the event `user_ran_command`. Cancelling stops it, and the model is then told nothing.
    template <typename Token = asio::use_awaitable_t<>>
    auto async_run_command(std::string command, Token&& token = {}) {
        return detail::launch(executor_, run_command(state_, std::move(command)), std::forward<Token>(token));
    }

    /// Waits until there are events to take. Cancelling this loses none.
    template <typename Token = asio::use_awaitable_t<>>
    auto async_wait_for_events(Token&& token = {}) {
        return detail::launch(executor_, await_events(state_), std::forward<Token>(token));
    }
    /// Oldest first. Closing the agent may add some.
    std::vector<session_event> take_events();

    /// Waits until every command so far has been carried out, no task is in progress and the events have been taken.
    /// Cancellable. Fails with `agent_closed` after a close.
    template <typename Token = asio::use_awaitable_t<>>
    auto async_wait_until_idle(Token&& token = {}) {
        return detail::launch(executor_, await_idle(state_), std::forward<Token>(token));
    }

    /// Says that nobody takes events for now. It interrupts nothing: the agent is not held back, and a question stays
    /// open. The latest 1 MiB of events is kept for `attach`.
    void detach();
    /// Makes the kept events ready to take, and then the open question, if there is one, even if it was told before.
    /// Gives how many older events were dropped. It does nothing if a view is attached.
    std::size_t attach();

    /// As `agent::async_close`. Messages that the model has not read stay in the inbox.
    template <typename Token = asio::use_awaitable_t<>>
    auto async_close(close_mode mode = close_mode::cancel, Token&& token = {}) {
        return agent().async_close(mode, std::forward<Token>(token));
    }

    session_status status() const;
    session_task task() const { return status().task; }
    /// For looking at the conversation's jobs.
    const supervisor& jobs() const;

    /// For its id and its usage. Steer it only by commands, or the session will decide on stale facts.
    whilst::agent& agent();

private:
    class impl;
    using state = std::shared_ptr<impl>;

    static awaitable<run_result> run(state self, std::string prompt);
    static awaitable<void> submit_with_room(state self, session_command command);
    static awaitable<job_record> run_command(state self, std::string command);
    static awaitable<void> await_events(state self);
    static awaitable<void> await_idle(state self);

    asio::any_io_executor executor_;
    state state_;
};

}  // namespace whilst

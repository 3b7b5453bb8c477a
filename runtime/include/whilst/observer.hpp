#pragma once

#include <whilst/job.hpp>
#include <whilst/model.hpp>

#include <string_view>

namespace whilst {

/// What an event tells of. Every kind but `host` is a job's, and the last three are stalls.
enum class event_kind { host, job_ended, job_output, job_asks, job_silent, job_not_ready };

/// For an object that the model reads under `runtime_event`.
event_kind kind_of_event(const json::object& event);
/// Gives such an object the `kind` of a job's event and, for a stall, its `reason`.
void set_event_kind(json::object& event, event_kind kind);

/// Watches an agent. It is called on the agent's executor, and must neither throw nor block.
/// The text that it is given comes from models and commands: pass it through `text::printable` for a terminal.
class observer {
public:
    virtual ~observer() = default;

    /// Only for a foreground subagent, and first of all: its task, and the parent's call that gave it.
    virtual void on_delegated(std::string_view /*task*/, std::string_view /*call_id*/) {}
    virtual void on_request() {}
    /// A piece of the reply that is arriving, with secrets masked.
    virtual void on_text(std::string_view /*piece*/) {}
    /// A piece of its reasoning, where the provider shows that.
    virtual void on_reasoning(std::string_view /*piece*/) {}
    /// The pieces since the last request or discard are void: it has failed, is retried or was stopped.
    virtual void on_text_discarded() {}
    /// The reply has ended, and is in the history. Some of its calls may have begun, or ended, before this. It is not
    /// called for a reply that broke off after a call had begun.
    virtual void on_reply(const message& /*reply*/, const token_usage& /*usage*/) {}
    virtual void on_tool_call(const tool_call& /*call*/) {}
    /// With `agent_options::reports_changes`: what the call did to a file, as a diff, just before its result.
    virtual void on_change(const tool_call& /*call*/, std::string_view /*diff*/) {}
    /// The call has ended, but its result waits for that of an earlier call that runs beside it.
    virtual void on_result_held(const tool_call& /*call*/, bool /*is_error*/) {}
    /// Results come in the order of their calls.
    virtual void on_tool_result(const tool_call& /*call*/, const message& /*result*/) {}
    /// The call has made a job, which may be queued.
    virtual void on_job_started(const job_record& /*job*/) {}
    /// A queued job has begun to run.
    virtual void on_job_dequeued(const job_record& /*job*/) {}
    /// The job has ended. The model hears of it with its next request.
    virtual void on_job_ended(const job_record& /*job*/) {}
    /// A batch of events has entered the history. Each is the object that the model reads under `runtime_event`.
    virtual void on_events(const json::array& /*events*/) {}
    /// The model has stopped, and the loop sleeps until one of `jobs` jobs has news.
    virtual void on_waiting(std::size_t /*jobs*/) {}
    /// A line for the user, such as a retry or a damaged file.
    virtual void on_notice(std::string_view /*line*/) {}
    /// `async_close` has begun. Jobs may still end.
    virtual void on_closing() {}

    /// Awaited before each request, so that a slow reader can hold the agent back. Must be cancellable.
    virtual awaitable<void> until_ready() { co_return; }
    /// Who watches a subagent. By default its calls, their results and its notices come here.
    virtual std::shared_ptr<observer> for_subagent(const std::string& id);
};

}  // namespace whilst

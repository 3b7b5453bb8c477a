#pragma once

#include "runtime/workspace/calls/call_context.hpp"
#include "runtime/workspace/calls/job_names.hpp"
#include "runtime/workspace/calls/lane.hpp"
#include "runtime/workspace/calls/log_origins.hpp"
#include "runtime/workspace/calls/tool_set.hpp"

namespace whilst {

/// One tool call on the one path that all take: parse and validate, PreToolUse, permission and approval, run or submit,
/// PostToolUse, exactly one result. It needs no model.
class pipeline {
public:
    /// Parses and validates the call, with no other effect. The references must outlive it.
    pipeline(guest& by, const tool_set& tools, open_call call);

    /// Takes the call up to where it would run. If it is refused, it then has its result. A call that may depend on the
    /// earlier ones is refused if one of those has left a job running, with `running_handle`.
    awaitable<void> admit(reply_scope& names, bool has_dependents, std::string running_handle = {});
    /// Runs an admitted call. It has its result afterwards, unless this is cancelled.
    awaitable<void> execute();
    /// Gives the call a result without running it.
    void answer(tool_result result) { result_ = std::move(result); }
    /// Has the job name that the call gave mean no job, unless it has submitted one. `admit` and `execute` do so
    /// themselves, but not if they are cancelled.
    awaitable<void> clear_unused_name();

    const tool_call& call() const { return open_.call; }
    const std::string& job_id() const { return open_.job_id; }
    /// Null if there is no such tool.
    const tool* called() const { return called_; }
    bool only_submits() const { return !flaw_ && called_->jobs.only_submits && called_->jobs.only_submits(arguments_); }
    whilst::lane lane() const { return lane_of(flaw_ ? nullptr : called_, only_submits()); }
    /// Whether its `after` has a handle, which is known only once that job's result is logged.
    bool waits_for_handle() const;
    /// The name that it gives a job. Empty if there is none.
    const std::string& job_name() const { return job_name_; }
    /// Whether it refers to any job by name.
    bool reads_names() const;
    bool has_result() const { return result_.has_value(); }
    const tool_result& result() const { return result_.value(); }
    /// What it did to a file, if that is reported.
    const std::string& change() const { return change_; }
    /// The handle of a job that later calls may wrongly take to have ended, or nothing: the call became it without
    /// being asked to, or gave up waiting for it.
    std::string running_handle() const;

    /// The result as the model is to read it.
    history_entry to_entry() const;

private:
    awaitable<void> check(const reply_scope& names, bool has_dependents, const std::string& running_handle);
    void parse();
    bool may_depend_on_end_of(const std::string& handle) const;
    bool starts_subagent_that_may_write() const;
    /// The file that a file tool's call is to write, from the root guest's folder. Empty for any other call.
    std::string written_path() const;
    hook_input hook_input_for(hook_event event) const;
    bool has_read_a_log(const tool_result& result) const;
    awaitable<void> filter_result(tool_result& result, const std::string& path);
    awaitable<void> filter_as(hook_input input, tool_result& result);
    awaitable<std::string> filter_line(std::string line, std::string file);

    guest& guest_;
    open_call open_;
    const tool* called_;
    std::shared_ptr<const tool> redirected_;
    std::optional<call_context> context_;
    json::object arguments_;
    std::exception_ptr flaw_;  ///< Why the call is not valid.
    std::string job_name_;
    std::string subject_;
    log_origins origins_;
    std::string hook_context_;
    std::string change_;
    std::optional<tool_result> result_;
    bool may_change_files_ = false;
};

}  // namespace whilst

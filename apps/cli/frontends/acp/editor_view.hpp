#pragma once

#include "apps/cli/assembly/session_owner.hpp"
#include "runtime/rpc/json_rpc.hpp"

namespace whilst::cli {

/// Tells an editor what one session does, and puts its questions. A job's call stays in progress until the job ends.
class editor_view : public session_view {
public:
    editor_view(rpc::peer& editor, output& out, session_owner& owner) : editor_(editor), out_(out), owner_(owner) {}

    void show(const session_event& event) override;
    awaitable<void> room() override { return out_.room(); }
    void update(std::string_view kind, json::object fields) const;
    void show_notice(std::string_view line) const;
    /// Shows the stored conversation.
    awaitable<void> replay();
    awaitable<approval> ask(const approval_request& request);

    /// Why the last turn or compaction failed. It belongs in the answer to the prompt.
    std::optional<error> failure;

private:
    struct open_call {
        std::string id;  ///< Ours, since providers repeat theirs.
        bool has_diff = false;
    };

    void say(std::string_view kind, std::string_view text) const;
    void show_call(const tool_call& call, bool is_past, const std::string& subagent = {});
    void show_result(const events::result& event, const std::string& subagent = {});
    void show_usage(const token_usage& last) const;
    void show_job_start(const job_record& job);
    void show_job_end(const job_record& job);

    rpc::peer& editor_;
    output& out_;
    session_owner& owner_;
    std::map<std::string, open_call> calls_;  ///< By the id of any subagent, and then the call's.
    std::map<std::string, std::string> calls_of_jobs_;
    std::string unfinished_character_;
};

}  // namespace whilst::cli

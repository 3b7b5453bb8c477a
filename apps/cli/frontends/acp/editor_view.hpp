#pragma once

#include "runtime/rpc/json_rpc.hpp"

#include <whilst/agent.hpp>

namespace whilst::cli {

/// Tells an editor what one session's agent does, and puts its questions. A job's call stays in progress until it ends.
class editor_view : public observer {
public:
    editor_view(rpc::peer& editor, std::filesystem::path workspace, std::function<awaitable<void>()> until_read)
        : editor_(editor), workspace_(std::move(workspace)), until_read_(std::move(until_read)) {}

    void update(std::string_view kind, json::object fields) const;
    /// A stored conversation, as `read_conversation` gives it.
    awaitable<void> replay(json::array messages);
    awaitable<approval> ask(const approval_request& request);

    void on_request() override { has_streamed_ = false; }
    void on_text(std::string_view piece) override;
    void on_reasoning(std::string_view piece) override { say("agent_thought_chunk", piece); }
    void on_text_discarded() override;
    void on_reply(const message& reply, const token_usage& usage) override;
    void on_tool_call(const tool_call& call) override;
    void on_tool_result(const tool_call& call, const message& result) override;
    void on_job_started(const job_record& job) override;
    void on_job_ended(const job_record& job) override;
    void on_notice(std::string_view line) override;
    awaitable<void> until_ready() override { return until_read_(); }

    std::string session_id;
    std::function<std::size_t()> window;

private:
    void say(std::string_view kind, std::string_view text) const;
    json::object diff_of(const tool_call& call, const json::value& arguments) const;

    struct open_call {
        std::string id;  ///< Ours, since providers repeat theirs.
        bool has_diff = false;
        bool is_job = false;
    };

    rpc::peer& editor_;
    std::filesystem::path workspace_;
    std::function<awaitable<void>()> until_read_;
    std::map<std::string, open_call> calls_;
    std::map<std::string, std::string> calls_of_jobs_;
    std::string unfinished_character_;
    bool has_streamed_ = false;
    bool is_replaying_ = false;
};

}  // namespace whilst::cli

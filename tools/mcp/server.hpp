#pragma once

#include "tools/mcp/link.hpp"

#include <whilst/job_executor.hpp>

namespace whilst::mcp {

/// One server, in whichever revision it speaks. One that had been ready and is lost is started again for the next call.
class server {
public:
    /// The references must outlive it.
    server(whilst::processes& processes, mcp_server_options given, const mcp_options& options);

    void start();
    /// Until it is ready or has failed. Cancellable.
    awaitable<void> until_settled();
    awaitable<void> close();

    const mcp_server_options& settings() const { return settings_; }
    /// As it lists them.
    const json::array& tools() const { return tools_; }
    std::string state() const;

    /// Gives a result, or else a task, which has `taskId`. Progress goes to `log`. It is never made twice.
    awaitable<json::value> call(json::value tool, json::object arguments, job_output& log);
    /// Gives the task's result, or throws.
    awaitable<json::value> follow(json::value task, job_output& log);
    void cancel(json::value task);

private:
    awaitable<void> keep();
    awaitable<void> connect(bool probes);
    awaitable<void> attend(link& current, bool probes);
    awaitable<void> agree_on_version(link& current, bool probes);
    awaitable<void> keep_list(link& current);
    awaitable<void> until_session_is_lost();
    awaitable<void> refresh_list(link& current);
    awaitable<void> list_tools(link& current);
    awaitable<void> listen(link& current);
    awaitable<void> until_expired();
    awaitable<json::value> send(link& current, std::string method, json::object params) const;
    awaitable<json::value> request(std::string method, json::object params, std::string session = {});
    awaitable<json::value> poll(const json::value& task);
    awaitable<void> send_cancellation(json::value task);
    void on_notification(std::string_view method, const json::value& params);

    whilst::processes& processes_;
    mcp_server_options settings_;
    const mcp_options& options_;
    std::shared_ptr<clock> time_ = real_clock();
    std::shared_ptr<link> link_;  ///< Whilst it is ready.
    json::value capabilities_;
    json::array tools_;
    std::string failure_;
    bool has_been_ready_ = false;
    bool is_closed_ = false;
    bool has_answered_ = false;
    bool is_list_stale_ = false;
    bool is_session_lost_ = false;
    std::int64_t last_token_ = 0;
    std::map<std::int64_t, job_output*> progress_logs_;
    condition changed_;
    task_group keeper_;
    task_group errands_;
};

}  // namespace whilst::mcp

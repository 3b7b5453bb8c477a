#include "apps/cli/assembly/assembly.hpp"
#include "apps/cli/assembly/stdio_rpc.hpp"
#include "apps/cli/assembly/workspace.hpp"
#include "apps/cli/commands/commands.hpp"
#include "apps/cli/terminal/approval.hpp"

#include <whilst/tool_server.hpp>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/chrono.h>

namespace whilst::cli {
namespace {

using job_role = job_traits::role;

constexpr std::array<std::string_view, 4> legacy_revisions{"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"};
// Less than any known client's limit on a call.
constexpr std::chrono::seconds default_wait{50};

constexpr const char* server_instructions =
    "Runs commands as durable jobs, which outlive this session and keep their true result. Start slow work with shell "
    "and run_in_background, chain steps with name and after, and get results with wait_background_jobs. After a "
    "restart, list_background_jobs finds them again.";

/// The answer to `initialize` or, for the modern revision, to `server/discover`.
json::object greeting(std::string_view asked, bool is_modern) {
    const json::object name{{"name", "whilst"}, {"version", WHILST_VERSION}};
    json::object result{{"instructions", server_instructions}};
    json::object& offered = result["capabilities"].emplace_object();
    offered["tools"].emplace_object();
    if (is_modern) {
        offered["extensions"].emplace_object()[mcp_tasks_extension].emplace_object();
        result["supportedVersions"].emplace_array().emplace_back(modern_mcp);
        result["_meta"].emplace_object()["io.modelcontextprotocol/serverInfo"] = name;
        return result;
    }
    if (std::ranges::count(legacy_revisions, asked) == 0) asked = legacy_revisions.front();
    if (asked == legacy_revisions.front())
        offered["tasks"] = json::parse(R"({"cancel":{},"requests":{"tools":{"call":{}}}})");
    result["protocolVersion"] = asked;
    result["serverInfo"] = name;
    return result;
}

json::object listing_of(const tool& one, bool is_modern) {
    json::object listed{
        {"name", one.spec.name}, {"description", one.spec.description}, {"inputSchema", one.spec.parameters}};
    const job_role part = one.jobs.part;
    listed["annotations"].emplace_object()["readOnlyHint"] = part == job_role::looks || part == job_role::waits;
    if (part == job_role::schedules && !is_modern) listed["execution"].emplace_object()["taskSupport"] = "optional";
    return listed;
}

json::object text_result(std::string_view text, bool is_error) {
    json::object result{{"isError", is_error}};
    result["content"].emplace_array().push_back(json::object{{"type", "text"}, {"text", text}});
    return result;
}

json::object task_of(const job_record& job, bool is_modern) {
    const auto iso_time = [](std::int64_t ms) { return fmt::format("{:%FT%T}Z", fmt::gmtime(std::time_t{ms / 1000})); };
    // To the modern revision, a task whose result is an error has completed.
    const char* end = is_modern || job.status() == job_status::completed ? "completed" : "failed";
    return {{"taskId", job.id()},
            {"status", job.status() == job_status::cancelled ? "cancelled"
                       : job.end                             ? end
                                                             : "working"},
            {"statusMessage", fmt::format("{} is {}", job.handle, to_string(job.status()))},
            {"createdAt", iso_time(job.started_at)},
            {"lastUpdatedAt", iso_time(job.end ? job.end->ended_at : job.started_at)},
            {is_modern ? "ttlMs" : "ttl", nullptr},
            {is_modern ? "pollIntervalMs" : "pollInterval", 1000}};
}

awaitable<approval> refuse_unasked(const approval_request& request) {
    const std::string why = request.ruling.reason.empty() ? "" : ": " + request.ruling.reason;
    approval refusal{.reason = "this needs approval" + why +
                               ", and whilst mcp cannot ask. The user can start it with --allow or --yes."};
    co_return refusal;
}

struct notices_on_stderr : observer {
    explicit notices_on_stderr(console& screen) : log(screen) {}
    void on_notice(std::string_view line) override { log.entry(tone::urgent, "whilst:", line); }
    console& log;
};

class mcp_server {
public:
    mcp_server(host& program, const workspace& home, const agent_options& options)
        : offered_(options.tools),
          clock_(home.options().clock),
          tools_(home, options),
          client_(program.executor(), {.post = std::bind_front(post_on_stdout, std::ref(program)),
                                       .on_request = std::bind_front(&mcp_server::answer, this),
                                       .on_notification = std::bind_front(&mcp_server::hear, this)}) {}

    awaitable<int> serve(host& program) {
        int status = exit_status::done;
        co_await finally(finally(assign(status, serve_stdin(program, client_)), client_.stop()), tools_.close());
        co_return status;
    }

private:
    void hear(std::string_view method, const json::value& params) {
        if (method == "notifications/cancelled") client_.abandon(field(params, "requestId"));
    }

    awaitable<json::value> answer(const json::value& request) {
        const std::string_view method = string_of(field(request, "method"));
        const json::value& params = field(request, "params");
        const json::value& version = field(field(params, "_meta"), mcp_version_key);
        const bool is_modern = method != "initialize" && (!version.is_null() || method == "server/discover");
        if (is_modern && !version.is_null() && version != modern_mcp) {
            json::object data{{"supported", json::array(1, json::value(modern_mcp))}, {"requested", version}};
            throw rpc::failure(-32022, "unsupported protocol version", std::move(data));
        }
        json::object result;
        if (method == "initialize" || method == "server/discover") {
            result = greeting(string_of(field(params, "protocolVersion")), is_modern);
        } else if (method == "tools/list") {
            json::array& listed = result["tools"].emplace_array();
            for (const tool& one : offered_) listed.push_back(listing_of(one, is_modern));
        } else if (method == "tools/call") {
            result = co_await call(params, is_modern);
        } else if (method == "tasks/get" || method == "tasks/cancel" ||
                   method == (is_modern ? "tasks/update" : "tasks/result")) {
            result = co_await answer_about_task(method, std::string(string_of(field(params, "taskId"))), is_modern);
        } else if (method != "ping") {
            throw rpc::failure(rpc::method_not_found, fmt::format("there is no method {:.100}", method));
        }
        if (is_modern && (method == "server/discover" || method == "tools/list"))
            result.insert({{"ttlMs", 3'600'000}, {"cacheScope", "private"}});
        if (is_modern) result.emplace("resultType", "complete");
        co_return result;
    }

    awaitable<json::object> call(const json::value& params, bool is_modern) {
        const std::string name(string_of(field(params, "name")));
        const auto called = std::ranges::find(offered_, name, [](const tool& one) { return one.spec.name; });
        if (called == offered_.end())
            throw rpc::failure(rpc::invalid_params, fmt::format("there is no tool {:.100}", name));
        json::object arguments;
        if (const auto* given = field(params, "arguments").if_object()) arguments = *given;
        const json::value& meta = field(params, "_meta");
        // A legacy client asks for a task. A modern one only says that it can take one.
        const bool wants_task =
            !is_modern && called->jobs.part == job_role::schedules && field(params, "task").is_object();
        const bool takes_task =
            is_modern && field(field(field(meta, mcp_capabilities_key), "extensions"), mcp_tasks_extension).is_object();
        if (wants_task) arguments["run_in_background"] = true;
        tool_server::reply made;
        co_await alongside(assign(made, tools_.call(name, std::move(arguments))),
                           report_progress(field(meta, "progressToken")));
        if (!made.started && wants_task) throw rpc::failure(rpc::invalid_params, made.text);
        if (!made.started) co_return text_result(made.text, made.is_error);
        json::object task = task_of(*made.started, is_modern);
        if (wants_task) co_return json::object({{"task", std::move(task)}});
        task["resultType"] = "task";
        if (takes_task && !made.started->spec.service) co_return task;
        json::object placeholder = json::parse(made.text).as_object();
        placeholder["note"] = "No result yet. Do other work, and get it with wait_background_jobs.";
        co_return text_result(json::serialize(placeholder), false);
    }

    // Clients give up on a call that is silent for long.
    awaitable<void> report_progress(json::value token) const {
        for (int seconds = 10; !token.is_null(); seconds += 10) {
            co_await clock_->sleep(std::chrono::seconds(10));
            client_.notify("notifications/progress",
                           {{"progressToken", token}, {"progress", seconds}, {"message", "still running"}});
        }
    }

    awaitable<json::object> answer_about_task(std::string_view method, std::string id, bool is_modern) {
        job_record job;
        try {
            job = co_await tools_.jobs().async_find(id);
        } catch (const error& failure) {
            if (failure.code() != errc::background_job_not_found && failure.code() != errc::invalid_arguments) throw;
            throw rpc::failure(rpc::invalid_params, "there is no such task");
        }
        // A cancellation and a result go through the tools, so that the user's rules and hooks cover them.
        const json::object which{{"job_id", job.id()}};
        if (method == "tasks/cancel") {
            if (job.end && !is_modern) throw rpc::failure(rpc::invalid_params, "the task has ended");
            co_await tools_.call("cancel_background_job", which);
            job = co_await tools_.jobs().async_find(id);
        }
        if (method == "tasks/result") job = co_await tools_.jobs().async_wait(job.id());
        json::object task = task_of(job, is_modern);
        if (is_modern && method != "tasks/get") co_return json::object();
        if (is_modern ? task["status"] != "completed" : method != "tasks/result") co_return task;
        const tool_server::reply seen = co_await tools_.call("query_background_job", which);
        json::object result = text_result(seen.text, seen.is_error || job.status() != job_status::completed);
        if (!is_modern) {
            result["_meta"].emplace_object()["io.modelcontextprotocol/related-task"].emplace_object()["taskId"] = id;
            co_return result;
        }
        result["resultType"] = "complete";
        task["result"] = std::move(result);
        co_return task;
    }

    std::vector<tool> offered_;
    std::shared_ptr<clock> clock_;
    tool_server tools_;
    rpc::peer client_;
};

}  // namespace

awaitable<int> run_mcp_server(host& program, const invocation& asked) {
    assembled_agent parts = assemble(asked);
    agent_options& options = parts.options;
    const policy_in_force& in_force = parts.in_force;
    options.observer = std::make_shared<notices_on_stderr>(program.screen());
    for (const auto& warning : in_force.warnings) options.observer->on_notice(warning);
    // The rules and hooks have been read against all the tools, but only these need no model.
    options.tools = tools::job_tools({.has_events = false, .default_wait = default_wait});
    tools::shell_options shell = shell_options_of(parts.settings);
    shell.has_events = false;
    options.tools.insert(options.tools.begin(), tools::shell(shell));
    add_executors(program.executor(), options, in_force);
    if (in_force.mode_source.empty()) options.confinement->set_mode(mode::automatic);
    options.approver = asked.yes ? approve_everything : refuse_unasked;
    const workspace home = open_workspace(program, options);
    mcp_server server(program, home, options);
    co_return co_await work_and_leave(program, home, server.serve(program));
}

}  // namespace whilst::cli

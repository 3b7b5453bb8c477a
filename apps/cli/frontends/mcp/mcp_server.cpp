#include "apps/cli/frontends/mcp/mcp_server.hpp"

#include "apps/cli/assembly/assembly.hpp"
#include "apps/cli/assembly/workspace.hpp"
#include "apps/cli/frontends/stdio_rpc.hpp"
#include "apps/cli/terminal/approval.hpp"

#include <whilst/tool_server.hpp>

#include <boost/algorithm/string/replace.hpp>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/chrono.h>

namespace whilst::cli {
namespace {

constexpr std::array<std::string_view, 4> older_revisions{"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"};
constexpr std::array<std::string_view, 3> looking_tools{"query_background_job", "list_background_jobs",
                                                        "wait_background_jobs"};
// Less than any known client's limit on a call.
constexpr int default_wait_s = 50;

constexpr const char* server_instructions =
    "Runs commands as durable jobs, which outlive this session and keep their true result. Start slow work with shell "
    "and run_in_background, chain steps with name and after, and get results with wait_background_jobs. After a "
    "restart, list_background_jobs finds them again.";

std::string iso_time(std::int64_t milliseconds) {
    return fmt::format("{:%FT%T}Z", fmt::gmtime(static_cast<std::time_t>(milliseconds / 1000)));
}

json::object text_result(std::string_view text, bool is_error) {
    json::object result{{"isError", is_error}};
    result["content"].emplace_array().push_back(json::object{{"type", "text"}, {"text", text}});
    return result;
}

awaitable<approval> refuse_unasked(const approval_request& request) {
    approval refusal{
        .reason = fmt::format(
            "this needs approval{}{}, and whilst mcp cannot ask. The user can start it with --allow or --yes.",
            request.ruling.reason.empty() ? "" : ": ", request.ruling.reason)};
    co_return refusal;
}

class mcp_server {
public:
    mcp_server(host& program, const workspace& home, agent_options options)
        : tools(home, std::move(options)),
          client(program.executor(), {.post = std::bind_front(post_on_stdout, std::ref(program)),
                                      .on_request = std::bind_front(&mcp_server::answer, this),
                                      .on_notification = std::bind_front(&mcp_server::hear, this)}) {}

    tool_server tools;
    rpc::peer client;

private:
    void hear(std::string_view method, const json::value& params) {
        if (method == "notifications/cancelled") client.abandon(field(params, "requestId"));
    }

    awaitable<json::value> answer(const json::value& request) {
        const std::string_view method = string_of(field(request, "method"));
        const json::value& params = field(request, "params");
        const json::value& version = field(field(params, "_meta"), mcp_version_key);
        const bool is_modern = method != "initialize" && (!version.is_null() || method == "server/discover");
        if (is_modern && !version.is_null() && version != modern_mcp) {
            json::object data{{"supported", json::array(1, json::value(modern_mcp))}};
            data["requested"] = version;
            throw rpc::failure(-32022, "unsupported protocol version", std::move(data));
        }
        json::object result;
        if (method == "tools/call") {
            result = co_await call(params, is_modern);
        } else if (method.starts_with("tasks/")) {
            result = co_await answer_about_task(method, params, is_modern);
        } else {
            result = describe(method, params, is_modern);
        }
        if (is_modern) result.emplace("resultType", "complete");
        co_return result;
    }

    json::object describe(std::string_view method, const json::value& params, bool is_modern) const {
        const json::object name{{"name", "whilst"}, {"version", WHILST_VERSION}};
        json::object result;
        if (is_modern) result = {{"ttlMs", 3'600'000}, {"cacheScope", "private"}};
        if (method == "initialize") {
            const std::string_view asked = string_of(field(params, "protocolVersion"));
            result["protocolVersion"] =
                std::ranges::count(older_revisions, asked) > 0 ? asked : older_revisions.front();
            result["capabilities"] =
                json::parse(result["protocolVersion"].as_string() == older_revisions.front()
                                ? R"({"tools":{},"tasks":{"cancel":{},"requests":{"tools":{"call":{}}}}})"
                                : R"({"tools":{}})");
            result["serverInfo"] = name;
            result["instructions"] = server_instructions;
        } else if (method == "server/discover") {
            result["supportedVersions"].emplace_array().emplace_back(modern_mcp);
            result["capabilities"] = json::parse(R"({"tools":{},"extensions":{"io.modelcontextprotocol/tasks":{}}})");
            result["_meta"].emplace_object()["io.modelcontextprotocol/serverInfo"] = name;
            result["instructions"] = server_instructions;
        } else if (method == "tools/list") {
            json::array& listed = result["tools"].emplace_array();
            for (const tool_spec& one : tools.tools()) listed.push_back(describe(one, is_modern));
        } else if (method != "ping") {
            throw rpc::failure(rpc::method_not_found, fmt::format("there is no method {:.100}", method));
        }
        return result;
    }

    /// No event comes through MCP, so the words that promise one are changed.
    static json::object describe(const tool_spec& spec, bool is_modern) {
        std::string words = boost::replace_all_copy(spec.description, "as an event", "from wait_background_jobs");
        boost::replace_all(words, " Not for waiting: its end comes by itself.", "");
        boost::replace_all(words, "this conversation's", "the workspace's");
        boost::replace_all(words, "(60)", fmt::format("({})", default_wait_s));
        json::object listed{{"name", spec.name}, {"description", words}, {"inputSchema", spec.parameters}};
        listed["annotations"].emplace_object()["readOnlyHint"] = std::ranges::count(looking_tools, spec.name) > 0;
        if (spec.name == "shell" && !is_modern) listed["execution"].emplace_object()["taskSupport"] = "optional";
        return listed;
    }

    awaitable<json::object> call(const json::value& params, bool is_modern) {
        const std::string name(string_of(field(params, "name")));
        if (std::ranges::count(tools.tools(), name, &tool_spec::name) == 0)
            throw rpc::failure(rpc::invalid_params, fmt::format("there is no tool {:.100}", name));
        json::object arguments =
            field(params, "arguments").is_object() ? field(params, "arguments").get_object() : json::object();
        const json::value& meta = field(params, "_meta");
        const bool wants_task = !is_modern && name == "shell" && field(params, "task").is_object();
        const bool takes_task =
            is_modern && field(field(field(meta, mcp_capabilities_key), "extensions"), mcp_tasks_extension).is_object();
        if (wants_task) arguments["run_in_background"] = true;
        if (name == "wait_background_jobs") arguments.emplace("timeout_s", default_wait_s);
        tool_server::reply made;
        co_await alongside(assign(made, tools.call(name, std::move(arguments))),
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
        const auto time = real_clock();
        for (int seconds = 10;; seconds += 10) {
            co_await time->sleep(std::chrono::seconds(10));
            json::object news{{"progress", seconds}, {"message", "still running"}};
            news["progressToken"] = token;
            if (!token.is_null()) client.notify("notifications/progress", std::move(news));
        }
    }

    static json::object task_of(const job_record& job, bool is_modern) {
        const bool has_failed = !is_modern && job.status() != job_status::completed;
        return {{"taskId", job.id()},
                {"status", !job.end                                ? "working"
                           : job.status() == job_status::cancelled ? "cancelled"
                           : has_failed                            ? "failed"
                                                                   : "completed"},
                {"statusMessage", fmt::format("{} is {}", job.handle, to_string(job.status()))},
                {"createdAt", iso_time(job.started_at)},
                {"lastUpdatedAt", iso_time(job.end ? job.end->ended_at : job.started_at)},
                {is_modern ? "ttlMs" : "ttl", nullptr},
                {is_modern ? "pollIntervalMs" : "pollInterval", 1000}};
    }

    awaitable<json::object> answer_about_task(std::string_view method, const json::value& params, bool is_modern) {
        if (method != "tasks/get" && method != "tasks/cancel" &&
            method != (is_modern ? "tasks/update" : "tasks/result"))
            throw rpc::failure(rpc::method_not_found, fmt::format("there is no method {:.100}", method));
        const std::string id(string_of(field(params, "taskId")));
        const json::object which{{"job_id", id}};
        tool_server::reply seen = co_await tools.call("query_background_job", which);
        const auto before = seen.is_error ? std::nullopt : tools.jobs().find(id);
        if (!before) throw rpc::failure(rpc::invalid_params, "there is no such task");
        if (method == "tasks/cancel" && before->end && !is_modern)
            throw rpc::failure(rpc::invalid_params, "the task has ended");
        if (method == "tasks/cancel") co_await tools.call("cancel_background_job", which);
        if (method == "tasks/result") co_await tools.jobs().async_wait(id);
        const job_record job = tools.jobs().find(id).value_or(*before);
        if (job.end) seen = co_await tools.call("query_background_job", which);
        json::object result = text_result(seen.text, job.status() != job_status::completed);
        if (method == "tasks/result") {
            result["_meta"].emplace_object()["io.modelcontextprotocol/related-task"].emplace_object()["taskId"] = id;
            co_return result;
        }
        json::object task = task_of(job, is_modern);
        if (!is_modern) co_return task;
        result["resultType"] = "complete";
        if (task["status"] == "completed") task["result"] = std::move(result);
        co_return method == "tasks/get" ? task : json::object();
    }
};

struct notices_on_stderr : observer {
    explicit notices_on_stderr(console& screen) : log(screen) {}
    void on_notice(std::string_view line) override { log.entry(tone::urgent, "whilst:", line); }
    console& log;
};

awaitable<void> hang_up(mcp_server& server) {
    co_await server.client.stop();
    co_await server.tools.close();
}

awaitable<int> serve_client(host& program, mcp_server& server) {
    int status = exit_status::done;
    co_await finally(assign(status, serve_stdin(program, server.client)), hang_up(server));
    co_return status;
}

awaitable<int> serve_tools(host& program, const invocation& asked) {
    const auto settings = configuration::load(asked.flags, asked.workspace);
    agent_options options = assemble_agent(settings, asked.workspace);
    const policy_in_force in_force = apply_policy_settings(options, settings, asked);
    for (const auto& warning : in_force.warnings) program.screen().entry(tone::urgent, "whilst:", warning);
    add_executors(program.executor(), options, in_force);
    if (in_force.mode_source.empty()) options.confinement->set_mode(mode::automatic);
    std::erase_if(options.tools, [](const tool& one) {
        return one.subject_kind != subject_kind::command && one.jobs.part != job_traits::role::controls;
    });
    options.approver = asked.yes ? approve_everything : refuse_unasked;
    options.observer = std::make_shared<notices_on_stderr>(program.screen());
    const workspace home = open_workspace(program, options);
    mcp_server server(program, home, std::move(options));
    co_return co_await work_and_leave(program, home, serve_client(program, server));
}

}  // namespace

int run_mcp_server(const invocation& asked) {
    host program;
    return program.run(serve_tools(program, asked));
}

}  // namespace whilst::cli

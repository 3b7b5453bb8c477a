#include "runtime/net/base64.hpp"
#include "runtime/policy/rules/tool_matching.hpp"
#include "store/base/strings.hpp"
#include "tools/arguments.hpp"
#include "tools/mcp/server.hpp"
#include "tools/mcp/tool_list.hpp"

#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/predicate.hpp>
#include <boost/algorithm/string/split.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include <list>

namespace whilst {
namespace {

constexpr const char* mcp_task_kind = "mcp_task";

/// A job's result for a call's answer, which may be a task that has yet to end.
awaitable<std::string> finish_as_job(mcp::server& server, json::value answer, job_output& log) {
    if (field(answer, "taskId").is_string()) answer = co_await server.follow(answer, log);
    tool_result result = mcp::result_of(answer, nullptr);
    if (!result.error_code.empty()) throw error(result.error_code, result.content);
    co_return std::move(result.content);
}

/// A call's work. If the answer finds it in the foreground, it passes that on unread and ends in the same step, so it
/// can no longer be promoted. Thus either the tool or the job deals with an answer, and never each with a part.
awaitable<std::string> make_call(std::shared_ptr<mcp::server> server, json::value listed, json::object arguments,
                                 std::shared_ptr<json::value> answer, job_output& log) {
    *answer = co_await server->call(listed, arguments, log);
    if (log.job().handle.empty()) co_return "";
    if (field(*answer, "taskId").is_string()) log.resume_as(mcp_task_kind, answer->as_object());
    co_return co_await finish_as_job(*server, *answer, log);
}

awaitable<tool_result> run_mcp_tool(std::shared_ptr<mcp::server> server, json::value listed, duration promote_after,
                                    tool_context& context, const json::object& arguments) {
    const auto answer = std::make_shared<json::value>();
    job_spec call = coroutine_job(fmt::format("{} {} {}", server->settings.name, string_of(field(listed, "name")),
                                              text::head(json::serialize(arguments), 200)),
                                  std::bind_front(make_call, server, listed, arguments, answer));
    call.timeout = server->settings.timeout;
    tool_result result = co_await context.run_command(call, promote_after);
    if (result.error_code == errc::shell_timeout) {
        result.error_code = to_string(errc::tool_timeout);
        result.content +=
            fmt::format(" The user can raise \"timeout\" in the settings of the MCP server {}.", server->settings.name);
    }
    if (result.started || !result.error_code.empty()) co_return result;
    if (!field(*answer, "taskId").is_string()) {
        co_return mcp::result_of(
            *answer, [&](std::string_view base64) { return store_picture(context.storage(), from_base64(base64)); });
    }
    // The job's record names the task, so that a later process can go on following it.
    job_spec task{
        .command = call.command, .timeout = call.timeout, .kind = mcp_task_kind, .arguments = answer->as_object()};
    try {
        co_return co_await context.submit(std::move(task));
    } catch (const error&) {
        server->cancel(*answer);
        throw;
    }
}

}  // namespace

struct mcp_client::state : mcp::client_parts, job_kind, std::enable_shared_from_this<state> {
    state(client_parts parts, bool owns) : client_parts(std::move(parts)), owns_processes(owns) {
        for (const mcp_server_options& one : options.servers)
            servers.emplace_back(one, *this, one.url.empty() ? mcp::make_stdio_link : mcp::make_http_link);
    }

    awaitable<void> until_settled() {
        for (mcp::server& one : servers) co_await one.until_settled();
    }

    mcp::server* server_of(const job_record& job) {
        const std::string_view name = tools::string_argument(job.spec.arguments, "server");
        const auto found = std::ranges::find(servers, name, [](const mcp::server& one) { return one.settings.name; });
        return found == servers.end() ? nullptr : &*found;
    }

    std::string name() const override { return mcp_task_kind; }

    awaitable<std::string> run(job_output& log, const subagent_runner& /*subagents*/) override {
        mcp::server* server = server_of(log.job());
        if (server == nullptr) throw error(errc::tool_failed, "its MCP server is no longer configured");
        return finish_as_job(*server, log.job().spec.arguments, log);
    }

    void on_end(const job_record& job) override {
        mcp::server* server = server_of(job);
        if (server != nullptr && (job.status() == job_status::cancelled || job.status() == job_status::timed_out))
            server->cancel(job.spec.arguments);
    }

    std::vector<tool> known_tools() {
        std::vector<remote_name> offered;
        std::vector<std::string> configured;
        for (const mcp::server& one : servers) {
            configured.push_back(one.settings.name);
            for (const json::value& listed : one.tools())
                offered.push_back({one.settings.name, std::string(string_of(field(listed, "name")))});
        }
        const std::vector<std::string> names = late_tool_names(offered, configured);
        std::vector<tool> all;
        for (std::size_t next = 0; mcp::server & one : servers) {
            const std::shared_ptr<mcp::server> server(shared_from_this(), &one);
            for (const json::value& listed : one.tools()) {
                tool made{
                    .spec = mcp::spec_of(names[next], listed), .effect = effect::executes, .can_become_job = true};
                made.remote = std::move(offered[next++]);
                if (field(field(listed, "annotations"), "readOnlyHint") == true) made.overlap = overlap::reads;
                made.run = std::bind_front(run_mcp_tool, server, listed, options.promote_after);
                made.preview = [](tool_context&, const json::object& arguments) { return json::serialize(arguments); };
                all.push_back(std::move(made));
            }
        }
        return all;
    }

    awaitable<tool_result> find_tools(tool_context& /*context*/, const json::object& arguments) {
        constexpr std::size_t most_described = 8;
        std::vector<std::string> words;
        boost::split(words, text::head(tools::string_argument(arguments, "query"), 200), boost::is_any_of(" ,"),
                     boost::token_compress_on);
        std::multimap<std::size_t, tool_spec, std::greater<>> ranked;
        for (tool& one : known_tools()) {
            std::size_t score = 0;
            for (const std::string& word : words)
                score += boost::icontains(one.spec.name, word)          ? 3
                         : boost::icontains(one.spec.description, word) ? 1
                                                                        : 0;
            if (score > 0) ranked.emplace(score, std::move(one.spec));
        }
        tool_result found;
        for (const mcp::server& one : servers) found.content += "Server " + one.describe() + '\n';
        for (std::size_t count = 0; const auto& [score, spec] : ranked) {
            found.content += ++count > most_described ? spec.name + '\n'
                                                      : fmt::format("\n{}: {}\nArguments: {}\n\n", spec.name,
                                                                    spec.description, json::serialize(spec.parameters));
        }
        if (ranked.empty()) found.content += "No tool matches. An empty query lists all.";
        co_return found;
    }

    std::shared_ptr<const tool> redirect(json::object& arguments) {
        const std::string name(string_of(arguments["name"]));
        for (tool& one : known_tools()) {
            if (one.spec.name != name) continue;
            arguments = json::object(mcp::object_in(arguments, "arguments"));
            return std::make_shared<const tool>(std::move(one));
        }
        throw error(errc::unknown_tool,
                    fmt::format("there is no tool {}; find_mcp_tools lists them", text::head(name, 200)));
    }

    bool owns_processes;
    std::list<mcp::server> servers;
};

mcp_client::mcp_client(const asio::any_io_executor& executor, mcp_options options, const agent_options& agent)
    : state_(std::make_shared<state>(
          mcp::client_parts{
              std::move(options), {executor, agent.storage, agent.processes, agent.secrets, agent.clock}, agent.clock},
          true)) {}

mcp_client::mcp_client(const workspace& home, mcp_options options)
    : state_(std::make_shared<state>(
          mcp::client_parts{std::move(options), home.jobs().processes(), home.options().clock}, false)) {}

const asio::any_io_executor& mcp_client::get_executor() const noexcept {
    return state_->processes.get_executor();
}

awaitable<void> mcp_client::start_servers(std::shared_ptr<state> self) {
    for (mcp::server& one : self->servers) one.start();
    co_await first_of(self->until_settled(), self->clock->sleep(self->options.patience));
}

void mcp_client::add_to(agent_options& agent) const {
    constexpr std::size_t most_listed = 40;
    constexpr std::size_t most_bytes = 100'000;
    std::vector<tool> known = state_->known_tools();
    std::size_t bytes = 0;
    for (const tool& one : known) bytes += one.spec.description.size() + json::serialize(one.spec.parameters).size();
    if (known.size() <= most_listed && bytes <= most_bytes) std::ranges::move(known, std::back_inserter(agent.tools));
    std::string names;
    for (const mcp::server& one : state_->servers) names += (names.empty() ? "" : ", ") + one.settings.name;
    agent.tools.push_back(
        {.spec = {"find_mcp_tools",
                  "Search the tools of the MCP servers (" + names + "), of which some may not be in your list.",
                  json::parse(R"({"type":"object","properties":{"query":{"type":"string"}}})").as_object()},
         .run = std::bind_front(&state::find_tools, state_)});
    agent.tools.push_back(
        {.spec = {"call_mcp_tool", "Call a tool that find_mcp_tools has shown.",
                  json::parse(R"({"type":"object","properties":{"name":{"type":"string"},"arguments":{"type":"object"}},
                                  "required":["name"]})")
                      .as_object()},
         .effect = effect::executes,
         .jobs = {.kind = state_},
         .redirect = std::bind_front(&state::redirect, state_)});
}

std::vector<std::string> mcp_client::describe() const {
    std::vector<std::string> lines;
    for (const mcp::server& one : state_->servers) lines.push_back(one.describe());
    return lines;
}

awaitable<void> mcp_client::stop_servers(std::shared_ptr<state> self) {
    co_await ignore_cancellation();
    task_group closing(self->processes.get_executor());
    for (mcp::server& one : self->servers) closing.spawn(one.close());
    co_await closing.join();
    if (self->owns_processes) co_await self->processes.async_close();
}

}  // namespace whilst

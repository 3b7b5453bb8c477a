#include "runtime/model/pictures.hpp"
#include "store/base/ids.hpp"
#include "tools/mcp/server.hpp"
#include "tools/mcp/tool_list.hpp"

#include <whilst/text.hpp>

#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/predicate.hpp>
#include <boost/algorithm/string/split.hpp>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include <list>
#include <set>

namespace whilst {
namespace {

constexpr const char* mcp_task_kind = "mcp_task";

/// What a call's work tells the tool that is waiting for it.
struct call_outcome {
    bool is_job = false;
    json::value task;
    std::vector<picture> pictures;
};

std::string note_for_late_picture(std::string_view /*base64*/) {
    return "[a picture was left out, since a job's result is only text]";
}

}  // namespace

struct mcp_client::state : job_kind, std::enable_shared_from_this<state> {
    state(const asio::any_io_executor& executor, mcp_options given, const agent_options& agent)
        : options(std::move(given)),
          place(agent.storage.resolved()),
          processes(executor, agent.storage, agent.processes, agent.secrets, agent.clock) {
        for (const mcp_server_options& one : options.servers) servers.emplace_back(processes, one, options);
    }

    awaitable<void> until_settled() {
        for (mcp::server& one : servers) co_await one.until_settled();
    }

    mcp::server* server_of(const job_record& job) {
        const json::value* name = job.spec.arguments.if_contains("server");
        const auto found = std::ranges::find_if(servers, [&](const mcp::server& one) {
            return name != nullptr && string_of(*name) == one.settings().name;
        });
        return found == servers.end() ? nullptr : &*found;
    }

    std::string name() const override { return mcp_task_kind; }

    awaitable<std::string> run(job_output& log, const subagent_runner& /*subagents*/) override {
        const job_record& job = log.job();
        mcp::server* host = server_of(job);
        if (host == nullptr) throw error(errc::tool_failed, "its MCP server is no longer configured");
        const json::value result = co_await host->follow(job.spec.arguments, log);
        co_return mcp::text_of_result(result, note_for_late_picture);
    }

    void on_end(const job_record& job) override {
        mcp::server* host = server_of(job);
        if (host != nullptr && (job.status() == job_status::cancelled || job.status() == job_status::timed_out))
            host->cancel(job.spec.arguments);
    }

    std::string keep_picture(call_outcome& outcome, std::string_view base64) const {
        constexpr std::size_t most_pictures = 10;
        if (outcome.is_job) return note_for_late_picture(base64);
        try {
            if (outcome.pictures.size() == most_pictures)
                throw error(errc::invalid_arguments, "a result shows at most 10");
            outcome.pictures.push_back(store_picture(place, from_base64(base64)));
            return "[a picture]";
        } catch (const error& failure) {
            return fmt::format("[a picture was left out: {}]", failure.what());
        }
    }

    static awaitable<void> give_up_task(mcp::server& host, json::value task) {
        host.cancel(std::move(task));
        co_return;
    }

    static awaitable<std::string> make_call(std::shared_ptr<state> self, mcp::server* host, json::value listed,
                                            json::object arguments, std::shared_ptr<call_outcome> outcome,
                                            job_output& log) {
        json::value result = co_await host->call(std::move(listed), std::move(arguments), log);
        if (field(result, "taskId").is_string()) {
            outcome->task = result;
            if (log.job().handle.empty()) co_return "the server has made a task of this call";
            co_await on_failure(assign(result, host->follow(outcome->task, log)), give_up_task(*host, outcome->task));
        }
        co_return mcp::text_of_result(result, std::bind_front(&state::keep_picture, self.get(), std::ref(*outcome)));
    }

    static awaitable<tool_result> run_tool(std::shared_ptr<state> self, mcp::server* host, json::value listed,
                                           tool_context& context, const json::object& arguments) {
        const auto outcome = std::make_shared<call_outcome>();
        const std::string description = fmt::format("{} {} {}", host->settings().name, string_of(field(listed, "name")),
                                                    text::head(json::serialize(arguments), 200));
        job_spec call = coroutine_job(description, std::bind_front(make_call, self, host, listed, arguments, outcome));
        call.timeout = host->settings().timeout;
        tool_result result = co_await context.run_command(std::move(call), self->options.promote_after);
        outcome->is_job = result.started.has_value();
        result.pictures = std::move(outcome->pictures);
        if (outcome->is_job || outcome->task.is_null()) co_return result;
        // Its record names the task, so that a later process can go on following it.
        job_spec task{.command = description, .timeout = host->settings().timeout, .kind = mcp_task_kind};
        task.arguments["server"] = host->settings().name;
        for (const char* key : {"taskId", "session"}) task.arguments[key] = field(outcome->task, key);
        co_return co_await context.submit(std::move(task));
    }

    std::vector<tool> tools() {
        std::vector<tool> all;
        std::set<std::string> names;
        for (mcp::server& host : servers) {
            for (const json::value& listed : host.tools()) {
                tool made{.spec = mcp::spec_of(host.settings().name, listed),
                          .effect = effect::executes,
                          .can_become_job = true};
                made.run = std::bind_front(run_tool, shared_from_this(), &host, listed);
                made.preview = [](tool_context&, const json::object& arguments) { return json::serialize(arguments); };
                if (names.contains(made.spec.name))
                    made.spec.name = fmt::format("{:.55}_{:.8}", made.spec.name,
                                                 store::derived_uuid(string_of(field(listed, "name"))));
                if (names.insert(made.spec.name).second) all.push_back(std::move(made));
            }
        }
        return all;
    }

    static awaitable<tool_result> find_tools(std::shared_ptr<state> self, tool_context& /*context*/,
                                             const json::object& arguments) {
        constexpr std::size_t most_described = 8;
        std::vector<std::string> words;
        const json::value* query = arguments.if_contains("query");
        boost::split(words, std::string(text::head(query != nullptr ? string_of(*query) : "", 200)),
                     boost::is_any_of(" ,"), boost::token_compress_on);
        std::multimap<std::size_t, tool_spec, std::greater<>> ranked;
        for (tool& one : self->tools()) {
            std::size_t score = 0;
            for (const std::string& word : words)
                score += boost::icontains(one.spec.name, word)          ? 3
                         : boost::icontains(one.spec.description, word) ? 1
                                                                        : 0;
            if (score > 0) ranked.emplace(score, std::move(one.spec));
        }
        tool_result found;
        for (const mcp::server& one : self->servers)
            found.content += fmt::format("Server {}: {}\n", one.settings().name, one.state());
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
        for (tool& one : tools()) {
            if (one.spec.name != name) continue;
            arguments =
                arguments["arguments"].is_object() ? json::object(arguments["arguments"].get_object()) : json::object();
            return std::make_shared<const tool>(std::move(one));
        }
        throw error(errc::unknown_tool,
                    fmt::format("there is no tool {}; find_mcp_tools lists them", text::head(name, 200)));
    }

    mcp_options options;
    storage place;
    whilst::processes processes;
    std::list<mcp::server> servers;
};

mcp_client::mcp_client(const asio::any_io_executor& executor, mcp_options options, const agent_options& agent)
    : state_(std::make_shared<state>(executor, std::move(options), agent)) {}

awaitable<void> mcp_client::start() {
    for (mcp::server& one : state_->servers) one.start();
    const auto time = real_clock();
    co_await first_of(state_->until_settled(), time->sleep(state_->options.patience));
}

void mcp_client::add_to(agent_options& agent) const {
    constexpr std::size_t most_listed = 40;
    constexpr std::size_t most_bytes = 100'000;
    std::vector<tool> known = state_->tools();
    std::size_t bytes = 0;
    for (const tool& one : known) bytes += one.spec.description.size() + json::serialize(one.spec.parameters).size();
    if (known.size() <= most_listed && bytes <= most_bytes) std::ranges::move(known, std::back_inserter(agent.tools));
    std::string names;
    for (const mcp::server& one : state_->servers) names += (names.empty() ? "" : ", ") + one.settings().name;
    agent.tools.push_back(
        {.spec = {"find_mcp_tools",
                  fmt::format("Search the tools of the MCP servers ({}), of which some may not be in your list.",
                              names),
                  json::parse(R"({"type":"object","properties":{"query":{"type":"string"}}})").as_object()},
         .run = std::bind_front(state::find_tools, state_)});
    tool caller{
        .spec =
            {"call_mcp_tool", "Call a tool that find_mcp_tools has shown.",
             json::parse(
                 R"({"type":"object","properties":{"name":{"type":"string"},"arguments":{"type":"object"}},"required":["name"]})")
                 .as_object()},
        .effect = effect::executes};
    caller.redirect = std::bind_front(&state::redirect, state_);
    caller.jobs.kind = state_;
    agent.tools.push_back(std::move(caller));
}

std::vector<std::string> mcp_client::describe() const {
    std::vector<std::string> lines;
    for (const mcp::server& one : state_->servers) lines.push_back(one.settings().name + ": " + one.state());
    return lines;
}

awaitable<void> mcp_client::close() {
    task_group closing(state_->processes.get_executor());
    for (mcp::server& one : state_->servers) closing.spawn(one.close());
    co_await closing.join();
    co_await state_->processes.async_close();
}

}  // namespace whilst

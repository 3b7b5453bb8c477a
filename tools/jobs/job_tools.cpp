#include "store/base/ids.hpp"
#include "tools/arguments.hpp"
#include "tools/jobs/job_report.hpp"
#include "tools/jobs/wait_tool.hpp"

#include <whilst/supervisor.hpp>
#include <whilst/text.hpp>
#include <whilst/tools/standard.hpp>

#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace whilst::tools {
namespace {

constexpr std::size_t output_page_limit = 16'000;
// Long enough for most programs to respond to what is typed, which saves the model a query.
constexpr duration answer_patience{250};

awaitable<tool_result> query_job(tool_context& context, const json::object& arguments) {
    const job_record job = context.find_job(string_argument(arguments, "job_id"));
    std::optional<std::uint64_t> offset;
    if (const auto* given = arguments.if_contains("offset")) offset = given->to_number<std::uint64_t>();

    tool_result reply;
    json::object described = co_await job_with_result(context, job, reply);
    if (!job.end || offset) {
        co_await add_output(context, job, offset, offset ? output_page_limit : latest_output_limit, described);
    }
    fit_result(described, text::result_limit, job.output_file());
    co_return json_reply(std::move(reply), described);
}

awaitable<tool_result> cancel_job(tool_context& context, const json::object& arguments) {
    const job_record found = context.find_job(string_argument(arguments, "job_id"));
    // A tool server's client can reach a conversation's job, whose model would take `model` to mean itself.
    const bool is_anothers = context.conversation_id().empty() && !found.spec.conversation_id.empty();
    const canceller who = is_anothers ? canceller::user : canceller::model;
    const job_record job = co_await context.jobs().async_cancel_as(who, found.id());
    tool_result reply;
    json::object described = co_await job_with_result(context, job, reply);
    fit_result(described, text::result_limit, job.output_file());
    co_return json_reply(std::move(reply), described);
}

// Newest first into the reply, running jobs before ended ones, for as many as fit.
awaitable<tool_result> list_jobs(tool_context& context, const json::object& /*arguments*/) {
    // More than could fit.
    const job_page latest = context.jobs().latest(text::result_limit / 64);
    std::map<std::uint64_t, json::object> listed;
    std::size_t room = text::result_limit - 100;
    const auto add = [&](const job_record& job) {
        json::object described = job_heading(job);
        const std::size_t size = json::serialize(described).size() + 1;
        if (size > room) return false;
        if (listed.emplace(store::parse_handle(job.handle).value_or(0), std::move(described)).second) room -= size;
        return true;
    };
    const auto running = context.jobs().running();
    bool has_room = std::all_of(running.rbegin(), running.rend(), add);
    for (auto id = latest.ids.begin(); has_room && id != latest.ids.end(); ++id) {
        co_await yield();
        // A record that was pruned or damaged is counted among those left out.
        try_to([&] { has_room = add(context.find_job(*id)); });
    }

    json::object content{{"jobs", json::array()}};
    for (auto& [number, job] : listed) content["jobs"].get_array().push_back(std::move(job));
    if (latest.total > listed.size()) content["left_out"] = latest.total - listed.size();
    co_return json_reply({}, content);
}

awaitable<tool_result> send_input(tool_context& context, const json::object& arguments) {
    const job_record job = context.find_job(string_argument(arguments, "job_id"));
    const output_slice before = co_await context.jobs().async_read(job.id(), std::nullopt, 0);
    co_await context.jobs().async_type(job.id(), std::string(string_argument(arguments, "text")));
    co_await context.pause(answer_patience, {});
    // If the job has ended, its result is left for its event to tell.
    const job_record now = context.find_job(job.id());
    json::object described = job_heading(now);
    co_await add_output(context, now, before.total, latest_output_limit, described);
    co_return json_reply({}, described);
}

std::string typed_text(tool_context& /*context*/, const json::object& arguments) {
    return std::string(string_argument(arguments, "text"));
}

awaitable<sandboxing> typing_sandboxing(tool_context& context, const json::object& arguments) {
    const bool is_confined = context.find_job(string_argument(arguments, "job_id")).spec.bash.is_confined;
    co_return is_confined ? sandboxing::confinable : sandboxing::unconfined;
}

std::string typing_preview(tool_context& context, const json::object& arguments) {
    const job_record job = context.find_job(string_argument(arguments, "job_id"));
    return "type into " + job.handle + " (" + text::keep_ends(job.spec.command, 200) + "):\n" +
           typed_text(context, arguments);
}

}  // namespace

std::vector<tool> job_tools(job_tool_options options) {
    const bool has_events = options.has_events;
    std::vector<tool> tools;
    tools.push_back(
        {.spec = {"query_background_job",
                  fmt::format("Look at a job's status and latest output, or its output from a byte offset.{}",
                              has_events ? " Not for waiting: its end comes by itself." : ""),
                  object_schema(R"({"job_id": {"type": "string", "description": "Such as bg_0001"},
                                                "offset": {"type": "integer", "minimum": 0}})",
                                {"job_id"})},
         .run = query_job,
         .jobs = {job_traits::role::looks}});
    tools.push_back({.spec = {"cancel_background_job", "Stop a job and all its processes.",
                              object_schema(R"({"job_id": {"type": "string"}})", {"job_id"})},
                     .run = cancel_job,
                     .jobs = {job_traits::role::controls}});
    tools.push_back({.spec = {"list_background_jobs",
                              has_events ? "List this conversation's jobs."
                                         : "List the workspace's jobs, apart from those of whilst's own agents.",
                              object_schema("{}", {})},
                     .run = list_jobs,
                     .jobs = {job_traits::role::looks}});
    tools.push_back(wait_tool(options));
    tools.push_back(
        {.spec = {"send_job_input", R"(Type into an interactive job. End with \n to press Enter.)",
                  object_schema(R"({"job_id": {"type": "string"}, "text": {"type": "string", "minLength": 1}})",
                                {"job_id", "text"})},
         .effect = effect::executes,
         .run = send_input,
         .subject = typed_text,
         .preview = typing_preview,
         .subject_kind = subject_kind::keystrokes,
         .jobs = {job_traits::role::controls},
         .sandboxing = typing_sandboxing});
    for (tool& one : tools) one.display = tool_display::jobs;
    return tools;
}

}  // namespace whilst::tools

#include "arguments.hpp"
#include "job_report.hpp"

#include <whilst/supervisor.hpp>
#include <whilst/text.hpp>
#include <whilst/tools/shell.hpp>

#include <boost/json/serialize.hpp>

namespace whilst::tools {
namespace {

constexpr std::size_t latest_output_limit = 4000;
constexpr std::size_t output_page_limit = 16'000;

tool_result json_reply(tool_result reply, const json::object& content) {
    reply.content = json::serialize(content);
    reply.is_json = true;
    return reply;
}

awaitable<tool_result> query_job(tool_context& context, const json::object& arguments) {
    const job_record job = context.find_job(string_argument(arguments, "job_id"));
    std::optional<std::uint64_t> offset;
    if (const auto* given = arguments.if_contains("offset")) offset = given->to_number<std::uint64_t>();

    tool_result reply;
    json::object described = co_await job_with_result(context, job, reply);
    if (!job.end || offset) {
        co_await add_output(context, job, offset, offset ? output_page_limit : latest_output_limit, described);
    }
    fit_result(described, text::result_limit);
    co_return json_reply(std::move(reply), described);
}

awaitable<tool_result> cancel_job(tool_context& context, const json::object& arguments) {
    const std::string id = context.find_job(string_argument(arguments, "job_id")).id();
    const job_record job = co_await context.jobs().async_cancel(id);
    tool_result reply;
    json::object described = co_await job_with_result(context, job, reply);
    fit_result(described, text::result_limit);
    co_return json_reply(std::move(reply), described);
}

}  // namespace

std::vector<tool> job_tools() {
    std::vector<tool> tools;
    tools.push_back({.spec = {"query_background_job",
                              "Look at a job's status and latest output, or its output from a byte offset. Not for "
                              "waiting: its end comes by itself.",
                              object_schema(R"({"job_id": {"type": "string", "description": "Such as bg_0001"},
                                                "offset": {"type": "integer", "minimum": 0}})",
                                            {"job_id"})},
                     .run = query_job});
    tools.push_back({.spec = {"cancel_background_job", "Stop a job and all its processes.",
                              object_schema(R"({"job_id": {"type": "string"}})", {"job_id"})},
                     .run = cancel_job});
    return tools;
}

}  // namespace whilst::tools

#pragma once

#include <whilst/tool.hpp>

#include <optional>

/// How the job tools describe jobs to a model.
namespace whilst::tools {

inline constexpr std::size_t latest_output_limit = 4000;

/// `reply` with `content`, which the caller has kept within the limit.
tool_result json_reply(tool_result reply, const json::object& content);

/// `{job_id, handle, status, ...}`, with no result.
json::object job_heading(const job_record& job);

/// The heading and the result. It notes in `reply` that the job's end is delivered, if it has ended.
awaitable<json::object> job_with_result(tool_context& context, const job_record& job, tool_result& reply);

/// Shortens the result's content until `job` is within `limit` bytes of JSON, or there is next to no content left.
/// The cut names `file`, unless that would crowd the content out: then only its end is kept, and this returns false.
bool fit_result(json::object& job, std::size_t limit, const std::string& file);

/// Adds `output` and `next_offset`: from `offset`, or else the latest, in about `limit` bytes of JSON.
awaitable<void> add_output(tool_context& context, const job_record& job, std::optional<std::uint64_t> offset,
                           std::size_t limit, json::object& described);

}  // namespace whilst::tools

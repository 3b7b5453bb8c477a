#pragma once

#include <whilst/job.hpp>
#include <whilst/model.hpp>

/// What a person most wants to know of a call, a result or a job's end, in a line.
namespace whilst::cli {

/// Empty if the model did not send an object.
json::object arguments_of(const tool_call& call);

std::string gist_of(const tool_call& call);
std::string gist_of_result(const std::string& text);
/// Such as `failed bg_0001: make (exit 2, 1.5 s)`. The job has ended.
std::string gist_of_end(const job_record& job, std::string_view title);
/// Its handle, and its name if it has one.
std::string title_of(const job_record& job);
/// Of an event about a job's output or its silence. Empty for any other.
std::string gist_of_news(const json::value& event);

}  // namespace whilst::cli

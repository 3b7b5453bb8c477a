#pragma once

#include "store/base/json_fields.hpp"

#include <whilst/session.hpp>

/// What a person most wants to know of a call, a result or a job, in a line.
namespace whilst::cli {

/// An object, or else a string with whatever the model wrote.
json::value arguments_of(const tool_call& call);
/// The calls of a message in a `transcript`.
std::vector<tool_call> calls_in(const json::value& stored);

std::string gist_of(const tool_call& call);
/// The first line, and how many follow.
std::string gist_of_text(std::string_view text);
std::string gist_of(const events::result& result);
/// A job's handle, and its name if it has one.
std::string title_of(const job_record& job);
/// Such as `queued bg_0001: make`.
std::string gist_of_start(const job_record& job, std::string_view title);
/// Such as `failed bg_0001: make (exit 2, 1.5 s)`. The job has ended.
std::string gist_of_end(const job_record& job, std::string_view title);
/// A line for each event that tells of a job's output or its silence.
std::vector<std::string> gists_of_news(const events::delivered& batch);

}  // namespace whilst::cli

#pragma once

#include <whilst/model.hpp>

#include <chrono>
#include <functional>
#include <string>
#include <vector>

namespace whilst::cli {

/// What a request holds, sorted. Like any model, a scripted one knows nothing else of the run.
struct sightings {
    explicit sightings(const model_request& request);

    /// The results of the calls of one tool, oldest first.
    std::vector<std::string> results_of(std::string_view tool) const;

    std::vector<std::string> said;                             ///< By the user.
    std::vector<json::value> ends;                             ///< The events of jobs that have ended.
    std::vector<std::pair<std::string, std::string>> results;  ///< A tool's name, and what it gave.
};

/// Chooses the next reply. It throws if what it is told is not what its scene set out to show.
using demo_script = std::function<message(const sightings&)>;

/// A model that follows `script`. `on_stop` is called with each reply that calls no tool.
std::shared_ptr<model> make_demo_model(demo_script script, std::function<void()> on_stop);

message saying(std::string text, std::vector<tool_call> calls = {});
tool_call shell_call(std::string_view command, bool in_background);
tool_call call_with(std::string tool, std::string_view argument, std::string_view value);

std::string string_at(const json::value& object, std::string_view key);
double seconds_of(const json::value& end);
/// The last line of output in a job's event, or in the reply to a query.
std::string last_line_of(const json::value& job);
/// Fails the demo unless the job has this status.
void expect_status(const json::value& job, std::string_view status);

}  // namespace whilst::cli

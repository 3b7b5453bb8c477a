#pragma once

#include "tools/arguments.hpp"

#include <whilst/job.hpp>

#include <boost/json/value_to.hpp>

/// The arguments that place a job in a graph, which every tool that starts one shares.
namespace whilst::tools {

inline json::object with_scheduling(json::object schema) {
    const auto more = json::parse(R"({
        "name": {"type": "string", "description": "Names the job, for after and job_id."},
        "after": {"type": "array", "items": {"type": "string"}, "maxItems": 256,
            "description": "Start once these earlier jobs have succeeded."},
        "wake": {"type": "string", "enum": ["end", "failure"]}})");
    schema.at("properties").as_object().insert(more.get_object().begin(), more.get_object().end());
    return schema;
}

inline bool is_scheduled(const json::object& arguments) {
    const auto* after = arguments.if_contains("after");
    return !string_argument(arguments, "name").empty() || (after != nullptr && !after->as_array().empty());
}

inline void add_scheduling(job_spec& spec, const json::object& arguments) {
    spec.name = string_argument(arguments, "name");
    if (const auto* after = arguments.if_contains("after")) spec.after = value_to<std::vector<std::string>>(*after);
    if (const auto wake = string_argument(arguments, "wake"); !wake.empty()) {
        spec.wake = wake == "failure" ? wake_on::failure : wake_on::end;
    }
}

}  // namespace whilst::tools

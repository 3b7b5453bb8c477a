#pragma once

#include "runtime/agent/event_queue.hpp"

#include <string>
#include <vector>

/// How events read to a model.
namespace whilst {

/// The object under `runtime_event`. `output` stands in for the job's own text, which has been through the hooks.
json::object event_fields(const runtime_event& event, std::string_view output, const std::vector<std::string>& stale);

std::string event_text(const json::object& fields, std::size_t index, std::size_t total, event_format format);

}  // namespace whilst

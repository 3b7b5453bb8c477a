#pragma once

#include "runtime/workspace/calls/tool_set.hpp"

#include <whilst/async.hpp>
#include <whilst/job.hpp>

#include <map>
#include <set>

namespace whilst {

class guest;

/// A tool's name, and what its server calls it.
using log_writer = std::pair<std::string, remote_name>;

/// Finds the tools whose raw output one call has read from the logs, so that their hooks can filter it.
class log_origins {
public:
    /// The tools that may have written `subject`. If that is the folder, `listing` has a log's path on each line.
    /// Throws if a log's record cannot be read, since a hook might then be missed.
    awaitable<std::set<log_writer>> writers_of(guest& reader, std::string_view subject, std::string_view listing);

private:
    /// By the log's id. A foreground command's has no record, and so no known writer.
    std::map<std::string, std::optional<log_writer>> recorded_;
};

/// Tells the workspace which of `tools` write logs. Call it before any of them runs.
void note_log_writers(guest& caller, const tool_set& tools);

}  // namespace whilst

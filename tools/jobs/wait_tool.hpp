#pragma once

#include <whilst/tools/standard.hpp>

namespace whilst::tools {

/// `wait_background_jobs`.
tool wait_tool(job_tool_options options);

}  // namespace whilst::tools

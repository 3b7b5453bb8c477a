#pragma once

#include "bench/report.hpp"

namespace whilst::bench {

inline constexpr int rounds = 5;

/// Against a model with a real one's pace and cache.
report whole_sessions();
report short_jobs();
report short_jobs_under_load();
report foreground_turn();
report output_flood();
/// The cost of a job with 100, 1,000 and 10,000 running at once.
report live_jobs();
report sleeping_jobs();
report queued_jobs();
report sandbox_costs();
report undo_costs();
report terminal_drawing();
report mcp_call();
report file_tools();
report timer_lateness();
/// 100,000 jobs through one supervisor, looking for leaks.
report soak();
/// The program's start-up with 10,000 finished jobs in the workspace, against none.
report finished_jobs();
report job_lookups();
report long_conversation();

}  // namespace whilst::bench

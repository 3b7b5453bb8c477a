#pragma once

#include "apps/cli/terminal/layout.hpp"

#include <whilst/supervisor.hpp>

namespace whilst::cli {

/// Such as `after bg_0001` or `for a slot`. Empty unless the job is queued or paused.
std::string what_job_awaits(const job_record& job, const job_placement& placed, const supervisor& jobs);

inline const table_row job_table_heading{"HANDLE", "STATE", "AGE", "EXIT", "COMMAND"};
table_row job_table_row(const job_record& job, const supervisor& jobs);
std::string job_details(const job_record& job, const supervisor& jobs);

}  // namespace whilst::cli

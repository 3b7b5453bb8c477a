#pragma once

#include "apps/cli/terminal/layout.hpp"

#include <whilst/workspace.hpp>

namespace whilst::cli {

table_row job_table_heading();
/// Such as `after bg_0001` or `for a slot`. Empty unless it is queued.
bool is_paused(const job_record& job, const supervisor& jobs);
std::string what_job_awaits(const job_record& job, const supervisor& jobs);

table_row job_table_row(const job_record& job, const supervisor& jobs);
std::string job_details(const job_record& job, const supervisor& jobs);
/// Such as `failed (exit 7)`.
std::string job_outcome(const job_record& job);
/// What `jobs wait` exits with. Only a job that completed gives 0.
int job_exit_status(const job_end& end);

std::string prune_summary(const prune_report& report);
json::object prune_json(const prune_report& report);

}  // namespace whilst::cli

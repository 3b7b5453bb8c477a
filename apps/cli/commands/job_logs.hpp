#pragma once

#include "apps/cli/host.hpp"

namespace whilst::cli {

/// `whilst jobs logs`: prints the output so far, or with `follow` up to the job's end. Gives an exit status.
awaitable<int> print_job_logs(host& program, supervisor& live, job_record job, bool follow);

}  // namespace whilst::cli

#pragma once

#include <string>

/// The keeper program's two parts in a cluster job. Both give an exit status.
namespace whilst::keeper {

/// On a node, as the batch script, with the order on stdin: runs the job if it wins the claim, and stores its end.
int run_on_node();

/// On the host: returns at once, and leaves a process that waits for the job's dependencies. That then runs
/// `submission` with bash, or skips the job.
int submit_when_due(const std::string& state_folder, const std::string& id, const std::string& submission);

}  // namespace whilst::keeper

#pragma once

#include <string>

/// The keeper program's parts in a cluster job. Each gives an exit status.
namespace whilst::slurm {

/// On a node, as the batch script, with the order on stdin: runs the job if it wins the claim, and stores its end.
int run_on_node();

/// On the host: returns at once, and leaves a process that waits for the job's dependencies. That then runs
/// `submission` with bash, or skips the job.
int submit_when_due(const std::string& state_folder, const std::string& id, const std::string& submission);

/// On the host: polls the shared disk and Slurm, so that the host's loop never waits for either. Stdin brings a socket
/// for each job, on which this answers as the job's keeper would. It exits once it has had no job for a second.
int follow_jobs(const std::string& state_folder);

}  // namespace whilst::slurm

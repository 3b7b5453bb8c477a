#pragma once

#include <whilst/supervisor.hpp>

namespace whilst {

/// For `supervisor_options::executors`: submits each job with `sbatch` and these `arguments`, such as
/// `--partition=gpu`. The nodes must see the workspace and the state folder. Any supervisor can follow, read and cancel
/// such a job without this. `options` gives the storage, the secrets, the clock and the limits of a log.
///
/// Throws `invalid_configuration` for an argument that would make one job several, or hide it from `squeue`.
std::shared_ptr<durable_executor> make_slurm_executor(const asio::any_io_executor& executor,
                                                      const supervisor_options& options,
                                                      std::vector<std::string> arguments = {});

/// Throws as `make_slurm_executor` does.
void check_slurm_arguments(std::span<const std::string> arguments);

}  // namespace whilst

#pragma once

#include <whilst/supervisor.hpp>

namespace whilst {

/// Runs a job's `job_spec::work`.
/// `options.storage` is resolved, and `options` must outlive it.
std::shared_ptr<job_executor> make_coroutine_executor(const supervisor_options& options);

}  // namespace whilst

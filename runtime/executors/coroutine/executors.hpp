#pragma once

#include <whilst/supervisor.hpp>

namespace whilst {

/// What becomes of work when its process goes.
enum class without_owner { is_interrupted, pauses };

/// Keeps the records, the queue and the deadlines of an executor whose work runs in this process. Work that pauses is
/// started again by the next owner. `options.storage` is resolved.
std::shared_ptr<durable_executor> make_recording_executor(const asio::any_io_executor& executor,
                                                          std::shared_ptr<job_executor> inner,
                                                          const supervisor_options& options,
                                                          without_owner fate = without_owner::is_interrupted);

/// Runs a job's `job_spec::work`.
/// `options.storage` is resolved, and `options` must outlive it.
std::shared_ptr<job_executor> make_coroutine_executor(const supervisor_options& options);

}  // namespace whilst

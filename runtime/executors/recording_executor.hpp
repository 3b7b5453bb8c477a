#pragma once

#include <whilst/supervisor.hpp>

namespace whilst {

/// Keeps the records and the deadlines of an executor whose work dies with this process. With a null `inner`, it only
/// answers probes. `options.storage` is resolved.
std::shared_ptr<durable_executor> make_recording_executor(const asio::any_io_executor& executor,
                                                          std::shared_ptr<job_executor> inner,
                                                          const supervisor_options& options);

/// The probe for work that runs on this machine, whose runner holds the job's claim.
probe_result probe_by_claim(const store::job_store& jobs, const std::string& id);

}  // namespace whilst

#pragma once

#include <whilst/supervisor.hpp>

/// Jobs that were stored in format 1, in the workspace. `options.storage` is resolved.
namespace whilst {

/// Imports every job, or the one with `only_id`. It yields as it goes, and may be cancelled. Throws `storage_error`,
/// or the flaw in that one job's record.
awaitable<void> import_format_1(const supervisor_options& options, std::string only_id);

/// Follows the jobs that still run under a keeper of that format, and imports each when it ends. It starts none.
/// `options` must outlive it.
std::shared_ptr<durable_executor> make_format_1_executor(const supervisor_options& options);

}  // namespace whilst

#pragma once

#include <whilst/async.hpp>
#include <whilst/job.hpp>
#include <whilst/storage.hpp>

namespace whilst {

/// The `TMPDIR` of a workspace's confined commands, made if it is missing. Throws `sandbox_unavailable`.
std::filesystem::path make_temporary_folder(const storage& place);

/// Removes what has been unused there for `max_age`.
awaitable<void> expire_temporary_files(const storage& place, duration max_age);

}  // namespace whilst

#pragma once

#include <whilst/async.hpp>
#include <whilst/job.hpp>
#include <whilst/storage.hpp>

namespace whilst {

/// The `TMPDIR` of a workspace's confined commands, made if it is missing. Throws `sandbox_unavailable`.
std::filesystem::path make_temporary_folder(const storage& place);

/// Removes what has been unused there for `max_age`. Whilst a keeper has a confined shell, which may be using the
/// folder, that is no less than the usual age.
awaitable<std::size_t> expire_temporary_files(const storage& place, duration max_age);

}  // namespace whilst

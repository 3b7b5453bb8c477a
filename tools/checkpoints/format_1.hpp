#pragma once

#include <whilst/policy.hpp>
#include <whilst/supervisor.hpp>

/// Release 0.2.0's checkpoints: a private git repository in `checkpoints/`, and `notes.json`, which has one turn for
/// the whole workspace.
namespace whilst::tools::checkpointing {

/// Makes that turn a step of the conversation that took it, and then removes the notes. It does nothing if there are
/// none. `sandbox` may be null. Throws `whilst::error`, and then leaves them as they are.
awaitable<void> import_format_1(const supervisor& jobs, confinement* sandbox);

/// Removes the repository once its notes are old or have been imported, and gives the number of files.
awaitable<std::size_t> expire_format_1(const storage& place, duration max_age);

}  // namespace whilst::tools::checkpointing

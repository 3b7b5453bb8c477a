#pragma once

#include <whilst/workspace.hpp>

namespace whilst {

/// Removes the logs that are over the budget, and drafts that a crash left behind. A log is exempt, and does not count,
/// whilst its command runs, until its conversation has been told of the end, and if its record or its conversation
/// is there but cannot be read. It yields about every millisecond, and may be cancelled at any point.
/// A log with no record, such as text that was too long for the model, does not go for its age before
/// `saved_text_grace`.
awaitable<prune_report> prune_jobs(storage place, prune_options options, problem_handler on_problem = {},
                                   duration saved_text_grace = {});

}  // namespace whilst

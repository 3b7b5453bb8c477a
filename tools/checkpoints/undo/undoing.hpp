#pragma once

#include <whilst/tools/checkpoints.hpp>

/// An undo from start to end: what `checkpoints::plan_undo` and `checkpoints::undo` do.
namespace whilst::tools::checkpointing {

/// `asked.conversation` is a whole id, or is empty for the one with the newest step.
awaitable<undo_plan> propose_undo(const supervisor& jobs, undo_request asked);
awaitable<undo_plan> carry_out_undo(const supervisor& jobs, undo_plan agreed);

}  // namespace whilst::tools::checkpointing

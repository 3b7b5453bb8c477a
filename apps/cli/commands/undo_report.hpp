#pragma once

#include "apps/cli/terminal/console.hpp"

#include <whilst/tools/checkpoints.hpp>

/// Shows steps and undos to a person, as summaries that stay short however many files there are.
namespace whilst::cli {

/// Such as `"Fix the tests", 5m ago`.
std::string describe_step(const tools::undo_step& step);

/// The steps, what will be done to each path, and what cannot be taken back.
void show_undo_plan(console& screen, const tools::undo_plan& plan);
/// What an undo left that its plan did not foresee.
void show_undo_surprises(console& screen, const tools::undo_plan& planned, const tools::undo_plan& done);

/// Each step has the number that would take it back.
std::string layout_steps(std::span<const tools::undo_step> steps);

}  // namespace whilst::cli

#pragma once

#include "runtime/workspace/change_recorder.hpp"

#include <whilst/policy.hpp>
#include <whilst/supervisor.hpp>

namespace whilst::tools::checkpointing {

/// Writes one conversation's step log. `jobs` must outlive it, and `sandbox` may be null.
std::unique_ptr<change_recorder> make_recorder(const supervisor& jobs, std::shared_ptr<confinement> sandbox,
                                               problem_handler on_notice);

}  // namespace whilst::tools::checkpointing

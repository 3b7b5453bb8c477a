#pragma once

#include "apps/cli/terminal/console.hpp"

#include <whilst/agent.hpp>

namespace whilst::cli {

/// The mode, the model, how full the window was at the last request, and the tokens used.
styled_text status_line(const agent_options& agent, std::string_view model, const token_usage& last,
                        const token_usage& total);

}  // namespace whilst::cli

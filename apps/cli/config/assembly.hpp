#pragma once

#include "config/configuration.hpp"

#include <whilst/agent.hpp>
#include <whilst/http_model.hpp>

/// The one place where configuration becomes an agent's options. Both functions throw `usage_error`.
namespace whilst::cli {

/// Which model to ask, where, and with which key. Everything that is missing is named in one message.
http_model_options choose_model(const configuration& settings);

/// All but the model, the observer and the approver, which depend on the command.
agent_options assemble_agent(const configuration& settings, const std::filesystem::path& workspace);

}  // namespace whilst::cli

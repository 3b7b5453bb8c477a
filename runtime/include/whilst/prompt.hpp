#pragma once

#include <whilst/agent.hpp>

namespace whilst {

/// A `prompt_section` that needs more than the workspace. An agent gives `write` the options that it runs with, whose
/// storage is resolved and whose policy and observer are set, however late the host chose them.
struct informed_section {
    std::function<std::string(const agent_options&)> write;

    /// Outside an agent, the options are the defaults.
    std::string operator()(const std::filesystem::path& workspace) const {
        return write({.storage = storage{workspace}.resolved(), .observer = std::make_shared<observer>()});
    }
};

}  // namespace whilst

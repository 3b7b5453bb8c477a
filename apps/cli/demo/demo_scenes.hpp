#pragma once

#include "apps/cli/demo/demo_script.hpp"

#include <whilst/agent.hpp>

#include <map>
#include <string>
#include <vector>

namespace whilst::cli {

/// One part of the demo, played in a temporary workspace of its own.
struct scene {
    std::string title;
    std::string prompt;
    demo_script script;
    /// What the user says, if anything, a moment after the model first stops.
    std::string remark;
    urgency remark_urgency = urgency::immediate;
    /// The prompt goes to another process, which is killed. The conversation is then resumed.
    bool crashes = false;
};

/// In the order of play.
std::vector<scene> demo_scenes();
scene crash_scene();

/// What every scene's workspace holds, by name.
std::map<std::string, std::string> demo_files();

}  // namespace whilst::cli

#pragma once

#include <whilst/agent.hpp>

namespace whilst::cli {

/// One part of the demo, played in a temporary workspace of its own.
struct scene {
    std::string title;
    std::string prompt;
    /// Chooses the next reply. It throws if what it is told is not what the scene set out to show.
    std::function<message(const model_request&)> script;
    /// What the user says, if anything, a moment after the model first stops.
    std::string remark;
    urgency remark_urgency = urgency::immediate;
    /// The prompt goes to another process, which is killed. The conversation is then resumed.
    bool crashes = false;
};

/// In the order of play. The one that crashes is last.
std::vector<scene> demo_scenes();

/// What every scene's workspace holds, by name.
std::map<std::string, std::string> demo_files();

}  // namespace whilst::cli

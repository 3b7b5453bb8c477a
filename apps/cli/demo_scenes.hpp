#pragma once

#include <whilst/model.hpp>

#include <map>
#include <memory>
#include <string>
#include <vector>

namespace whilst::cli {

/// One part of the demo, played in a temporary workspace of its own.
struct scene {
    std::string prompt;
    std::map<std::string, std::string> files;
    /// Scripted. It fails the run if what it is told is not what the scene set out to show.
    std::shared_ptr<whilst::model> model;
};

/// In the order of play. Each is made as it starts, so that it can time itself.
std::vector<scene (*)()> demo_scenes();

}  // namespace whilst::cli

#pragma once

#include <whilst/session.hpp>

#include <map>

namespace whilst::cli {

/// Labels the foreground subagents of one reply, which work side by side, by the first words of their tasks.
class foreground_tasks {
public:
    void follow(const session_event& event);
    /// Empty if there is no such subagent.
    std::string label_of(const std::string& subagent) const;

private:
    std::map<std::string, std::string> labels_;
};

}  // namespace whilst::cli

#pragma once

#include "apps/cli/frontends/foreground_tasks.hpp"
#include "apps/cli/frontends/session_view.hpp"
#include "apps/cli/terminal/console.hpp"

namespace whilst::cli {

/// Shows the model's text as it arrives, and a line for each thing that the agent does. Of a subagent it shows the
/// calls and the notices.
class timeline : public session_view {
public:
    explicit timeline(console& screen, std::span<const std::string> secrets = {})
        : screen_(screen), secrets_(secrets) {}

    void show(const session_event& event) override;

private:
    console& screen_;
    std::span<const std::string> secrets_;
    foreground_tasks tasks_;
    std::map<std::string, std::string> handles_;  ///< By job id, which is also a background subagent's id.
};

}  // namespace whilst::cli

#pragma once

#include "apps/cli/frontends/session_view.hpp"
#include "apps/cli/terminal/console.hpp"

#include <map>
#include <set>
#include <string>

namespace whilst::cli {

/// Shows the model's text as it arrives, and a line for each thing that the agent does. Of a subagent it shows the
/// calls and the notices.
class timeline : public session_view {
public:
    explicit timeline(console& screen) : screen_(screen) {}

    void show(const session_event& event) override;

private:
    void on(const auto& /*event*/) {}
    void on(const events::request& event);
    void on(const events::text& event);
    void on(const events::reply& event);
    void on(const events::call& event);
    void on(const events::result& event);
    void on(const events::job_started& event);
    void on(const events::job_dequeued& event);
    void on(const events::job_ended& event);
    void on(const events::delivered& event);
    void on(const events::waiting& event);
    void on(const events::notice& event);

    console& screen_;
    std::map<std::string, std::string> subagents_;  ///< Handles, by job id.
    std::string actor_;
    bool streamed_ = false;
    /// The calls of this reply that became jobs. Their placeholders tell a person nothing new.
    std::set<std::string> job_calls_;
};

}  // namespace whilst::cli

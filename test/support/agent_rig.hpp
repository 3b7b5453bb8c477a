#pragma once

#include "store/records/job_store.hpp"
#include "test/support/loop.hpp"
#include "test/support/manual_clock.hpp"
#include "test/support/manual_executor.hpp"
#include "test/support/processes.hpp"
#include "test/support/scratch.hpp"

#include <whilst/agent.hpp>
#include <whilst/model.hpp>

#include <optional>
#include <string>
#include <vector>

namespace whilst::test {

tool_call call(std::string id, std::string name, const json::object& arguments = {});
tool_call shell_call(std::string id, std::string_view command, json::object more = {});
tool_call job_call(std::string id, std::string_view command, json::object more = {});

struct notice_log : observer {
    void on_notice(std::string_view line) override { lines.append(line).append("\n"); }
    std::string lines;
};

/// An agent with the standard tools, a scripted model, approval for everything, and jobs that end by hand.
/// Change `options` before the first run. `use_processes` makes the jobs real. The rig then ends every descendant of
/// the test's process when it goes, another rig's too.
struct agent_rig : loop {
    agent_rig();
    ~agent_rig();

    void use_processes();
    /// Made on first use.
    agent& worker();
    pending<run_result> begin(std::string prompt = "Do the task.");
    run_result play(std::string prompt = "Do the task.") { return finish(begin(std::move(prompt))); }
    /// Closes the agent. The next one goes on with its conversation, with a new script.
    void restart(close_mode mode);
    void until_requests(std::size_t count);

    /// These read the last request.
    std::string result(std::string_view call_id) const;
    json::object result_json(std::string_view call_id) const;
    std::vector<json::object> events(std::string_view kind = "background_job") const;
    std::vector<std::string> user_texts() const;
    bool failed_with(std::string_view call_id, std::string_view code) const;

    store::job_store records() const { return options.storage.resolved().jobs(); }
    std::size_t record_count() const;
    /// What is in the log that a shortened text names.
    std::string log_named_in(const std::string& shortened) const;

    scratch workspace;
    scratch state;
    std::shared_ptr<scripted_model> model = std::make_shared<scripted_model>();
    std::shared_ptr<manual_executor> jobs = std::make_shared<manual_executor>(executor());
    std::shared_ptr<manual_clock> time = std::make_shared<manual_clock>(executor());
    agent_options options;
    /// Optional: puts something between the agent and the script.
    std::function<std::shared_ptr<whilst::model>(std::shared_ptr<whilst::model>)> wrap_model;

private:
    std::optional<process_guard> guard_;
    std::optional<agent> agent_;
};

}  // namespace whilst::test

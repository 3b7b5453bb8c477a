#pragma once

#include "apps/cli/assembly/host.hpp"
#include "apps/cli/settings/command_line.hpp"

#include <whilst/tools/checkpoints.hpp>

/// The program's commands, each of which gives an exit status.
namespace whilst::cli {

/// A mistake in the configuration is found before any state is written.
awaitable<int> run_task(host& program, const invocation& asked);
int run_interactively(const invocation& asked);
awaitable<int> run_acp_agent(host& program, const invocation& asked);
awaitable<int> run_demo(host& program, const invocation& asked);

/// These need no model.
awaitable<int> run_mcp_server(host& program, const invocation& asked);
awaitable<int> run_conversations_command(host& program, const invocation& asked);
awaitable<int> run_jobs_command(host& program, const invocation& asked);
awaitable<int> run_undo_command(host& program, const invocation& asked);
awaitable<int> run_doctor_command(host& program, const invocation& asked);
int run_trust_command(const invocation& asked);

/// Asks for a provider, a key and a model, tries them, and saves them.
int run_setup_command(const invocation& asked);
/// Offers to do that if no model is configured at all. It needs a terminal.
void offer_setup(const invocation& asked);

/// For a `whilst jobs run` that is refused before it has a workspace: has `asked.job_name` mean no job.
awaitable<int> clear_job_name(host& program, const invocation& asked);
/// Prints a job's output so far, or with `follow` up to its end.
awaitable<int> print_job_logs(host& program, supervisor& jobs, job_record job, bool follow);

struct undo_question {
    std::string text;
    bool has_both = false;  ///< Some of the changes are in doubt and some are not, so there is a third answer.
};
enum class undo_answer { no, only_sure, all };

/// How one front end speaks of an undo.
struct undo_dialogue {
    console& screen;
    std::function<awaitable<undo_answer>(undo_question)> ask;
    std::string command;  ///< What the user would type before a number of steps.
};

/// Shows what taking back the steps would do, asks, and does it. It fails if nothing was undone.
awaitable<int> undo_steps(const tools::checkpoints& saved, const supervisor& jobs, tools::undo_request wanted,
                          const undo_dialogue& dialogue);

}  // namespace whilst::cli

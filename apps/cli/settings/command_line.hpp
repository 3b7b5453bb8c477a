#pragma once

#include "apps/cli/settings/dotenv.hpp"

#include <whilst/rules.hpp>

#include <filesystem>
#include <string>

namespace whilst::cli {

/// The hidden option of `whilst demo` that makes it the agent to be killed. Its value is the scene's folder.
inline constexpr const char* doomed_agent_option = "--doomed-agent";

enum class command {
    print,
    interactive,
    run,
    demo,
    list_jobs,
    show_job,
    job_logs,
    wait_for_job,
    cancel_job,
    prune_jobs,
    run_job,
    conversations,
    trust,
    setup,
    doctor,
    undo,
    mcp,
    acp,
};

/// What the user typed.
struct invocation {
    cli::command command = command::print;
    std::string text;  ///< The prompt, or the help or version to `print`.
    std::string id;    ///< The job or the conversation to look at, or the folder of the demo's doomed agent.
    std::filesystem::path workspace = ".";
    std::vector<std::filesystem::path> added_folders;
    bool yes = false;
    bool detach = false;
    bool json = false;
    bool json_input = false;
    bool json_output = false;
    bool follow = false;
    bool all = false;
    /// Of `undo`.
    std::optional<std::size_t> steps;
    bool lists_steps = false;
    /// Of `jobs run`.
    std::vector<std::string> words;
    std::string job_name;
    std::string on;
    std::vector<std::string> after;

    std::string conversation;  ///< The one to go on with, as `agent_options` takes it. Empty starts a new one.
    /// The options that are settings, unchecked, under names such as `--model`.
    named_values flags;
    std::vector<rule> rules;  ///< From `--allow`, `--ask` and `--deny`, unchecked.
};

/// Throws `usage_error`.
invocation parse_command_line(int argc, const char* const* argv);

/// A number of steps to undo. Throws a `usage_error` that names its `source`.
std::size_t parse_step_count(std::string_view typed, std::string source);

/// The rules that were given as options, which hold for one run only, ready to paste after a command.
std::string rule_options(const invocation& asked);

}  // namespace whilst::cli

#pragma once

#include "apps/cli/settings/executor_settings.hpp"
#include "apps/cli/settings/settings_file.hpp"

#include <whilst/agent.hpp>
#include <whilst/command_hook.hpp>
#include <whilst/mcp.hpp>
#include <whilst/rules.hpp>

#include <array>
#include <set>

/// What `permissions`, `hooks` and `add_dir` in a settings file mean.
namespace whilst::cli {

inline constexpr std::array hook_events{hook_event::user_prompt_submit, hook_event::pre_tool_use,
                                        hook_event::post_tool_use, hook_event::stop};

struct hook_setting {
    hook_event event = hook_event::pre_tool_use;
    std::vector<std::string> tools;
    std::string command;
    duration timeout = std::chrono::seconds(60);
    bool is_claude_codes = false;
    bool is_detached = false;   ///< Nothing waits for it, and its answer does not count.
    std::vector<rule> only_if;  ///< If there are any, it runs only for a call that one may cover.
};

struct file_policy {
    std::vector<rule> rules;
    std::vector<hook_setting> hooks;
    std::vector<std::filesystem::path> added_folders;
    std::optional<whilst::mode> mode;
    std::vector<std::filesystem::path> sandbox_write;
    std::vector<std::filesystem::path> sandbox_hide;
    std::vector<mcp_server_options> servers;
    std::map<std::string, executor_setting> executors;
    std::vector<std::string> unhonoured;  ///< Guards that cannot hold here, each with the reason.
    /// A mistake in the hooks, which must not stop a run unless they are trusted.
    std::exception_ptr flaw_in_hooks;

    /// Whether it has anything that a workspace's file must be trusted for.
    bool grants() const;

    /// The workspace's files that its hooks and servers run.
    std::set<std::string> scripts(const std::filesystem::path& workspace) const;
};

/// `agent` has its tools, and its storage is resolved. Throws a `usage_error` that gives the place.
file_policy policy_of(const settings_file& file, const agent_options& agent);

/// A relative path is from the workspace, and `~` is the home folder.
std::filesystem::path folder_named(std::string_view name, const std::filesystem::path& workspace);

/// What a settings file of Claude Code's means here. A mistake in it that leaves the rest clear is only named.
file_policy claude_policy_of(const settings_file& file, const agent_options& agent);

}  // namespace whilst::cli

#pragma once

#include "config/settings_file.hpp"

#include <whilst/command_hook.hpp>
#include <whilst/rules.hpp>

#include <set>

/// What `permissions` and `hooks` in a settings file mean. Both functions throw a `usage_error` that gives the place.
namespace whilst::cli {

struct hook_setting {
    hook_event event = hook_event::pre_tool_use;
    std::vector<std::string> tools;
    std::string command;
    duration timeout = std::chrono::seconds(60);
};

std::vector<rule> rules_in(const settings_file& file);
std::vector<hook_setting> hooks_in(const settings_file& file, std::span<const tool> tools);

/// The workspace's files that these hooks run.
std::set<std::string> scripts_of(std::span<const hook_setting> hooks, const std::filesystem::path& workspace);

/// The file's `add_dir`. A relative path is from the workspace.
std::vector<std::filesystem::path> added_folders_of(const settings_file& file, const std::filesystem::path& workspace);

}  // namespace whilst::cli

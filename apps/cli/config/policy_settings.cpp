#include "config/policy_settings.hpp"

#include "config/configuration.hpp"
#include "config/hook_scripts.hpp"
#include "terminal/input.hpp"

#include <whilst/error.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace whilst::cli {
namespace {

/// A value in a settings file, which knows its place. One that is missing or null is empty.
class settings_node {
public:
    settings_node(const settings_file& file, std::string path, const json::value* value)
        : file_(&file), path_(std::move(path)), value_(value != nullptr && !value->is_null() ? value : nullptr) {}

    void require_keys_among(std::initializer_list<std::string_view> keys) const {
        if (value_ == nullptr) return;
        if (!value_->is_object()) reject("must be an object");
        for (const auto& member : value_->get_object()) {
            const std::string_view key = member.key();
            if (std::ranges::count(keys, key) > 0) continue;
            (*this)[key].reject(fmt::format("unknown key; the keys are {}", fmt::join(keys, ", ")));
        }
    }

    settings_node operator[](std::string_view key) const {
        return {*file_, fmt::format("{}.{}", path_, key),
                value_ != nullptr ? value_->as_object().if_contains(key) : nullptr};
    }

    std::vector<settings_node> items() const {
        std::vector<settings_node> found;
        if (value_ == nullptr) return found;
        if (!value_->is_array()) reject("must be a list, in [ ]");
        for (const auto& item : value_->get_array()) {
            found.emplace_back(*file_, fmt::format("{}[{}]", path_, found.size()), &item);
        }
        return found;
    }

    std::string text() const {
        if (value_ == nullptr) return {};
        if (!value_->is_string()) reject("must be a string");
        return std::string(value_->get_string());
    }

    duration seconds() const {
        return setting{.value = value_->is_number() ? fmt::format("{}", value_->to_number<double>()) : text(),
                       .source = place()}
            .seconds();
    }

    bool is_given() const { return value_ != nullptr; }
    std::string place() const { return fmt::format("{}: {}", file_->locate(path_), path_); }
    [[noreturn]] void reject(std::string_view cause) const { file_->reject(path_, cause); }

private:
    const settings_file* file_;
    std::string path_;
    const json::value* value_;
};

std::vector<std::string> tools_of_matcher(const settings_node& matcher, std::span<const tool> tools) {
    const std::string given = matcher.text();
    try {
        return tools_matching(given, tools);
    } catch (const error& failure) {
        matcher.reject(failure.what());
    }
}

hook_setting hook_at(const settings_node& entry, hook_event event, const std::vector<std::string>& tools) {
    entry.require_keys_among({"type", "command", "timeout", "statusMessage"});
    if (entry["type"].is_given() && entry["type"].text() != "command") entry["type"].reject("must be \"command\"");
    hook_setting made{.event = event, .command = entry["command"].text()};
    if (trimmed(made.command).empty()) entry["command"].reject("a hook needs a command");
    if (made.command.find('\0') != std::string::npos) entry["command"].reject("must not hold a NUL character");
    if (entry["timeout"].is_given()) made.timeout = entry["timeout"].seconds();
    if (event == hook_event::pre_tool_use || event == hook_event::post_tool_use) made.tools = tools;
    return made;
}

}  // namespace

std::vector<rule> rules_in(const settings_file& file) {
    const settings_node permissions(file, "permissions", file.root.if_contains("permissions"));
    permissions.require_keys_among({"allow", "ask", "deny"});
    std::vector<rule> rules;
    const auto add = [&](std::string_view key, permission kind) {
        const auto list = permissions[key];
        const std::string place = list.place();
        std::size_t index = 0;
        for (const auto& item : list.items())
            rules.push_back({kind, item.text(), fmt::format("{}[{}]", place, index++)});
    };
    add("allow", permission::allow);
    add("ask", permission::ask);
    add("deny", permission::deny);
    return rules;
}

std::vector<hook_setting> hooks_in(const settings_file& file, std::span<const tool> tools) {
    const settings_node events(file, "hooks", file.root.if_contains("hooks"));
    events.require_keys_among({"UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"});
    std::vector<hook_setting> hooks;
    for (const auto event :
         {hook_event::user_prompt_submit, hook_event::pre_tool_use, hook_event::post_tool_use, hook_event::stop}) {
        for (const auto& group : events[to_string(event)].items()) {
            group.require_keys_among({"matcher", "hooks"});
            if (!group["hooks"].is_given()) group.reject("needs a list of \"hooks\"");
            const auto names = tools_of_matcher(group["matcher"], tools);
            for (const auto& entry : group["hooks"].items()) hooks.push_back(hook_at(entry, event, names));
        }
    }
    return hooks;
}

std::set<std::string> scripts_of(std::span<const hook_setting> hooks, const std::filesystem::path& workspace) {
    std::set<std::string> scripts;
    for (const hook_setting& one : hooks) scripts.merge(scripts_run_by(one.command, workspace));
    return scripts;
}

std::vector<std::filesystem::path> added_folders_of(const settings_file& file, const std::filesystem::path& workspace) {
    const auto* value = file.root.if_contains("add_dir");
    const settings_node given(file, "add_dir", value);
    std::vector<std::filesystem::path> folders;
    for (const auto& item : value != nullptr && value->is_string() ? std::vector{given} : given.items()) {
        std::string name(trimmed(item.text()));
        if (const char* home = std::getenv("HOME"); home != nullptr && (name + '/').starts_with("~/"))
            name.replace(0, 1, home);
        if (!name.empty()) folders.push_back((workspace / name).lexically_normal());
    }
    return folders;
}

}  // namespace whilst::cli

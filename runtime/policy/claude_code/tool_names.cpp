#include "runtime/policy/claude_code/tool_names.hpp"

#include "runtime/policy/rules/tool_matching.hpp"

#include <whilst/claude_code.hpp>

#include <algorithm>
#include <array>

namespace whilst::claude_code {
namespace {

struct name_pair {
    std::string_view ours;
    std::string_view theirs;
};

// Where a tool of ours has several names, a hook reads the first.
constexpr std::array tool_pairs{name_pair{"shell", "Bash"},          name_pair{"send_job_input", "Bash"},
                                name_pair{"read_file", "Read"},      name_pair{"write_file", "Write"},
                                name_pair{"edit_file", "Edit"},      name_pair{"edit_file", "MultiEdit"},
                                name_pair{"glob", "Glob"},           name_pair{"glob", "LS"},
                                name_pair{"grep", "Grep"},           name_pair{"task", "Agent"},
                                name_pair{"task", "Task"},           name_pair{"load_skill", "Skill"},
                                name_pair{"todo_write", "TodoWrite"}};

struct argument_pair {
    std::string_view tool_name;
    std::string_view ours;
    std::string_view theirs;
};

constexpr std::array argument_pairs{
    argument_pair{"read_file", "path", "file_path"},      argument_pair{"write_file", "path", "file_path"},
    argument_pair{"edit_file", "path", "file_path"},      argument_pair{"edit_file", "old_text", "old_string"},
    argument_pair{"edit_file", "new_text", "new_string"}, argument_pair{"shell", "timeout_s", "timeout"},
    argument_pair{"send_job_input", "text", "command"},   argument_pair{"task", "description", "prompt"},
    argument_pair{"load_skill", "name", "skill"}};

std::string_view renamed(std::string_view tool_name, std::string_view name, std::string_view argument_pair::*from,
                         std::string_view argument_pair::*to) {
    for (const argument_pair& pair : argument_pairs) {
        if (pair.tool_name == tool_name && pair.*from == name) return pair.*to;
    }
    return name;
}

}  // namespace

std::vector<std::string> tools_for(std::string_view name) {
    std::vector<std::string> names;
    for (const name_pair& pair : tool_pairs) {
        if (pair.theirs == name) names.emplace_back(pair.ours);
    }
    return names;
}

std::string_view their_name(std::string_view tool_name) {
    const auto* found = std::ranges::find(tool_pairs, tool_name, &name_pair::ours);
    return found != tool_pairs.end() ? found->theirs : tool_name;
}

json::object their_input(std::string_view tool_name, const json::object& ours, const std::filesystem::path& workspace) {
    json::object theirs;
    for (const auto& [key, value] : ours) {
        const auto name = renamed(tool_name, key, &argument_pair::ours, &argument_pair::theirs);
        json::value& given = theirs[name] = value;
        if (name == "file_path" && value.is_string()) {
            given = (workspace / std::string_view(value.get_string())).lexically_normal().native();
        }
        if (name != key && name == "timeout")
            given = static_cast<std::int64_t>(std::min(value.to_number<double>(), 1e9) * 1000);
    }
    return theirs;
}

json::object our_input(std::string_view tool_name, const json::object& theirs, const json::object& ours,
                       const std::filesystem::path& workspace) {
    const json::object sent = their_input(tool_name, ours, workspace);
    json::object changed = ours;
    for (const auto& [key, value] : theirs) {
        if (const auto* before = sent.if_contains(key); before != nullptr && *before == value) continue;
        const auto name = renamed(tool_name, key, &argument_pair::theirs, &argument_pair::ours);
        changed[name] =
            name == "timeout_s" && value.is_number() ? json::value(value.to_number<double>() / 1000) : value;
    }
    return changed;
}

std::vector<std::string> tools_matching(std::string_view matcher, std::span<const tool> tools) {
    const tool_matcher wanted(matcher);
    std::vector<std::string> names;
    for (const tool& one : tools) {
        const std::string& name = one.spec.name;
        const auto is_match = [&](const name_pair& pair) { return pair.ours == name && wanted.matches(pair.theirs); };
        if (std::ranges::any_of(tool_pairs, is_match) || (their_name(name) == name && wanted.matches(name)))
            names.push_back(name);
    }
    std::ranges::move(wanted.late_entries(), std::back_inserter(names));
    return names;
}

}  // namespace whilst::claude_code

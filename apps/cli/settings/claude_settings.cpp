#include "apps/cli/settings/policy_settings.hpp"
#include "apps/cli/settings/settings_node.hpp"

#include <whilst/claude_code.hpp>

#include <boost/algorithm/string/replace.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>
#include <re2/re2.h>

namespace whilst::cli {
namespace {

std::string quoted_for_hook(std::string_view word) {
    return boost::replace_all_copy(shell_word(word), "${CLAUDE_PROJECT_DIR}", R"('"$CLAUDE_PROJECT_DIR"')");
}

class claude_reader {
public:
    claude_reader(const settings_file& file, const agent_options& agent) : file_(file), agent_(agent) {
        std::error_code unresolved;
        project_ = file.from_workspace ? agent.storage.workspace
                                       : weakly_canonical(absolute(file.path), unresolved).parent_path();
        // Named with --settings, a project's file still means its project.
        if (project_.parent_path() == agent.storage.workspace) project_ = agent.storage.workspace;
    }

    file_policy read() && {
        const settings_node permissions = top("permissions");
        read_rules(permissions["deny"], permission::deny);
        read_rules(permissions["ask"], permission::ask);
        read_rules(permissions["allow"], permission::allow);
        read_rules(top("ignorePatterns"), permission::deny, "Read({})");
        for (const auto& item : permissions["additionalDirectories"].items()) {
            std::error_code missing;
            const auto folder = folder_named(item.text(), agent_.storage.workspace);
            if (is_directory(folder, missing)) made_.added_folders.push_back(folder);
        }
        if (permissions["disableBypassPermissionsMode"].is_given()) {
            pass_over("disableBypassPermissionsMode", "--yes still works");
        }
        if (permissions["defaultMode"].is("plan")) made_.mode = mode::plan;
        if (top("sandbox")["enabled"].is(true)) pass_over("sandbox", "whilst has its own, with --mode auto");
        name_misplaced_guards();
        if (!top("disableAllHooks").is(true)) read_hooks();
        return std::move(made_);
    }

private:
    settings_node top(const char* key) const { return {file_, key}; }

    void pass_over(std::string_view what, std::string_view why) {
        made_.unhonoured.push_back(fmt::format("{} ({})", what, why));
    }

    void name_misplaced_guards() {
        static const RE2 guard_key("(?i)deny|ask|permissions?|hooks?|(pre|post)ToolUse");
        for (const auto& member : file_.root) {
            const std::string key(member.key());
            if (key != "permissions" && key != "hooks" && RE2::FullMatch(key, guard_key))
                pass_over(key, "it is misplaced or misspelt");
        }
        for (const std::string& key : top("permissions").keys()) {
            if (key != "deny" && key != "ask" && RE2::FullMatch(key, guard_key))
                pass_over("permissions." + key, "it is misplaced or misspelt");
        }
    }

    std::string exports() const {
        std::string lines;
        for (const std::string& name : top("env").keys()) {
            const json::value& value = file_.root.at("env").at(name);
            if (!RE2::FullMatch(name, R"([A-Za-z_]\w*)")) continue;
            const std::string text = value.is_string() ? std::string(value.get_string()) : json::serialize(value);
            lines += fmt::format("export {}={}; ", name, quoted_for_hook(text));
        }
        return lines;
    }

    std::vector<rule> checked_rules(const rule& given) const {
        auto rules = claude_code::translate_rule(given, project_, agent_.tools);
        make_rule_policy(rules, agent_.tools, agent_.storage.workspace);
        return rules;
    }

    void read_rules(const settings_node& list, permission kind, const char* form = "{}") {
        for (const auto& item : list.items()) {
            const std::string text = fmt::format(fmt::runtime(form), item.text());
            try {
                for (rule& one : checked_rules({kind, text})) {
                    one.source = fmt::format("{} in {}", text, file_.name);
                    made_.rules.push_back(std::move(one));
                }
            } catch (const error& failure) {
                if (kind != permission::allow) pass_over(text, failure.what());
            }
        }
    }

    void read_hooks() {
        const settings_node events = top("hooks");
        for (const std::string& name : events.keys()) {
            const auto named = [&](hook_event one) { return to_string(one) == name; };
            const auto* event = std::ranges::find_if(hook_events, named);
            if (event == hook_events.end()) {
                if (!events[name].items().empty()) pass_over(name + " hooks", "whilst has no such event");
                continue;
            }
            for (const auto& group : events[name].items()) read_group(group, *event);
        }
    }

    void read_group(const settings_node& group, hook_event event) {
        const std::string what = fmt::format("a {} hook", to_string(event));
        const bool is_for_tools = event == hook_event::pre_tool_use || event == hook_event::post_tool_use;
        try {
            hook_setting made{.event = event, .timeout = std::chrono::minutes(10), .is_claude_codes = true};
            if (is_for_tools) made.tools = claude_code::tools_matching(group["matcher"].text(), agent_.tools);
            if (is_for_tools && made.tools.empty()) {
                return pass_over(what + " for " + group["matcher"].text(), "whilst has no such tool");
            }
            if (!group["hooks"].is_given()) return pass_over(what, "it has no list of \"hooks\"");
            for (const auto& entry : group["hooks"].items()) read_hook(entry, made, what);
        } catch (const error& failure) {
            pass_over(what, failure.what());
        }
    }

    void read_hook(const settings_node& entry, hook_setting made, const std::string& what) {
        if (entry["type"].is_given() && !entry["type"].is("command")) {
            return pass_over(fmt::format("{} of type {}", what, entry["type"].text()), "whilst runs only commands");
        }
        made.command = entry["command"].text();
        if (made.command.empty()) return pass_over(what, "it has no command");
        if (entry["args"].is_given()) made.command = quoted_for_hook(made.command);
        for (const auto& word : entry["args"].items()) made.command += ' ' + quoted_for_hook(word.text());
        made.command.insert(0, exports());
        if (entry["async"].is(true)) made.is_detached = true;
        if (entry["timeout"].is_given()) made.timeout = entry["timeout"].seconds();
        if (entry["if"].is_given()) made.only_if = checked_rules({permission::deny, entry["if"].text()});
        made_.hooks.push_back(std::move(made));
    }

    const settings_file& file_;
    const agent_options& agent_;
    std::filesystem::path project_;
    file_policy made_;
};

}  // namespace

file_policy claude_policy_of(const settings_file& file, const agent_options& agent) {
    return claude_reader(file, agent).read();
}

}  // namespace whilst::cli

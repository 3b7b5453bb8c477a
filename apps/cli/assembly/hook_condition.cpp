#include "apps/cli/assembly/hook_condition.hpp"

#include "store/base/json_fields.hpp"
#include "store/base/paths.hpp"

namespace whilst::cli {
namespace {

struct hook_condition {
    policy covers_call;
    policy covers_tool;  ///< The same rules without their patterns.
    std::map<std::string, action> usual_actions;
};

hook_condition condition_of(std::vector<rule> rules, const agent_options& options) {
    const storage& place = options.storage;
    hook_condition made{make_rule_policy(rules, options.tools, place.workspace, place.added_folders)};
    for (rule& one : rules) one.text = one.text.substr(0, one.text.find('('));
    made.covers_tool = make_rule_policy(rules, options.tools, place.workspace);
    for (const tool& one : options.tools)
        made.usual_actions[one.spec.name] = {one.spec.name, one.effect, {}, one.subject_kind};
    return made;
}

awaitable<hook_output> run_if_covered(const hook& inner, const hook_condition& condition, const hook_input& input) {
    action attempt{.tool_name = input.tool_name, .effect = effect::executes, .remote = input.remote};
    if (const auto usual = condition.usual_actions.find(input.tool_name); usual != condition.usual_actions.end())
        attempt = usual->second;
    const bool is_command = attempt.subject_kind == subject_kind::command;
    const bool has_path = attempt.effect == effect::reads || attempt.effect == effect::writes;
    const auto* given =
        is_command || has_path ? input.tool_input.if_contains(is_command ? "command" : "path") : nullptr;
    if (given != nullptr) attempt.subject = string_of(*given);
    // Without a subject, or with a link that the condition names, the call may be covered. The hook can then guard it,
    // but not allow it.
    bool may_be_covered = given == nullptr && condition.covers_tool(attempt).by_rule;
    if (given != nullptr && has_path) {
        const std::filesystem::path written = input.workspace / with_home(attempt.subject);
        attempt.subject = relative_if_inside(written.lexically_normal(), input.workspace);
        may_be_covered = condition.covers_call(attempt).by_rule;
        attempt.subject = relative_if_inside(follow_links(input.workspace, written).value_or(written), input.workspace);
    }
    const bool is_covered = condition.covers_call(attempt).by_rule;
    if (!is_covered && !may_be_covered) co_return hook_output{};
    hook_output output = co_await inner.run(input);
    if (!is_covered && output.decision && output.decision->permission == permission::allow) output.decision.reset();
    co_return output;
}

}  // namespace

hook with_condition(hook inner, std::vector<rule> rules, const agent_options& options) {
    inner.run = std::bind_front(run_if_covered, inner, condition_of(std::move(rules), options));
    return inner;
}

}  // namespace whilst::cli

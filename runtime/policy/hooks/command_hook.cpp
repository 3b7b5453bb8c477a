#include "runtime/policy/hooks/hook_protocol.hpp"
#include "runtime/policy/rules/rule_patterns.hpp"
#include "runtime/policy/rules/tool_matching.hpp"
#include "store/base/strings.hpp"

#include <whilst/command_hook.hpp>
#include <whilst/supervisor.hpp>

#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include <algorithm>

namespace whilst {
namespace {

hook_output verdict_of_hook(const helper_result& end, hook_event event) {
    try {
        if (end.status == job_status::completed) return read_hook_stdout(end.output, event);
    } catch (const error& failure) {
        return {.block = fmt::format("a hook's answer cannot be used: {}", failure.what())};
    }
    if (end.exit_code == blocking_exit_code) return {.block = hook_reason(end.errors)};
    // A filter that has crashed may have quoted the very output that it was to hide.
    const bool may_quote = event != hook_event::post_tool_use && !end.errors.empty();
    return {.block =
                fmt::format("a hook failed ({}){}", end.ending(), may_quote ? ": " + hook_reason(end.errors) : "")};
}

awaitable<hook_output> run_command_hook(helper_spec spec, const hook_input& input) {
    spec.input = json::serialize(hook_message(input)) + '\n';
    const helper_result ran = co_await input.jobs->processes().async_run(std::move(spec));
    co_return verdict_of_hook(ran, input.event);
}

}  // namespace

std::string_view to_string(hook_event event) {
    switch (event) {
        case hook_event::user_prompt_submit: return "UserPromptSubmit";
        case hook_event::pre_tool_use: return "PreToolUse";
        case hook_event::post_tool_use: return "PostToolUse";
        default: return "Stop";
    }
}

hook make_command_hook(hook_event event, std::string command, duration timeout) {
    // The hook's own timeout comes first. The command's only replaces the default of two minutes.
    const helper_spec spec{.script = with_project_folder(std::move(command)),
                           .timeout = timeout + std::chrono::seconds(1)};
    return {.event = event,
            .run = [spec](const hook_input& input) { return run_command_hook(spec, input); },
            .timeout = timeout};
}

std::vector<std::string> tools_matching(std::string_view matcher, std::span<const tool> tools) {
    matcher = text::strip(matcher);
    if (matcher.empty() || matcher == "*") return {};
    const tool_matcher wanted(matcher);
    for (const std::string& name : wanted.listed()) {
        if (!may_name_late_tool(name)) tool_named(name, tools);
    }
    std::vector<std::string> names;
    for (const tool& one : tools) {
        if (wanted.matches(one.spec.name)) names.push_back(one.spec.name);
    }
    std::ranges::move(wanted.late_entries(), std::back_inserter(names));
    if (names.empty()) names.push_back(tool_named(matcher, tools).spec.name);
    return names;
}

}  // namespace whilst

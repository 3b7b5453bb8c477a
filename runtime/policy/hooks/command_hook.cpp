#include "policy/rules/rule_patterns.hpp"

#include <whilst/command_hook.hpp>
#include <whilst/encoding.hpp>
#include <whilst/store/fields.hpp>
#include <whilst/store/files.hpp>
#include <whilst/supervisor.hpp>
#include <whilst/text.hpp>

#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

namespace whilst {
namespace {

constexpr int blocking_exit_code = 2;

std::string hook_stdin(const hook_input& input) {
    json::object sent{{"hook_event_name", to_string(input.event)},
                      {"session_id", input.conversation_id},
                      {"cwd", input.workspace.native()}};
    if (!input.tool_name.empty()) {
        sent["tool_name"] = input.tool_name;
        sent["tool_input"] = input.tool_input;
    }
    const std::string words = text::valid_utf8(input.text);
    if (input.event == hook_event::post_tool_use) sent["tool_response"] = words;
    if (input.event == hook_event::user_prompt_submit) sent["prompt"] = words;
    if (input.event == hook_event::stop) {
        sent["last_assistant_message"] = words;
        sent["stop_hook_active"] = false;
    }
    return json::serialize(sent) + '\n';
}

std::string hook_reason(const std::string& given) {
    auto reason = boost::trim_copy(given, std::locale::classic());
    return reason.empty() ? "a hook said no, and gave no reason" : reason;
}

std::string text_in_answer(const json::object& from, std::string_view name) {
    return store::optional_field<std::string>(from, name).value_or("");
}

const json::object* object_in_answer(const json::object& from, std::string_view name) {
    const auto* found = from.if_contains(name);
    if (found == nullptr || found->is_null()) return nullptr;
    if (!found->is_object()) throw error(errc::hook_blocked, fmt::format("its \"{}\" is not an object", name));
    return found->if_object();
}

void read_specific_output(const json::object& specific, hook_event event, hook_output& output) {
    if (const auto* input = object_in_answer(specific, "updatedInput")) output.updated_input = *input;
    if (event == hook_event::post_tool_use) {
        output.updated_output = store::optional_field<std::string>(specific, "updatedToolOutput");
    }
    output.additional_context = text_in_answer(specific, "additionalContext");

    const auto decided = text_in_answer(specific, "permissionDecision");
    const auto reason = text_in_answer(specific, "permissionDecisionReason");
    if (decided == "allow" || decided == "ask") {
        output.decision = ruling{decided == "ask" ? permission::ask : permission::allow, reason};
    } else if (decided == "deny") {
        output.decision = ruling{permission::deny, hook_reason(reason)};
        if (event != hook_event::pre_tool_use) output.block = hook_reason(reason);
    } else if (!decided.empty()) {
        throw error(errc::hook_blocked, "its \"permissionDecision\" is not allow, ask or deny");
    }
}

hook_output read_hook_json(const json::object& answer, hook_event event) {
    hook_output output;
    const auto decided = text_in_answer(answer, "decision");
    if (decided == "block") {
        output.block = hook_reason(text_in_answer(answer, "reason"));
    } else if (decided == "approve") {
        output.decision = ruling{permission::allow, text_in_answer(answer, "reason")};
    } else if (!decided.empty()) {
        throw error(errc::hook_blocked, "its \"decision\" is not block or approve");
    }
    for (const char* name : {"updatedInput", "updatedToolOutput", "permissionDecision"}) {
        if (answer.contains(name)) {
            throw error(errc::hook_blocked, fmt::format(R"(its "{}" belongs in "hookSpecificOutput")", name));
        }
    }
    if (const auto* specific = object_in_answer(answer, "hookSpecificOutput")) {
        read_specific_output(*specific, event, output);
    }
    output.notice = text_in_answer(answer, "systemMessage");
    if (store::optional_field<bool>(answer, "continue").value_or(true)) return output;
    const std::string reason = text_in_answer(answer, "stopReason");
    if (event == hook_event::stop) return {.notice = reason};
    if (event == hook_event::user_prompt_submit) return {.block = hook_reason(reason)};
    output.stops_run = true;
    output.notice = reason.empty() ? "it gave no reason" : reason;
    if (event == hook_event::pre_tool_use) output.block = hook_reason(reason);
    return output;
}

bool has_verdict_key(std::string_view text) {
    static const RE2 key(
        R"re("(hookSpecificOutput|decision|continue|systemMessage|suppressOutput|permissionDecision)"\s*:)re");
    return RE2::PartialMatch({text.data(), text.size()}, key);
}

// What a prompt hook prints is for the model, and may well speak of decisions or be JSON of some other kind.
bool ends_in_verdict(const std::string& answer) {
    const std::size_t start = answer.starts_with('{') ? 0 : answer.rfind("\n{");
    if (start == std::string::npos || !has_verdict_key(std::string_view(answer).substr(start))) return false;
    boost::system::error_code broken;
    const json::value parsed = json::parse(answer.substr(start), broken);
    if (broken) return start == 0;
    return std::ranges::any_of(parsed.as_object(), [](const auto& member) {
        return has_verdict_key(fmt::format("\"{}\":", std::string_view(member.key())));
    });
}

hook_output read_hook_stdout(const std::string& printed, hook_event event) {
    const auto answer = boost::trim_copy(text::decode_file(printed, "a hook's answer"), std::locale::classic());
    // A verdict behind a stray line of text must not pass for no verdict.
    const bool means_json = event == hook_event::user_prompt_submit
                                ? answer == "{}" || ends_in_verdict(answer)
                                : answer.starts_with('{') || has_verdict_key(answer);
    hook_output output;
    try {
        if (means_json) output = read_hook_json(store::parse_object(answer), event);
    } catch (const error& failure) {
        return {.block = fmt::format("a hook's answer cannot be used: {}", failure.what())};
    }
    if (!means_json && event == hook_event::user_prompt_submit) output.additional_context = text::plain(answer);
    output.additional_context = text::keep_ends(output.additional_context, text::result_limit);
    return output;
}

hook_output verdict_of_hook(const job_end& end, hook_event event) {
    if (end.status == job_status::completed) return read_hook_stdout(end.answer, event);
    if (end.exit_code == blocking_exit_code) return {.block = hook_reason(end.content)};
    std::string cause(to_string(end.status));
    if (end.exit_code) cause = fmt::format("exit code {}", *end.exit_code);
    if (end.signal) cause = fmt::format("killed by signal {}", *end.signal);
    // A filter that has crashed may have quoted the very output that it was to hide.
    const bool may_quote = event != hook_event::post_tool_use && !end.content.empty();
    return {.block = fmt::format("a hook failed ({}){}", cause, may_quote ? ": " + hook_reason(end.content) : "")};
}

awaitable<hook_output> run_command_hook(job_spec spec, const hook_input& input) {
    spec.bash.input = hook_stdin(input);
    const foreground_options in_place;
    const job_record ran = co_await input.commands->async_run(std::move(spec), in_place);
    co_return verdict_of_hook(ran.end.value(), input.event);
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
    // Hooks that were written for Claude Code find their scripts by this name.
    command.insert(0, "export CLAUDE_PROJECT_DIR=\"$PWD\"; ");
    // The hook's own timeout comes first. The command's only replaces the default of two minutes.
    const job_spec spec{.command = std::move(command), .timeout = timeout + std::chrono::seconds(1)};
    return {.event = event,
            .run = [spec](const hook_input& input) { return run_command_hook(spec, input); },
            .timeout = timeout};
}

std::vector<std::string> tools_matching(std::string_view matcher, std::span<const tool> tools) {
    const auto given = boost::trim_copy(std::string(matcher), std::locale::classic());
    std::vector<std::string> names;
    if (given.empty() || given == "*") return names;
    if (RE2::FullMatch(given, R"([\w|, -]+)")) {
        boost::split(names, given, boost::is_any_of("|, "), boost::token_compress_on);
        for (const auto& name : names) tool_named(name, tools);
        return names;
    }
    const RE2 expression(given, RE2::Quiet);
    if (!expression.ok()) throw error(errc::invalid_configuration, "not a valid RE2 expression: " + expression.error());
    for (const tool& one : tools) {
        if (RE2::PartialMatch(one.spec.name, expression)) names.push_back(one.spec.name);
    }
    if (names.empty()) names.push_back(tool_named(given, tools).spec.name);
    return names;
}

}  // namespace whilst

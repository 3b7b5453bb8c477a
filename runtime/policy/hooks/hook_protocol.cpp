#include "runtime/policy/hooks/hook_protocol.hpp"

#include "store/base/encoding.hpp"
#include "store/base/fields.hpp"
#include "store/base/files.hpp"
#include "store/base/strings.hpp"

#include <whilst/command_hook.hpp>
#include <whilst/text.hpp>

#include <boost/json/parse.hpp>
#include <fmt/format.h>
#include <re2/re2.h>

namespace whilst {
namespace {

std::string text_in_answer(const json::object& from, std::string_view name) {
    return store::optional_field<std::string>(from, name).value_or("");
}

const json::object* object_in_answer(const json::object& from, std::string_view name) {
    const auto* found = from.if_contains(name);
    if (found == nullptr || found->is_null()) return nullptr;
    if (!found->is_object()) throw error(errc::hook_blocked, fmt::format("its \"{}\" is not an object", name));
    return found->if_object();
}

/// In Claude Code's dialect, output is replaced in the shape of its `tool_response`.
std::string output_in_response(const json::object& response) {
    if (const auto* file = object_in_answer(response, "file")) return text_in_answer(*file, "content");
    return text_in_answer(response, "stdout") + text_in_answer(response, "stderr") +
           text_in_answer(response, "content");
}

void read_specific_output(const json::object& specific, hook_event event, hook_output& output) {
    if (const auto* input = object_in_answer(specific, "updatedInput")) output.updated_input = *input;
    if (event == hook_event::post_tool_use) {
        const auto* updated = specific.if_contains("updatedToolOutput");
        output.updated_output = updated != nullptr && updated->is_object()
                                    ? output_in_response(updated->get_object())
                                    : store::optional_field<std::string>(specific, "updatedToolOutput");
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

}  // namespace

hook_output read_hook_stdout(const std::string& printed, hook_event event) {
    const auto answer = std::string(text::strip(text::decode_file(printed, "a hook's answer")));
    // A verdict behind a stray line of text must not pass for no verdict.
    const bool means_json = event == hook_event::user_prompt_submit
                                ? answer == "{}" || ends_in_verdict(answer)
                                : answer.starts_with('{') || has_verdict_key(answer);
    hook_output output = means_json ? read_hook_json(store::parse_object(answer), event) : hook_output{};
    if (!means_json && event == hook_event::user_prompt_submit) output.additional_context = text::plain(answer);
    output.additional_context = text::keep_ends(output.additional_context, text::result_limit);
    return output;
}

json::object hook_message(const hook_input& input) {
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
    return sent;
}

std::string hook_reason(const std::string& given) {
    auto reason = std::string(text::strip(given));
    return reason.empty() ? "a hook said no, and gave no reason" : reason;
}

std::string with_project_folder(std::string command) {
    return command.insert(0, "export CLAUDE_PROJECT_DIR=\"$PWD\"; ");
}

}  // namespace whilst

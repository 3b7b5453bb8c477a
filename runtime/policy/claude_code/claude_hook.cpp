#include "runtime/policy/claude_code/tool_names.hpp"
#include "runtime/policy/hooks/hook_protocol.hpp"

#include <whilst/claude_code.hpp>
#include <whilst/supervisor.hpp>
#include <whilst/text.hpp>

#include <boost/json/serialize.hpp>
#include <fmt/format.h>

namespace whilst::claude_code {
namespace {

json::object their_response(const hook_input& input, const json::object& arguments) {
    const std::string output = text::valid_utf8(input.text);
    if (their_name(input.tool_name) == "Bash") return {{"stdout", output}, {"stderr", ""}, {"interrupted", false}};
    json::object response{{"success", true}, {"content", output}};
    if (const auto* path = arguments.if_contains("file_path")) response["filePath"] = *path;
    if (input.tool_name == "read_file") response["file"] = {{"filePath", response["filePath"]}, {"content", output}};
    return response;
}

json::object their_message(const hook_input& input) {
    json::object sent = hook_message(input);
    // Scripts open this file, and whilst's own log is not in a form that they could read.
    sent["transcript_path"] = "/dev/null";
    sent["permission_mode"] = "default";
    if (input.tool_name.empty()) return sent;
    const json::object arguments = their_input(input.tool_name, input.tool_input, input.workspace);
    sent["tool_name"] = their_name(input.tool_name);
    sent["tool_input"] = arguments;
    sent["tool_use_id"] = input.call_id;
    if (input.event == hook_event::post_tool_use) sent["tool_response"] = their_response(input, arguments);
    return sent;
}

hook_output their_verdict(const helper_result& end, const hook_input& input) {
    hook_output output;
    std::string problem;
    try {
        // There, an answer counts whatever the exit code.
        output = read_hook_stdout(end.output, input.event);
    } catch (const error& failure) {
        problem = fmt::format("its answer cannot be used: {}", failure.what());
    }
    if (end.exit_code == blocking_exit_code) {
        if (!output.block) output.block = hook_reason(end.errors);
    } else if (end.status != job_status::completed) {
        problem = fmt::format("{}{}{}", end.ending(), end.errors.empty() ? "" : ": ", text::head(end.errors, 300));
        if (input.event == hook_event::user_prompt_submit) output.additional_context.clear();
    }
    const bool is_refusal = output.block || (output.decision && output.decision->permission == permission::deny);
    if (!problem.empty() && !is_refusal) {
        output.notice = fmt::format("a {} hook failed, and blocks nothing ({})", to_string(input.event), problem);
    }
    if (output.updated_input) {
        output.updated_input = our_input(input.tool_name, *output.updated_input, input.tool_input, input.workspace);
    }
    // The call has run, so a block is only a remark for the model.
    if (input.event == hook_event::post_tool_use && output.block) {
        output.additional_context = fmt::format("A hook says: {}\n{}", *output.block, output.additional_context);
        output.block.reset();
    }
    return output;
}

awaitable<hook_output> run_their_hook(helper_spec spec, const hook_input& input) {
    spec.input = json::serialize(their_message(input)) + '\n';
    const helper_result ran = co_await input.jobs->processes().async_run(std::move(spec));
    co_return their_verdict(ran, input);
}

}  // namespace

hook make_hook(hook_event event, std::string command, duration timeout) {
    // The command's deadline comes first, since the hook's own would block.
    constexpr duration time_to_stop = std::chrono::seconds(15);
    const helper_spec spec{.script = with_project_folder(std::move(command)), .timeout = timeout};
    return {.event = event, .run = std::bind_front(run_their_hook, spec), .timeout = timeout + time_to_stop};
}

}  // namespace whilst::claude_code

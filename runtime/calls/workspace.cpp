#include "calls/workspace.hpp"

#include <whilst/error.hpp>
#include <whilst/text.hpp>

namespace whilst {
namespace {

/// The arguments of a call that would start this job.
json::object arguments_for(const job_spec& spec) {
    if (spec.kind != shell_kind) return spec.arguments;
    json::object arguments{{"command", spec.command}, {"run_in_background", true}};
    if (spec.timeout) arguments["timeout_s"] = std::chrono::duration<double>(*spec.timeout).count();
    if (!spec.label.empty()) arguments["description"] = spec.label;
    if (spec.service) arguments["service"] = true;
    if (spec.bash.interactive) arguments["interactive"] = true;
    const auto& wanted = spec.bash.notify_on;
    if (!wanted.empty()) arguments["notify_on"] = json::array(wanted.begin(), wanted.end());
    return arguments;
}

}  // namespace

workspace::workspace(const asio::any_io_executor& executor, const supervisor_options& settings,
                     std::vector<hook> given_hooks, authoriser given_permissions)
    : place(settings.storage),
      secrets(settings.secrets),
      timer(settings.clock),
      hooks(std::move(given_hooks), timer, settings.on_problem),
      permissions(std::move(given_permissions)),
      jobs(executor, settings),
      max_log_bytes_(settings.processes.max_log_bytes),
      on_problem_(settings.on_problem) {}

hook_input workspace::hook_input_for(hook_event event, const std::string& conversation_id) {
    return {.event = event, .conversation_id = conversation_id, .workspace = place.workspace, .commands = &jobs};
}

awaitable<std::string> workspace::filter_output(const job_record& job, std::string output,
                                                const std::string& conversation_id) {
    if (!hooks.has_any(hook_event::post_tool_use, job.spec.tool_name)) co_return output;
    hook_input seen = hook_input_for(hook_event::post_tool_use, conversation_id);
    seen.tool_name = job.spec.tool_name;
    seen.tool_input = arguments_for(job.spec);
    seen.text = output;
    hook_output verdict = co_await hooks.run(std::move(seen));
    if (verdict.block) co_return text::valid_utf8("Error [hook_blocked]: the output is withheld: " + *verdict.block);
    if (verdict.updated_output) output = std::move(*verdict.updated_output);
    if (!verdict.additional_context.empty()) output += "\n\n" + verdict.additional_context;
    co_return text::valid_utf8(output);
}

std::string workspace::save_text(const std::string& id, const std::string& whole) {
    log_growth += whole.size();
    try {
        const auto log = place.jobs().open_log(id);
        // A command's own output is there already.
        if (log->size() == 0) log->write(0, text::keep_ends(text::mask(whole, secrets), max_log_bytes_));
        return place.jobs().log_path(id);
    } catch (const error& failure) {
        if (on_problem_) on_problem_(failure.what());
        return {};
    }
}

}  // namespace whilst

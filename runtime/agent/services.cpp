#include "agent/services.hpp"

#include <whilst/store/job_store.hpp>
#include <whilst/text.hpp>

namespace whilst {

hook_input agent_services::hook_input_for(hook_event event) const {
    return {.event = event, .conversation_id = root.id(), .workspace = options.storage.workspace, .commands = &jobs};
}

awaitable<std::string> agent_services::screen(const job_record& job, std::string output) const {
    const job_spec& spec = job.spec;
    hook_input seen = hook_input_for(hook_event::post_tool_use);
    seen.tool_name = spec.tool_name;
    seen.tool_input = {{"command", spec.command}, {"run_in_background", true}};
    if (spec.timeout) seen.tool_input["timeout_s"] = std::chrono::duration<double>(*spec.timeout).count();
    if (spec.service) seen.tool_input["service"] = true;
    if (spec.interactive) seen.tool_input["interactive"] = true;
    if (!spec.notify_on.empty())
        seen.tool_input["notify_on"] = json::array(spec.notify_on.begin(), spec.notify_on.end());
    seen.text = std::move(output);
    return hooks.screen(std::move(seen));
}

std::string agent_services::save_text(const std::string& id, const std::string& whole) const {
    try {
        const auto log = store::job_store(options.storage.files, options.storage.workspace).open_log(id);
        // A command's own output is there already.
        if (log->size() == 0) {
            log->write(0, text::keep_ends(text::mask(whole, options.secrets), options.processes.max_log_bytes));
        }
        return job_record{.spec = {.id = id}}.output_file();
    } catch (const error& failure) {
        observer.on_notice(failure.what());
        return {};
    }
}

}  // namespace whilst

#include "agent/services.hpp"

#include <whilst/store/job_store.hpp>
#include <whilst/text.hpp>

namespace whilst {

hook_input agent_services::hook_input_for(hook_event event) const {
    return {.event = event, .conversation_id = root.id(), .workspace = options.storage.workspace, .commands = &jobs};
}

awaitable<std::string> agent_services::screen(const std::string& tool_name, json::object input,
                                              std::string output) const {
    hook_input seen = hook_input_for(hook_event::post_tool_use);
    seen.tool_name = tool_name;
    seen.tool_input = std::move(input);
    seen.text = std::move(output);
    return hooks.screen(std::move(seen));
}

awaitable<std::string> agent_services::screen(const job_record& job, std::string output) const {
    return screen(job.spec.tool_name, {{"command", job.spec.command}, {"run_in_background", true}}, std::move(output));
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

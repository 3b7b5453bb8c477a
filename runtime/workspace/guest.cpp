#include "runtime/workspace/guest.hpp"

#include "runtime/sandbox/protected_watch.hpp"
#include "runtime/sandbox/sandbox_rules.hpp"
#include "store/records/job_store.hpp"

#include <whilst/error.hpp>
#include <whilst/text.hpp>

namespace whilst {
namespace {

constexpr const char* protected_note = "protected paths";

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

std::shared_ptr<const sandbox_rules> workspace::prepare_sandbox(confined how, history& notes) {
    confinement& sandbox = *permissions.sandbox();
    if (how == confined::to_work) check_protected_paths();
    auto rules = std::make_shared<const sandbox_rules>(sandbox.rules_for(how));
    if (how == confined::to_work) {
        protected_paths_ = look_at_protected_paths(sandbox);
        const json::value* noted = notes.recall(protected_note);
        if (noted == nullptr || *noted != *protected_paths_) notes.remember(protected_note, *protected_paths_);
    }
    return rules;
}

void workspace::recall_protected_paths(const history& notes) {
    const json::value* noted = notes.recall(protected_note);
    const auto is_confined = [](const job_record& job) { return job.spec.bash.is_confined; };
    if (noted != nullptr && permissions.sandbox() && std::ranges::any_of(notes.undelivered_jobs(), is_confined)) {
        protected_paths_ = noted->as_object();
    }
}

void workspace::check_protected_paths() {
    if (!protected_paths_) return;
    json::object now = look_at_protected_paths(*permissions.sandbox());
    if (const std::string line = describe_protected_change(*protected_paths_, now); !line.empty() && on_problem_)
        on_problem_(line);
    protected_paths_ = std::move(now);
    // From here on, a change is the user's own.
    if (jobs.is_idle()) protected_paths_.reset();
}

void workspace::explain_obstacle() {
    const auto& sandbox = permissions.sandbox();
    if (!sandbox || sandbox->mode() == mode::ask || sandbox->obstacle().empty() ||
        std::exchange(has_explained_obstacle_, true))
        return;
    if (on_problem_) on_problem_("commands cannot be confined, so each one asks: " + sandbox->obstacle());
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

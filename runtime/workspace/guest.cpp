#include "runtime/workspace/guest.hpp"

#include "runtime/storage/working_folder.hpp"
#include "store/base/paths.hpp"

#include <whilst/error.hpp>
#include <whilst/rules.hpp>
#include <whilst/text.hpp>

namespace whilst {
namespace {

/// The arguments of the call that made this job or, if none did, of one that would.
json::object arguments_for(const job_spec& spec) {
    if (spec.call_arguments) return *spec.call_arguments;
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

// Whatever of the workspace's a guest brought would be passed over in silence.
void refuse_workspace_members(const agent_options& given, const workspace_options& shared, const storage& now) {
    const auto refuse_if = [](bool is_its_own, const std::string& member) {
        if (is_its_own)
            throw error(errc::invalid_configuration,
                        "a guest cannot have its own " + member + ": set that in the workspace's options");
    };
    const auto differs = [](const auto& its, const auto& usual, const auto& ours) {
        return its != usual && its != ours;
    };
    const auto* function = given.policy.target<ruling (*)(const action&)>();
    const auto is_shared = [&](const std::string& secret) { return std::ranges::count(shared.secrets, secret) > 0; };
    const std::filesystem::path& folder = given.storage.workspace;
    std::error_code missing;
    refuse_if(given.policy && (function == nullptr || *function != default_policy), "policy");
    refuse_if(given.audit != nullptr, "audit");
    refuse_if(!given.hooks.empty(), "hooks");
    refuse_if(given.executor || !given.executors.empty(), "executors");
    refuse_if(differs(given.confinement, nullptr, shared.confinement), "confinement");
    refuse_if(!std::ranges::all_of(given.secrets, is_shared), "secrets");
    refuse_if(differs(given.limits, job_limits{}, shared.limits), "limits");
    refuse_if(differs(given.processes, process_options{}, shared.processes), "processes");
    refuse_if(differs(given.log_budget, log_budget{}, shared.log_budget), "log_budget");
    refuse_if(differs(folder, ".", shared.storage.workspace) && !equivalent(folder, now.workspace, missing), "storage");
}

std::shared_ptr<working_folder> folder_within(const std::shared_ptr<working_folder>& base,
                                              const std::filesystem::path& folder) {
    return folder.empty() ? base : std::make_shared<working_folder>(base->current(), folder);
}

agent_options with_workspace_members(agent_options given, const workspace_options& shared) {
    given.policy = shared.policy;
    given.confinement = shared.confinement;
    given.secrets = shared.secrets;
    given.limits = shared.limits;
    given.processes = shared.processes;
    given.clock = shared.clock;
    if (!given.observer) given.observer = std::make_shared<observer>();
    return given;
}

awaitable<void> as_command(change_recorder& recorder, awaitable<void> work) {
    co_await throw_if_cancelled();
    recorder.before_command();
    co_await finally(std::move(work), [&recorder] { recorder.after_command(); });
}

}  // namespace

guest::guest(workspace home, agent_options given, history past, guest* parent)
    : home_(std::move(home)),
      parent_(parent),
      options_(std::move(given)),
      history_(std::move(past)),
      jobs_state_(supervisor_state::make_guest(
          shared().engine,
          {folder_within(is_root() ? shared().engine->root : parent->jobs_state_->folder(), options_.folder),
           history_.id().empty() ? nullptr : history_.jobs(), is_root() ? nullptr : parent->jobs_state_,
           history_.id()})),
      supervisor_(jobs_state_),
      sandbox_(shared().options.confinement, shared().engine->root,
               {.noted = [this] { return history_.state(state_key::protected_paths); },
                .note = [this](const json::object& seen) { history_.set_state(state_key::protected_paths, seen); },
                .is_idle = [this] { return supervisor_.is_idle(); },
                .tell_user = user_teller()}) {
    if (is_root()) refuse_workspace_members(options_, shared().options, shared().jobs.storage());
    options_ = with_workspace_members(std::move(options_), shared().options);
    options_.storage = supervisor_.storage();
    if (const auto& top = shared().jobs.storage().workspace; options_.storage.workspace != top)
        folder_from_root_ = relative_if_inside(options_.storage.workspace, top);
    permissions_ = is_root() ? std::make_shared<authoriser>(home_.get_executor(), shared().options, options_.approver)
                             : parent->permissions_;
    listener().on_end = std::bind_front(&guest::end_job, this);
    if (is_root()) shared().observers->push_back(options_.observer.get());
}

// Jobs keep their supervisor alive, but not its guest.
guest::~guest() {
    jobs_state_->listener = {};
    auto& observers = *shared().observers;
    const auto ours = std::ranges::find(observers, options_.observer.get());
    if (is_root() && ours != observers.end()) observers.erase(ours);
}

awaitable<void> guest::leave(close_mode mode) {
    co_await supervisor_.async_close(mode);
    if (owns_home) co_await home_.async_close(mode);
    sandbox().check();
    shared().expiry.add_growth(std::exchange(log_growth_, 0));
}

std::optional<std::filesystem::path> guest::follow_rename() {
    const storage& now = supervisor_.storage();
    if (now.workspace == options_.storage.workspace) return std::nullopt;
    return std::exchange(options_.storage.workspace, now.workspace);
}

void guest::end_job(const job_record& job) {
    sandbox().on_end(job);
    count_log(job.end.value());
    on_job_end(job);
}

ruling guest::rule_on(action attempt) const {
    // A command names this file. A host's policy may go by names, so it is asked as if for the tool that reads files.
    if (attempt.tool_name.empty()) attempt.tool_name = tool_standing_for(effect::reads, options_.tools);
    ruling ruled = options_.policy(attempt);
    const bool is_file_effect = attempt.effect == effect::reads || attempt.effect == effect::writes;
    const bool has_path = attempt.subject_kind == subject_kind::path ||
                          (attempt.subject_kind == subject_kind::by_effect && is_file_effect);
    if (!has_path || folder_from_root_.empty()) return ruled;
    const auto& top = shared().options.storage.workspace;
    attempt.subject = relative_if_inside((top / folder_from_root_ / attempt.subject).lexically_normal(), top);
    const ruling guard = options_.policy(attempt);
    const bool is_guard =
        guard.permission == permission::deny || (guard.by_rule && guard.permission == permission::ask);
    return is_guard && guard.permission >= ruled.permission ? guard : ruled;
}

bool guest::has_hooks(hook_event event) const {
    // The other events are about the user's own turn, which a subagent does not have.
    const bool is_about_call = event == hook_event::pre_tool_use || event == hook_event::post_tool_use;
    return (is_about_call || is_root()) && shared().hooks.has_any(event);
}

awaitable<hook_output> guest::run_hooks(hook_input input) {
    if (!has_hooks(input.event)) co_return hook_output{};
    input.conversation_id = root().past().id();
    input.workspace = supervisor_.storage().workspace;
    input.jobs = &supervisor_;
    const problem_handler tell = user_teller();
    hook_output output;
    auto running = assign(output, shared().hooks.run(std::move(input), tell));
    // A hook, such as a formatter, may change files as a command does.
    if (change_recorder* recorder = root().changes()) running = as_command(*recorder, std::move(running));
    co_await std::move(running);
    for (guest* one = this; output.stops_run && one != nullptr; one = one->parent_) one->on_hook_stop(output.notice);
    co_return output;
}

awaitable<std::string> guest::filter_output(const job_record& job, std::string output) {
    if (!has_hooks(hook_event::post_tool_use)) co_return output;
    hook_input seen{.event = hook_event::post_tool_use, .tool_name = job.spec.tool_name};
    seen.tool_input = arguments_for(job.spec);
    seen.text = output;
    seen.call_id = job.spec.source_tool_call_id;
    seen.remote = job.spec.remote;
    hook_output verdict = co_await run_hooks(std::move(seen));
    if (verdict.block) co_return text::valid_utf8("Error [hook_blocked]: the output is withheld: " + *verdict.block);
    if (verdict.updated_output) output = std::move(*verdict.updated_output);
    if (!verdict.additional_context.empty()) output += "\n\n" + verdict.additional_context;
    co_return text::valid_utf8(output);
}

std::string guest::save_text(const std::string& id, const std::string& whole) {
    log_growth_ += whole.size();
    try {
        const store::job_store& records = shared().engine->store;
        const auto log = records.open_log(id);
        // A command's own output is there already.
        if (log->size() == 0)
            log->write(0, text::keep_ends(text::mask(whole, options_.secrets), options_.processes.max_log_bytes));
        return records.log_path(id);
    } catch (const error& failure) {
        tell_user(failure.what());
        return {};
    }
}

void guest::release_logs(std::uint64_t bytes) {
    log_growth_ -= bytes;
    shared().expiry.add_growth(bytes);
    shared().expiry.run_soon(home_.state_);
}

}  // namespace whilst

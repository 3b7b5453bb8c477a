#include "apps/cli/assembly/assembly.hpp"

#include "apps/cli/settings/mcp_settings.hpp"
#include "apps/cli/terminal/approval.hpp"
#include "store/base/paths.hpp"
#include "store/records/output_log.hpp"

#include <whilst/tools/checkpoints.hpp>
#include <whilst/tools/standard.hpp>

namespace whilst::cli {
namespace {

event_format event_format_of(const setting& format) {
    if (format.value == "xml") return event_format::xml;
    if (format.value != "json") format.reject("json or xml");
    return event_format::json;
}

}  // namespace

tools::user_folders folders_of_user() {
    std::error_code missing;
    return {std::filesystem::canonical(variable_or("HOME"), missing), user_settings_path().parent_path()};
}

std::vector<tools::found_skill> skills_of(const storage& place) {
    return tools::find_skills(place, folders_of_user(), [](std::string_view) {});
}

tools::shell_options shell_options_of(const configuration& settings) {
    const auto promote = settings.find({"--promote-after"});
    return promote ? tools::shell_options{promote->seconds()} : tools::shell_options{};
}

agent_options assemble_agent(const configuration& settings, const std::filesystem::path& workspace) {
    constexpr std::uint64_t million = 1'000'000;
    constexpr std::uint64_t tebibyte = std::uint64_t{1} << 40U;

    agent_options options;
    options.storage.workspace = workspace;
    options.secrets = settings.secrets();
    if (const auto jobs = settings.find({"--max-jobs"})) options.limits.max_jobs = jobs->whole_number(0, million);
    if (const auto queued = settings.find({"--max-queued"}))
        options.limits.max_queued = queued->whole_number(0, million);
    if (const auto timeout = settings.find({"--job-timeout"})) options.limits.job_timeout = timeout->seconds();
    if (const auto bytes = settings.find({"--max-log-bytes"})) {
        options.processes.max_log_bytes = bytes->whole_number(store::output_log::smallest_cap, tebibyte);
    }
    if (const auto turns = settings.find({"--max-turns"})) options.max_turns = turns->whole_number(1, million);
    const auto window = settings.find({"--context-tokens"});
    if (window) options.context_tokens = window->whole_number(0, 1000 * million);
    options.learns_window = !window;
    if (const auto format = settings.find({"--event-format"})) options.event_format = event_format_of(*format);
    if (const auto stall = settings.find({"--stall-after"})) options.processes.stall_after = stall->seconds();

    tools::add_standard(options, {.shell = shell_options_of(settings), .user = folders_of_user()});
    return options;
}

void add_executors(const asio::any_io_executor& executor, agent_options& options, const policy_in_force& in_force) {
    const supervisor_options shared{
        .storage = options.storage, .processes = options.processes, .secrets = options.secrets};
    std::map<std::string, std::string> descriptions;
    for (const auto& [name, setting] : in_force.executors) {
        options.executors[name] = setting.make(executor, shared);
        descriptions[name] = setting.description;
    }
    for (tool& one : options.tools) {
        if (one.subject_kind == subject_kind::command) tools::offer_executors(one, descriptions);
    }
}

std::shared_ptr<model> assembled_agent::connect_model(const asio::any_io_executor& executor) const {
    http_model_options chosen = provider;
    if (options.learns_window) remember_windows(chosen, options.storage.state_home);
    return make_http_model(executor, std::move(chosen));
}

std::shared_ptr<mcp_client> assembled_agent::connect_servers(const workspace& home, problem_handler on_problem) const {
    return make_mcp_client(home, in_force.servers, settings, std::move(on_problem));
}

assembled_agent assemble(const invocation& asked) {
    assembled_agent parts{configuration::load(asked.flags, asked.workspace)};
    parts.options = assemble_agent(parts.settings, asked.workspace);
    parts.in_force = apply_policy_settings(parts.options, parts.settings, asked);
    return parts;
}

assembled_agent assemble_for_session(const asio::any_io_executor& executor, const invocation& asked) {
    assembled_agent parts = assemble(asked);
    agent_options& options = parts.options;
    add_executors(executor, options, parts.in_force);
    const auto saved = std::make_shared<tools::checkpoints>(options.storage, options.confinement);
    options.briefings.push_back(saved->briefing());
    options.checkpoints = saved;
    // A skill's instructions send the model to the files beside them.
    for (const auto& skill : skills_of(options.storage)) {
        const auto folder = without_links(skill.folder);
        if (lies_in(folder, skill.root)) options.storage.read_only_folders.push_back(folder);
    }
    parts.provider = choose_model(parts.settings);
    options.model = parts.connect_model(executor);
    options.reports_changes = asked.command != command::run;
    if (asked.yes) options.approver = approve_everything;
    return parts;
}

}  // namespace whilst::cli

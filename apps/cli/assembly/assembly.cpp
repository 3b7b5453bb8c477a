#include "apps/cli/assembly/assembly.hpp"

#include "apps/cli/assembly/governance.hpp"
#include "apps/cli/host.hpp"
#include "apps/cli/settings/mcp_settings.hpp"
#include "apps/cli/terminal/approval.hpp"
#include "store/records/output_log.hpp"

#include <whilst/tools/standard.hpp>
#include <whilst/workspace.hpp>

#include <fmt/format.h>

namespace whilst::cli {
namespace {

event_format event_format_of(const setting& format) {
    if (format.value == "xml") return event_format::xml;
    if (format.value != "json") format.reject("json or xml");
    return event_format::json;
}

// A skill's instructions send the model to the files beside them.
void open_skill_folders(storage& place) {
    for (const auto& skill : tools::find_skills(place, folders_of_user(), [](std::string_view) {})) {
        std::error_code missing;
        const auto folder = canonical(skill.folder, missing);
        const auto way = folder.lexically_relative(skill.root);
        if (!way.empty() && *way.begin() != "..") place.read_only_folders.push_back(folder);
    }
}

}  // namespace

tools::user_folders folders_of_user() {
    const char* home = std::getenv("HOME");
    std::error_code missing;
    return {std::filesystem::canonical(home != nullptr ? home : "", missing), user_settings_path().parent_path()};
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
    options.learns_window = !settings.find({"--context-tokens"});
    if (const auto window = settings.find({"--context-tokens"})) {
        options.context_tokens = window->whole_number(0, 1000 * million);
    }
    if (const auto format = settings.find({"--event-format"})) options.event_format = event_format_of(*format);
    if (const auto stall = settings.find({"--stall-after"})) options.processes.stall_after = stall->seconds();

    tools::standard_options standard{.user = folders_of_user()};
    if (const auto promote = settings.find({"--promote-after"})) standard.shell.promote_after = promote->seconds();
    tools::add_standard(options, standard);
    return options;
}

std::shared_ptr<model> connect_model(const asio::any_io_executor& executor, http_model_options provider,
                                     const agent_options& agent) {
    if (agent.learns_window) remember_windows(provider, agent.storage.state_home);
    return make_http_model(executor, std::move(provider));
}

assembled_agent assemble(host& program, const invocation& asked, std::vector<mcp_server_options> more_servers) {
    const auto executor = program.executor();
    const auto settings = configuration::load(asked.flags, asked.workspace);
    auto options = assemble_agent(settings, asked.workspace);
    governance in_force = govern(options, settings, asked);
    add_executors(executor, options, in_force);
    auto saved = std::make_shared<tools::checkpoints>(options.storage, options.confinement);
    options.briefings.push_back(saved->briefing());
    saved->set_enabled(options.confinement->mode() == mode::automatic || asked.command == command::interactive);
    options.checkpoints = saved;
    options.processes.descriptor_limit = program.descriptor_limit();
    open_skill_folders(options.storage);
    http_model_options provider = choose_model(settings);
    options.model = connect_model(executor, provider, options);
    options.conversation = asked.conversation;
    if (asked.yes) options.approver = approve_everything;
    for (mcp_server_options& one : more_servers) {
        if (std::ranges::count(in_force.servers, one.name, &mcp_server_options::name) == 0)
            in_force.servers.push_back(std::move(one));
    }
    const auto report = std::make_shared<problem_handler>(
        [&program](std::string_view line) { program.screen().entry(tone::urgent, "whilst:", line); });
    auto servers = make_mcp_client(executor, std::move(in_force.servers), settings, options,
                                   [report](std::string_view line) { (*report)(line); });
    return {std::move(options),
            std::move(in_force.warnings),
            std::move(saved),
            asked.yes || !in_force.mode_source.empty(),
            asked.yes || asked.flags.contains("--mode"),
            std::move(provider),
            std::move(servers),
            report};
}

awaitable<void> assembled_agent::restore_mode() {
    if (is_mode_given || options.conversation.empty()) co_return;
    conversation_summary past;
    try {
        past = co_await describe_conversation(options.storage, options.conversation);
    } catch (const error&) {
        // The agent is about to open it, and will say what is wrong.
    }
    confinement& sandbox = *options.confinement;
    if (!past.mode || (is_mode_chosen && sandbox.mode() <= *past.mode)) co_return;
    is_mode_chosen = true;
    if (*past.mode == sandbox.mode()) co_return;
    sandbox.set_mode(*past.mode);
    if (past.mode == mode::automatic) checkpoints->set_enabled(true);
    warnings.push_back(fmt::format("the conversation goes on in {} mode; --mode changes that", to_string(*past.mode)));
}

awaitable<void> assembled_agent::start_servers() {
    if (!servers) co_return;
    co_await servers->start();
    servers->add_to(options);
}

awaitable<void> assembled_agent::stop_servers() const {
    if (servers) co_await servers->close();
}

}  // namespace whilst::cli

#include "config/assembly.hpp"

#include "config/governance.hpp"
#include "terminal/approval.hpp"

#include <whilst/store/output_log.hpp>
#include <whilst/tools/standard.hpp>

namespace whilst::cli {
namespace {

event_format event_format_of(const setting& format) {
    if (format.value == "xml") return event_format::xml;
    if (format.value != "json") format.reject("json or xml");
    return event_format::json;
}

}  // namespace

agent_options assemble_agent(const configuration& settings, const std::filesystem::path& workspace) {
    constexpr std::uint64_t million = 1'000'000;
    constexpr std::uint64_t tebibyte = std::uint64_t{1} << 40U;

    agent_options options;
    options.storage.workspace = workspace;
    options.secrets = settings.secrets();
    if (const auto jobs = settings.find({"--max-jobs"})) options.limits.max_jobs = jobs->whole_number(0, million);
    if (const auto timeout = settings.find({"--job-timeout"})) options.limits.job_timeout = timeout->seconds();
    if (const auto bytes = settings.find({"--max-log-bytes"})) {
        options.processes.max_log_bytes = bytes->whole_number(store::output_log::smallest_cap, tebibyte);
    }
    if (const auto turns = settings.find({"--max-turns"})) options.max_turns = turns->whole_number(1, million);
    if (const auto window = settings.find({"--context-tokens"})) {
        options.context_tokens = window->whole_number(0, 1000 * million);
    }
    if (const auto format = settings.find({"--event-format"})) options.event_format = event_format_of(*format);
    if (const auto stall = settings.find({"--stall-after"})) options.processes.stall_after = stall->seconds();

    tools::standard_options standard;
    if (const auto promote = settings.find({"--promote-after"})) standard.shell.promote_after = promote->seconds();
    tools::add_standard(options, standard);
    return options;
}

assembled_agent assemble(const asio::any_io_executor& executor, const invocation& asked) {
    const auto settings = configuration::load(asked.flags, asked.workspace);
    auto options = assemble_agent(settings, asked.workspace);
    auto warnings = govern(options, settings, asked);
    options.model = make_http_model(executor, choose_model(settings));
    options.conversation = asked.conversation;
    if (asked.yes) options.approver = approve_everything;
    return {std::move(options), std::move(warnings)};
}

}  // namespace whilst::cli

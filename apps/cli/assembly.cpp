#include "assembly.hpp"

#include "exit_status.hpp"

#include <whilst/store/output_log.hpp>
#include <whilst/tools/standard.hpp>

#include <fmt/format.h>

namespace whilst::cli {
namespace {

constexpr const char* openai_url = "https://api.openai.com/v1";
constexpr const char* deepseek_url = "https://api.deepseek.com";

url_origin origin_of_setting(const setting& url) {
    try {
        return origin_of(url.value);
    } catch (const error& failure) {
        throw usage_error(fmt::format("{}: {}", url.source, failure.what()));
    }
}

// DeepSeek's key goes to DeepSeek or to this machine, and never to another provider.
bool wants_deepseek(const configuration& settings, const std::optional<url_origin>& origin) {
    if (!settings.find({"DEEPSEEK_API_KEY"})) return false;
    if (origin && origin->host == origin_of(deepseek_url).host) return true;
    return !settings.find({"OPENAI_API_KEY"}) && (!origin || origin->is_loopback);
}

event_format event_format_of(const setting& format) {
    if (format.value == "xml") return event_format::xml;
    if (format.value != "json") format.reject("json or xml");
    return event_format::json;
}

}  // namespace

http_model_options choose_model(const configuration& settings) {
    const auto url = settings.find({"--base-url", "OPENAI_BASE_URL"});
    const auto origin = url ? std::optional(origin_of_setting(*url)) : std::nullopt;
    const bool deepseek = wants_deepseek(settings, origin);
    const auto key = settings.find({deepseek ? "DEEPSEEK_API_KEY" : "OPENAI_API_KEY"});
    const auto name = deepseek ? settings.find({"--model", "DEEPSEEK_MODEL", "OPENAI_MODEL"})
                               : settings.find({"--model", "OPENAI_MODEL"});

    if (url && url->from_workspace && key && !key->from_workspace) {
        throw usage_error(
            fmt::format("{} comes from the workspace, so it is not sent {}.\n"
                        "If you trust that address, give it with --base-url. Or unset the key, and keep one in .env if "
                        "it needs one.",
                        url->source, key->source));
    }

    std::string missing;
    if (!key && !(origin && origin->is_loopback)) {
        missing += url ? "\n  a key: OPENAI_API_KEY"
                       : "\n  a key: OPENAI_API_KEY or DEEPSEEK_API_KEY (a local server at OPENAI_BASE_URL needs none)";
    }
    if (!name || name->value.empty()) {
        missing +=
            deepseek ? "\n  a model: DEEPSEEK_MODEL, OPENAI_MODEL or --model" : "\n  a model: OPENAI_MODEL or --model";
    }
    if (!missing.empty()) {
        throw usage_error(fmt::format(
            "set these in the environment or in the workspace's .env:{}\nwhilst demo works without them.", missing));
    }

    const setting unset;
    const setting default_url{.value = deepseek ? deepseek_url : openai_url};
    return {.base_url = url.value_or(default_url).value,
            .api_key = key.value_or(unset).value,
            .model = name.value_or(unset).value,
            .ca_file = settings.find({"SSL_CERT_FILE"}).value_or(unset).value};
}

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
    if (const auto format = settings.find({"--event-format"})) options.event_format = event_format_of(*format);
    if (const auto stall = settings.find({"--stall-after"})) options.processes.stall_after = stall->seconds();

    tools::standard_options standard;
    if (const auto promote = settings.find({"--promote-after"})) standard.shell.promote_after = promote->seconds();
    tools::add_standard(options, standard);
    return options;
}

}  // namespace whilst::cli

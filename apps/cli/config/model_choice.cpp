#include "config/assembly.hpp"
#include "config/settings_keys.hpp"
#include "exit_status.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace whilst::cli {
namespace {

struct model_provider {
    std::string_view prefix;  ///< Of its own variables.
    std::string_view family;  ///< Of the variables that it falls back on.
    std::string_view url;

    std::string own(std::string_view end) const { return fmt::format("{}_{}", prefix, end); }
    std::string shared(std::string_view end) const { return fmt::format("{}_{}", family, end); }
    bool is_at(const std::optional<url_origin>& origin) const { return origin && origin->host == origin_of(url).host; }
};

constexpr model_provider openai_provider{"OPENAI", "OPENAI", "https://api.openai.com/v1"};
constexpr model_provider deepseek_provider{"DEEPSEEK", "OPENAI", "https://api.deepseek.com"};
constexpr model_provider anthropic_provider{"ANTHROPIC", "ANTHROPIC", "https://api.anthropic.com"};

std::optional<url_origin> origin_of_setting(const std::optional<setting>& url) {
    if (!url) return std::nullopt;
    try {
        return origin_of(url->value);
    } catch (const error& failure) {
        throw usage_error(fmt::format("{}: {}", url->source, failure.what()));
    }
}

model_api api_of_setting(const setting& api) {
    if (api.value == "anthropic") return model_api::anthropic;
    if (api.value == "responses") return model_api::responses;
    if (api.value != "chat") api.reject("chat, anthropic or responses");
    return model_api::chat;
}

// With no API named. Anthropic's key is not sent to an address that was meant for another provider.
bool implies_anthropic(const configuration& settings) {
    const auto origin = origin_of_setting(settings.find({"--base-url"}));
    if (anthropic_provider.is_at(origin)) return true;
    if (settings.find({"OPENAI_API_KEY", "DEEPSEEK_API_KEY"})) return false;
    if (settings.find({"ANTHROPIC_BASE_URL"})) return !origin || origin->is_loopback;
    if (settings.find({"OPENAI_BASE_URL"})) return false;
    return settings.find({"ANTHROPIC_API_KEY"}) && (!origin || origin->is_loopback);
}

// DeepSeek's key goes to DeepSeek or to this machine, and never to another provider.
const model_provider& choose_provider(const configuration& settings, bool is_anthropic,
                                      const std::optional<url_origin>& origin) {
    const auto& usual = is_anthropic ? anthropic_provider : openai_provider;
    if (!settings.find({"DEEPSEEK_API_KEY"})) return usual;
    if (deepseek_provider.is_at(origin)) return deepseek_provider;
    const bool is_only_key = !is_anthropic && !settings.find({"OPENAI_API_KEY"});
    return is_only_key && (!origin || origin->is_loopback) ? deepseek_provider : usual;
}

void guard_key(const setting& url, const setting& key) {
    const bool key_is_private = !key.from_workspace || key.links_outside;
    // A link can lead to another file of the same clone, so its address gets only the key that is beside it.
    if (!url.from_workspace || !key_is_private || url.place == key.place) return;
    throw usage_error(fmt::format(
        "{} comes from the workspace, so it is not sent {}{}.\n"
        "If you trust that address, give it with --base-url. Or unset the key, and keep one in .env if it needs one.",
        url.source, key.source, key.links_outside ? ", which links outside the workspace" : ""));
}

// Naming an API picks a key, and the user's address may have been meant for the other one.
void guard_api(const configuration& settings, const setting& api, const setting& url, const setting& key) {
    const auto for_any_api = settings.find({"--base-url"});
    if (!api.from_workspace || url.from_workspace || !for_any_api || for_any_api->source != url.source) return;
    if ((api.value == "anthropic") == implies_anthropic(settings)) return;
    throw usage_error(
        fmt::format("{} comes from the workspace, and would send {} to {}.\nIf that is right, give --api {}.",
                    api.source, key.source, url.source, api.value));
}

/// The strongest file wins each header and each field.
// A file's headers may hold the credentials for its own address, which no other may be sent.
bool names_another_url(const settings_file& file, const setting& url) {
    const auto* own = file.root.if_contains("base_url");
    const auto bare = [](std::string_view text) { return text.substr(0, text.find_last_not_of('/') + 1); };
    return own != nullptr && own->is_string() && bare(own->get_string()) != bare(url.value);
}

void add_extras(http_model_options& options, const configuration& settings, const setting& url) {
    for (const auto& file : settings.files()) {
        const auto api = api_named_in(file);
        if (!api.empty() && (api == "anthropic") != (options.api == model_api::anthropic)) continue;
        const bool is_its_address = url.place == file.name;
        if (!is_its_address && (file.from_workspace || url.from_workspace || names_another_url(file, url))) continue;
        const auto headers = headers_of(file);
        options.extra_headers.insert(headers.begin(), headers.end());
        if (const auto* body = file.root.if_contains("body"); body != nullptr && body->is_object()) {
            for (const auto& field : body->get_object()) options.extra_body.emplace(field.key(), field.value());
        }
    }
}

void require_key_and_model(const http_model_options& options, const model_provider& provider, bool has_url) {
    const auto is_credential = [](const auto& header) { return !credential_in(header.first, header.second).empty(); };
    const bool needs_no_key = origin_of(options.base_url).is_loopback ||
                              (has_url && std::ranges::any_of(options.extra_headers, is_credential));
    std::string missing;
    if (options.api_key.empty() && !needs_no_key) {
        missing += "\n  a key: " + provider.own("API_KEY");
        if (&provider == &openai_provider) {
            missing += has_url
                           ? " (or ANTHROPIC_API_KEY, with --api anthropic)"
                           : ", ANTHROPIC_API_KEY or DEEPSEEK_API_KEY (a local server at OPENAI_BASE_URL needs none)";
        }
    }
    if (options.model.empty()) missing += fmt::format("\n  a model: {} or --model", provider.own("MODEL"));
    if (missing.empty()) return;
    throw usage_error(fmt::format(
        "set these in the environment or in the workspace's .env:{}\nwhilst demo works without them.", missing));
}

void add_connection_options(http_model_options& options, const configuration& settings) {
    constexpr std::uint64_t most_retries = 1000;
    const setting unset;
    options.proxy_url = settings.find({"https_proxy", "HTTPS_PROXY"}).value_or(unset).value;
    options.no_proxy = settings.find({"no_proxy", "NO_PROXY"}).value_or(unset).value;
    options.ca_file = settings.find({"SSL_CERT_FILE"}).value_or(unset).value;
    if (const auto retries = settings.find({"--max-retries"})) {
        options.max_retries = static_cast<unsigned>(retries->whole_number(0, most_retries));
    }
    if (const auto timeout = settings.find({"--idle-timeout"})) options.idle_timeout = timeout->seconds();
}

}  // namespace

http_model_options choose_model(const configuration& settings) {
    const auto api = settings.find({"--api"});
    const bool is_anthropic = api ? api_of_setting(*api) == model_api::anthropic : implies_anthropic(settings);
    const auto url = settings.find({"--base-url", is_anthropic ? "ANTHROPIC_BASE_URL" : "OPENAI_BASE_URL"});
    const auto& provider = choose_provider(settings, is_anthropic, origin_of_setting(url));
    const auto key = settings.find({provider.own("API_KEY")});
    if (url && key) guard_key(*url, *key);
    if (url && key && api) guard_api(settings, *api, *url, *key);

    const auto& family = is_anthropic ? anthropic_provider : provider;
    const auto model_named = [&](std::string_view flag, std::string_view variable) {
        return settings.find({flag, provider.own(variable), family.shared(variable)}).value_or(setting{}).value;
    };
    const setting address = url.value_or(setting{.value = std::string(provider.url)});
    http_model_options options{.base_url = address.value,
                               .api_key = key.value_or(setting{}).value,
                               .model = model_named("--model", "MODEL"),
                               .fallback_model = model_named("--fallback-model", "FALLBACK_MODEL")};
    if (api) {
        options.api = api_of_setting(*api);
    } else if (is_anthropic) {
        options.api = model_api::anthropic;
    } else if (openai_provider.is_at(origin_of(address.value))) {
        options.api = model_api::responses;
    }
    add_extras(options, settings, address);
    add_connection_options(options, settings);
    require_key_and_model(options, provider, url.has_value());
    return options;
}

}  // namespace whilst::cli

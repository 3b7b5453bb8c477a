#include "apps/cli/assembly/assembly.hpp"
#include "apps/cli/settings/settings_keys.hpp"
#include "apps/cli/terminal/exit_status.hpp"
#include "apps/cli/terminal/input.hpp"

#include <fmt/format.h>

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

// Decides the API if none is named. Anthropic's key is not sent to an address that was meant for another provider.
bool implies_anthropic(const configuration& settings) {
    const auto origin = origin_of_setting(settings.find({"--base-url"}));
    if (anthropic_provider.is_at(origin)) return true;
    if (settings.find({"OPENAI_API_KEY", "DEEPSEEK_API_KEY"})) return false;
    if (settings.find({"ANTHROPIC_BASE_URL"})) return !origin || origin->is_loopback;
    if (settings.find({"OPENAI_BASE_URL"})) return false;
    return settings.find({"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"}) && (!origin || origin->is_loopback);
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
    if (!url.from_workspace || !key_is_private || url.layer_name == key.layer_name) return;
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

bool is_same_address(std::string_view one, std::string_view other) {
    return one.substr(0, one.find_last_not_of('/') + 1) == other.substr(0, other.find_last_not_of('/') + 1);
}

// A file's headers may hold the credentials for its own address, which no other may be sent.
bool names_another_url(const settings_file& file, const setting& url) {
    const auto* own = file.root.if_contains("base_url");
    return own != nullptr && own->is_string() && !is_same_address(own->get_string(), url.value);
}

/// The strongest file wins each header and each field.
void add_extras(http_model_options& options, const configuration& settings, const setting& url) {
    for (const auto& file : settings.files()) {
        if (file.is_claude_codes()) continue;
        const auto api = api_named_in(file);
        if (!api.empty() && (api == "anthropic") != (options.api == model_api::anthropic)) continue;
        const bool is_its_address = url.layer_name == file.name;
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
    throw usage_error(
        fmt::format("run whilst setup, or set these in the environment or in the workspace's .env:{}\nwhilst demo "
                    "works without them.",
                    missing));
}

void add_connection_options(http_model_options& options, const configuration& settings) {
    constexpr std::uint64_t most_retries = 1000;
    settings.fill_route(options);
    if (const auto retries = settings.find({"--max-retries"})) {
        options.max_retries = static_cast<unsigned>(retries->whole_number(0, most_retries));
    }
    if (const auto timeout = settings.find({"--idle-timeout"})) options.idle_timeout = timeout->seconds();
    if (const auto timeout = settings.find({"--progress-timeout"})) options.progress_timeout = timeout->seconds();
    if (const auto effort = settings.find({"--effort"})) {
        options.effort = typed_id(effort->value);
        const auto is_letter = [](char c) { return c >= 'a' && c <= 'z'; };
        if (options.effort.empty() || !std::ranges::all_of(options.effort, is_letter))
            effort->reject("a level such as low, medium or high");
    }
    if (const auto lifetime = settings.find({"--cache-lifetime"}); lifetime && lifetime->value != "auto") {
        if (lifetime->value != "5m" && lifetime->value != "1h") lifetime->reject("auto, 5m or 1h");
        options.cache_lifetime = lifetime->value == "1h" ? cache_lifetime::hour : cache_lifetime::five_minutes;
    }
    for (const auto& file : settings.files()) {
        if (!file.from_workspace && !file.is_claude_codes()) options.prices.merge(prices_of(file));
    }
}

/// OpenAI's newest models reason whilst they call tools only in the Responses format.
model_api usual_api_at(const std::string& url) {
    const std::string host = origin_of(url).host;
    if (anthropic_provider.is_at(origin_of(url))) return model_api::anthropic;
    const bool is_azure = (host.ends_with(".openai.azure.com") || host.ends_with(".cognitiveservices.azure.com")) &&
                          url.find("/deployments/") == std::string::npos;
    const bool is_openai = is_azure || ('.' + host).ends_with(".api.openai.com");
    return is_openai && url.find("/chat/completions") == std::string::npos ? model_api::responses : model_api::chat;
}

// A gateway wants the token, and Anthropic's own key is not for its eyes.
std::optional<setting> key_for(const model_provider& provider, const configuration& settings,
                               const std::optional<setting>& url) {
    if (&provider != &anthropic_provider) return settings.find({provider.own("API_KEY")});
    if (!url || provider.is_at(origin_of_setting(url)))
        return settings.find({"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"});
    return settings.find({"ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"});
}

// A key that is in the environment for some other program is no choice of provider, but one with its model is.
bool saved_provider_holds(const configuration& settings) {
    const auto& saved = settings.saved();
    if (!saved) return false;
    const auto url = settings.find({"--base-url", "OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"});
    if (url)
        return is_same_address(url->value, saved->base_url) &&
               !settings.find({"OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "DEEPSEEK_API_KEY"});
    if (const auto api = settings.find({"--api"})) {
        if ((api->value == "anthropic") != (options_of(*saved, settings).api == model_api::anthropic)) return false;
    }
    const auto is_chosen = [&](const model_provider* one) {
        return key_for(*one, settings, {}) && settings.find({one->own("MODEL"), one->shared("MODEL")});
    };
    return std::ranges::none_of(std::array{&openai_provider, &deepseek_provider, &anthropic_provider}, is_chosen);
}

http_model_options choose_saved(const configuration& settings, model_sources& sources) {
    http_model_options options = options_of(settings.saved().value(), settings);
    const std::string file = saved_provider_path();
    const setting model = settings.find({"--model"}).value_or(setting{.value = options.model, .source = file});
    options.model = model.value;
    options.fallback_model = settings.find({"--fallback-model"}).value_or(setting{}).value;
    if (const auto api = settings.find({"--api"})) options.api = api_of_setting(*api);
    add_extras(options, settings, {.value = options.base_url});
    sources = {file, file, model.source};
    return options;
}

}  // namespace

std::string_view name_of(model_api api) {
    return api == model_api::anthropic ? "anthropic" : api == model_api::responses ? "responses" : "chat";
}

std::vector<std::string> names_of(std::span<const listed_model> models) {
    std::vector<std::string> names(models.size());
    std::ranges::transform(models, names.begin(), &listed_model::name);
    return names;
}

http_model_options options_of(const saved_provider& saved, const configuration& settings) {
    http_model_options options{.base_url = saved.base_url, .api_key = saved.api_key, .model = saved.model};
    options.api =
        saved.api.empty() ? usual_api_at(saved.base_url) : api_of_setting({.value = saved.api, .source = "the API"});
    add_connection_options(options, settings);
    return options;
}

bool names_a_model(const configuration& settings) {
    return settings.saved() || settings.find({"--model", "OPENAI_MODEL", "ANTHROPIC_MODEL", "DEEPSEEK_MODEL"});
}

http_model_options choose_model(const configuration& settings, model_sources* sources) {
    model_sources unwanted;
    model_sources& from = sources != nullptr ? *sources : unwanted;
    if (saved_provider_holds(settings)) return choose_saved(settings, from);

    const auto api = settings.find({"--api"});
    const bool is_anthropic = api ? api_of_setting(*api) == model_api::anthropic : implies_anthropic(settings);
    const auto url = settings.find({"--base-url", is_anthropic ? "ANTHROPIC_BASE_URL" : "OPENAI_BASE_URL"});
    const auto& provider = choose_provider(settings, is_anthropic, origin_of_setting(url));
    const auto key = key_for(provider, settings, url);
    if (url && key) guard_key(*url, *key);
    if (url && key && api) guard_api(settings, *api, *url, *key);

    const auto& family = is_anthropic ? anthropic_provider : provider;
    const auto model_named = [&](std::string_view flag, std::string_view variable) {
        return settings.find({flag, provider.own(variable), family.shared(variable)}).value_or(setting{});
    };
    const setting address = url.value_or(setting{.value = std::string(provider.url), .source = "the default"});
    http_model_options options{.base_url = address.value,
                               .api_key = key.value_or(setting{}).value,
                               .model = model_named("--model", "MODEL").value,
                               .fallback_model = model_named("--fallback-model", "FALLBACK_MODEL").value};
    if (api) {
        options.api = api_of_setting(*api);
    } else if (is_anthropic) {
        options.api = model_api::anthropic;
    } else if (usual_api_at(address.value) == model_api::responses) {
        options.api = model_api::responses;
    }
    from = {address.source, key.value_or(setting{}).source, model_named("--model", "MODEL").source};
    options.is_bearer_token = key && key->name == "ANTHROPIC_AUTH_TOKEN";
    add_extras(options, settings, address);
    add_connection_options(options, settings);
    require_key_and_model(options, provider, url.has_value());
    return options;
}

}  // namespace whilst::cli

#include "apps/cli/settings/settings_keys.hpp"

#include "apps/cli/terminal/input.hpp"

#include <whilst/http_model.hpp>

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/predicate.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace whilst::cli {
namespace {

struct plain_key {
    std::string_view key;
    std::string_view flag;
    bool is_number = false;
    /// For a key that describes one provider: the end of its variables' names.
    std::string_view variable;
};

constexpr std::array plain_keys{
    plain_key{"api", "--api"},
    plain_key{"base_url", "--base-url", false, "_BASE_URL"},
    plain_key{"model", "--model", false, "_MODEL"},
    plain_key{"fallback_model", "--fallback-model", false, "_FALLBACK_MODEL"},
    plain_key{"max_retries", "--max-retries", true},
    plain_key{"idle_timeout", "--idle-timeout", true},
    plain_key{"context_tokens", "--context-tokens", true},
    plain_key{"max_turns", "--max-turns", true},
    plain_key{"max_jobs", "--max-jobs", true},
    plain_key{"max_queued", "--max-queued", true},
    plain_key{"job_timeout", "--job-timeout", true},
    plain_key{"promote_after", "--promote-after", true},
    plain_key{"stall_after", "--stall-after", true},
    plain_key{"max_log_bytes", "--max-log-bytes", true},
    plain_key{"event_format", "--event-format"},
    plain_key{"effort", "--effort"},
    plain_key{"mode", "--mode"},
    plain_key{"cache_lifetime", "--cache-lifetime"},
    plain_key{"progress_timeout", "--progress-timeout", true},
};

constexpr std::array<std::string_view, 9> structured_keys{"executors", "mcpServers",  "sandbox", "add_dir", "headers",
                                                          "body",      "permissions", "hooks",   "$schema"};

[[noreturn]] void reject_unknown_key(const settings_file& file, std::string_view key) {
    if (boost::icontains(key, "key"))
        file.reject(key, "unknown key; an API key belongs in the environment or in .env, or give it to whilst setup");
    std::string known;
    for (const auto& plain : plain_keys) known.append(plain.key).append(", ");
    file.reject(key, fmt::format("unknown key; the keys are {}{}", known, fmt::join(structured_keys, ", ")));
}

/// The value as it would be typed after a flag. Empty means unset.
std::string typed_form(const settings_file& file, const plain_key& plain, const json::value& value) {
    if (value.is_null()) return {};
    if (value.is_string()) return std::string(trimmed(value.get_string()));
    if (!plain.is_number) file.reject(plain.key, "must be a string");
    if (!value.is_number()) file.reject(plain.key, "must be a number");
    return value.is_double() ? fmt::format("{}", value.get_double()) : json::serialize(value);
}

const json::object* object_at(const settings_file& file, std::string_view key) {
    const auto* value = file.root.if_contains(key);
    if (value == nullptr || value->is_null()) return nullptr;
    if (!value->is_object()) file.reject(key, "must be an object");
    return value->if_object();
}

/// The library has the rules, and making a model connects to nothing. Asking it now lets the error name the line.
void check_settings_headers(const settings_file& file) {
    const auto* headers = object_at(file, "headers");
    if (headers == nullptr) return;
    asio::io_context never_run;
    std::map<std::string, int> seen;
    for (const auto& header : *headers) {
        const std::string name(header.key());
        const std::string path = "headers." + name;
        if (!header.value().is_string()) file.reject(path, "must be a string");
        if (++seen[boost::to_lower_copy(name)] > 1) file.reject(path, "the header is given twice");
        try {
            make_http_model(never_run.get_executor(),
                            {.base_url = "http://localhost",
                             .model = "none",
                             .extra_headers = {{name, std::string(header.value().get_string())}}});
        } catch (const error& failure) {
            throw error(failure.code(), fmt::format("{}: {}", file.locate(path), failure.what()));
        }
    }
}

}  // namespace

layer layer_of(const settings_file& file) {
    check_settings_headers(file);
    object_at(file, "body");
    // A file that names an API describes that provider, so its address and models are not used with another's key.
    const std::string api = api_named_in(file);
    const std::string provider = api == "anthropic" ? "ANTHROPIC" : "OPENAI";

    layer made{.place = file.name, .from_workspace = file.from_workspace, .links_outside = file.links_outside};
    for (const auto& member : file.root) {
        const std::string_view key = member.key();
        if (std::ranges::find(structured_keys, key) != structured_keys.end()) continue;
        const auto* const plain = std::ranges::find(plain_keys, key, &plain_key::key);
        if (plain == plain_keys.end()) reject_unknown_key(file, key);
        auto value = typed_form(file, *plain, member.value());
        if (value.empty()) continue;
        const bool is_providers = !api.empty() && !plain->variable.empty();
        const auto name = is_providers ? provider + std::string(plain->variable) : std::string(plain->flag);
        made.values[name] = std::move(value);
        made.sources[name] = fmt::format("{} in {}", key, file.locate(key));
    }
    return made;
}

std::vector<std::string_view> plain_setting_flags() {
    std::vector<std::string_view> flags;
    flags.reserve(plain_keys.size());
    for (const plain_key& plain : plain_keys) flags.push_back(plain.flag);
    return flags;
}

std::string api_named_in(const settings_file& file) {
    const auto* named = file.root.if_contains("api");
    return named != nullptr ? typed_form(file, plain_keys.front(), *named) : "";
}

named_values headers_of(const settings_file& file) {
    named_values headers;
    if (const auto* given = object_at(file, "headers")) {
        for (const auto& header : *given) {
            headers[boost::to_lower_copy(std::string(header.key()))] = trimmed(header.value().as_string());
        }
    }
    return headers;
}

std::string credential_in(std::string_view name, std::string_view value) {
    constexpr std::array<std::string_view, 8> names{"auth",   "key",      "token",      "secret",
                                                    "cookie", "password", "credential", "signature"};
    constexpr std::array<std::string_view, 3> starts{"bearer ", "basic ", "sk-"};
    const bool is_credential = std::ranges::any_of(names, [&](auto sign) { return boost::icontains(name, sign); }) ||
                               std::ranges::any_of(starts, [&](auto sign) { return boost::istarts_with(value, sign); });
    if (!is_credential) return {};
    // Without its scheme, so that the bare token is recognised too.
    const bool has_scheme = std::ranges::count(value, ' ') == 1 && value.find('=') > value.find(' ');
    return std::string(has_scheme ? value.substr(value.find(' ') + 1) : value);
}

}  // namespace whilst::cli

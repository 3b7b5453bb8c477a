#include "apps/cli/settings/settings_keys.hpp"

#include "apps/cli/settings/settings_node.hpp"
#include "apps/cli/terminal/input.hpp"
#include "runtime/net/headers.hpp"
#include "store/base/strings.hpp"

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/erase.hpp>
#include <boost/algorithm/string/predicate.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

namespace whilst::cli {
namespace {

constexpr std::array<std::string_view, 10> structured_keys{"executors", "mcpServers",  "sandbox", "add_dir", "headers",
                                                           "body",      "permissions", "hooks",   "prices",  "$schema"};

std::string key_of(const setting_flag& flag) {
    return boost::replace_all_copy(std::string(flag.name).substr(2), "-", "_");
}

[[noreturn]] void reject_unknown_key(const settings_file& file, std::string_view key) {
    if (boost::icontains(key, "key"))
        file.reject(key, "unknown key; an API key belongs in the environment or in .env, or give it to whilst setup");
    std::string known;
    for (const auto& flag : setting_flags) known.append(key_of(flag)).append(", ");
    file.reject(key, fmt::format("unknown key; the keys are {}{}", known, fmt::join(structured_keys, ", ")));
}

/// The model checks its headers too, but only here can the error name the line.
void check_settings_headers(const settings_file& file) {
    const settings_node headers(file, "headers");
    std::set<std::string> seen;
    for (const std::string& name : headers.keys()) {
        const settings_node header = headers[name];
        if (!header.is_given()) header.reject("must be a string");
        const std::map<std::string, std::string> alone{{name, header.text()}};
        if (!seen.insert(text::lower_case(name)).second) header.reject("the header is given twice");
        try {
            checked_extra_headers(alone);
        } catch (const error& failure) {
            throw error(failure.code(), fmt::format("{}: {}", file.locate("headers." + name), failure.what()));
        }
    }
}

}  // namespace

layer layer_of(const settings_file& file) {
    check_settings_headers(file);
    settings_node(file, "body").keys();
    // A file that names an API describes that provider, so its address and models are not used with another's key.
    const std::string api = api_named_in(file);
    const std::string provider = api == "anthropic" ? "ANTHROPIC_" : "OPENAI_";

    layer made{.layer_name = file.name, .from_workspace = file.from_workspace, .links_outside = file.links_outside};
    for (const auto& member : file.root) {
        const std::string_view key = member.key();
        if (std::ranges::find(structured_keys, key) != structured_keys.end()) continue;
        const auto* const flag = std::ranges::find(setting_flags, key, key_of);
        if (flag == setting_flags.end()) reject_unknown_key(file, key);
        const settings_node given(file, key);
        const bool is_number = flag->value == std::string_view("N") || flag->value == std::string_view("SECONDS");
        std::string value(trimmed(is_number ? given.number_text() : given.text()));
        if (value.empty()) continue;
        const bool is_providers = !api.empty() && (key == "base_url" || key.ends_with("model"));
        const std::string name =
            is_providers ? provider + boost::to_upper_copy(std::string(key), std::locale::classic()) : flag->name;
        made.values[name] = std::move(value);
        made.sources[name] = fmt::format("{} in {}", key, file.locate(key));
    }
    return made;
}

std::string api_named_in(const settings_file& file) {
    return std::string(trimmed(settings_node(file, "api").text()));
}

named_values headers_of(const settings_file& file) {
    named_values headers;
    const settings_node given(file, "headers");
    for (const std::string& name : given.keys()) headers[text::lower_case(name)] = trimmed(given[name].text());
    return headers;
}

std::map<std::string, token_prices> prices_of(const settings_file& file) {
    const auto price = [](const settings_node& given) -> std::optional<double> {
        constexpr double most = 1e6;
        if (!given.is_given()) return std::nullopt;
        const std::string written = given.number_text();
        const auto dollars = text::parse_number<double>(boost::erase_first_copy(std::string(trimmed(written)), "$"));
        if (!dollars || std::isnan(*dollars) || *dollars < 0 || *dollars > most)
            given.reject("must be a price in dollars a million tokens, such as 3.75");
        return dollars;
    };
    std::map<std::string, token_prices> prices;
    const settings_node given(file, "prices");
    for (const std::string& model : given.keys()) {
        const settings_node one = given[model];
        one.require_keys_among({"input", "output", "cache_read", "cache_write"});
        const auto input = price(one["input"]);
        const auto output = price(one["output"]);
        if (!input || !output) one.reject("needs the prices of input and output");
        prices[std::string(trimmed(model))] = {*input, *output, price(one["cache_read"]), price(one["cache_write"])};
    }
    return prices;
}

std::string credential_in(std::string_view name, std::string_view value) {
    constexpr std::array<std::string_view, 8> names{"auth",   "key",      "token",      "secret",
                                                    "cookie", "password", "credential", "signature"};
    constexpr std::array<std::string_view, 3> starts{"bearer ", "basic ", "sk-"};
    const bool is_credential = std::ranges::any_of(names, [&](auto sign) { return boost::icontains(name, sign); }) ||
                               std::ranges::any_of(starts, [&](auto sign) { return boost::istarts_with(value, sign); });
    if (!is_credential) return {};
    // The scheme is dropped, so that the bare token is recognised too.
    const bool has_scheme = std::ranges::count(value, ' ') == 1 && value.find('=') > value.find(' ');
    return std::string(has_scheme ? value.substr(value.find(' ') + 1) : value);
}

}  // namespace whilst::cli

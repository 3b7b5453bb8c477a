#include "apps/cli/settings/configuration.hpp"

#include "apps/cli/settings/settings_keys.hpp"
#include "apps/cli/terminal/console.hpp"
#include "apps/cli/terminal/exit_status.hpp"
#include "apps/cli/terminal/input.hpp"
#include "store/base/descriptor.hpp"
#include "store/base/paths.hpp"
#include "store/base/strings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include <fcntl.h>

namespace whilst::cli {
namespace {

constexpr std::array<std::string_view, 12> model_variables{
    "ANTHROPIC_AUTH_TOKEN",     "OPENAI_API_KEY",    "OPENAI_BASE_URL",    "OPENAI_MODEL",
    "OPENAI_FALLBACK_MODEL",    "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "ANTHROPIC_MODEL",
    "ANTHROPIC_FALLBACK_MODEL", "DEEPSEEK_API_KEY",  "DEEPSEEK_MODEL",     "DEEPSEEK_FALLBACK_MODEL"};

// A variable that is set to nothing, as in a template, counts as unset.
named_values without_blanks(named_values values) {
    for (auto& entry : values) entry.second = std::string(trimmed(entry.second));
    std::erase_if(values, [](const auto& entry) { return entry.second.empty(); });
    return values;
}

layer environment_layer() {
    named_values values;
    const auto take = [&values](const std::string& name) {
        if (const char* value = std::getenv(name.c_str())) values[name] = value;
    };
    for (const auto name : model_variables) take(std::string(name));
    // These never come from .env: a workspace must not choose where requests go or whom TLS trusts.
    for (const char* name : {"SSL_CERT_FILE", "HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy"}) take(name);
    return {.layer_name = "the environment", .values = without_blanks(std::move(values))};
}

// A folder named .env is usually a Python environment, and a pipe would never end.
bool is_file_to_read(const std::filesystem::path& file) {
    std::error_code ignored;
    return std::filesystem::is_regular_file(file, ignored);
}

std::string read_configuration_file(const std::filesystem::path& file) {
    const store::descriptor opened(::open(file.c_str(), O_RDONLY | O_CLOEXEC));
    if (!opened) {
        throw usage_error(fmt::format("cannot read {}: {}", file.string(), std::generic_category().message(errno)));
    }
    return read_text(opened.get(), file.string(), 1);
}

bool leads_outside(const std::filesystem::path& file, const std::filesystem::path& workspace) {
    std::error_code unresolved;
    return !lies_in(canonical(file, unresolved), canonical(workspace, unresolved));
}

layer dotenv_layer(const std::filesystem::path& workspace) {
    const auto file = workspace / ".env";
    if (!is_file_to_read(file)) return {};
    return {.layer_name = ".env",
            .from_workspace = true,
            .links_outside = leads_outside(file, workspace),
            .values = without_blanks(parse_dotenv(read_configuration_file(file), model_variables)),
            .is_dotenv = true};
}

/// The files to read, the strongest first. One that is reached in two ways is read once.
std::vector<settings_file> find_settings_files(const std::optional<setting>& named,
                                               const std::filesystem::path& workspace) {
    std::vector<settings_file> files;
    if (named) files.push_back({.path = named->value, .name = named->value});
    const auto is_new = [&files](const std::filesystem::path& path) {
        std::error_code ignored;
        const auto is_same = [&](const auto& file) { return std::filesystem::equivalent(file.path, path, ignored); };
        return is_file_to_read(path) && std::ranges::none_of(files, is_same);
    };
    // A link must not turn the user's own file into the workspace's.
    const auto users = user_settings_path();
    const bool has_users = is_new(users);
    if (has_users) files.push_back({.path = users, .name = users.string()});
    for (const char* name : workspace_settings_names) {
        const auto path = workspace / name;
        if (!is_new(path)) continue;
        files.insert(files.end() - (has_users ? 1 : 0), {.path = path,
                                                         .name = path.lexically_normal().string(),
                                                         .name_in_workspace = name,
                                                         .from_workspace = true,
                                                         .links_outside = leads_outside(path, workspace)});
    }
    return files;
}

std::string source_in(const layer& from, std::string_view name) {
    if (const auto given = from.sources.find(name); given != from.sources.end()) return given->second;
    return from.layer_name.empty() ? std::string(name) : fmt::format("{} in {}", name, from.layer_name);
}

std::optional<double> seconds_with_unit(std::string_view text) {
    constexpr std::string_view units = "smhd";
    constexpr std::array<double, 4> unit_seconds{1, 60, 60 * 60, 24 * 60 * 60};
    const std::size_t unit = text.empty() ? std::string_view::npos : units.find(text.back());
    const auto number = text::parse_number<double>(text.substr(0, text.size() - 1));
    if (unit == std::string_view::npos || !number) return std::nullopt;
    return *number * unit_seconds.at(unit);
}

}  // namespace

std::filesystem::path user_settings_path() {
    if (const auto folder = path_in_variable("XDG_CONFIG_HOME"); !folder.empty())
        return folder / "whilst/settings.json";
    const auto home = path_in_variable("HOME");
    return home.empty() ? home : home / ".config/whilst/settings.json";
}

std::uint64_t setting::whole_number(std::uint64_t least, std::uint64_t most) const {
    const auto number = text::parse_number<std::uint64_t>(value);
    if (!number || *number < least || *number > most) reject(fmt::format("a whole number from {} to {}", least, most));
    return *number;
}

std::chrono::milliseconds setting::seconds() const {
    constexpr double year = 365.0 * 24 * 60 * 60;
    const double number = text::parse_number<double>(value).value_or(seconds_with_unit(value).value_or(0));
    const bool in_range = number > 0 && number <= year;
    if (!in_range) reject(fmt::format("a number of seconds above 0 and up to {:.0f}, or a time such as 5m", year));
    const auto rounded = std::chrono::round<std::chrono::milliseconds>(std::chrono::duration<double>(number));
    return std::max(rounded, std::chrono::milliseconds(1));
}

std::chrono::milliseconds setting::age() const {
    constexpr double most = 1e12;
    if (value == "0") return {};
    const double number = seconds_with_unit(value).value_or(-1);
    const bool valid = number >= 0 && number <= most;
    if (!valid) reject("a number and a unit, such as 30s, 90m, 12h or 7d");
    return std::chrono::round<std::chrono::milliseconds>(std::chrono::duration<double>(number));
}

void setting::reject(std::string_view expected) const {
    throw usage_error(fmt::format("{} must be {}, not \"{}\"", source, expected, excerpt(value)));
}

configuration configuration::load(named_values flags, const std::filesystem::path& workspace) {
    if (std::error_code ignored; !std::filesystem::is_directory(workspace, ignored)) {
        throw usage_error(fmt::format("the workspace \"{}\" is not a folder", workspace.string()));
    }
    configuration loaded({{.values = std::move(flags)}, environment_layer(), dotenv_layer(workspace)});
    for (auto& file : find_settings_files(loaded.find({"--settings"}), workspace)) {
        file.text = read_configuration_file(file.path);
        loaded.add(std::move(file));
    }
    loaded.saved_ = load_provider();
    return loaded;
}

configuration configuration::of_environment() {
    return configuration(std::vector{environment_layer()});
}

void configuration::add(settings_file file) {
    try {
        file.parse();
    } catch (const error&) {
        // A list of servers holds no guard, so a mistake in one need not stop whilst.
        if (!file.lists_only_servers()) throw;
        file.flaw = std::current_exception();
    }
    if (!file.is_claude_codes() && !file.lists_only_servers()) layers_.push_back(layer_of(file));
    files_.push_back(std::move(file));
}

std::optional<setting> configuration::find(std::initializer_list<std::string_view> names) const {
    for (const auto& from : layers_) {
        for (const auto name : names) {
            const auto found = from.values.find(name);
            if (found == from.values.end()) continue;
            if (const auto flaw = from.is_dotenv ? flaw_in_dotenv_value(found->second) : ""; !flaw.empty()) {
                throw usage_error(fmt::format("{} {}", source_in(from, name), flaw));
            }
            return setting{.value = found->second,
                           .name = std::string(name),
                           .source = source_in(from, name),
                           .layer_name = from.layer_name,
                           .from_workspace = from.from_workspace,
                           .links_outside = from.links_outside};
        }
    }
    return std::nullopt;
}

std::vector<std::string> configuration::secrets() const {
    std::vector<std::string> keys;
    for (const auto& from : layers_) {
        for (const auto& [name, value] : from.values) {
            if (name.ends_with("_API_KEY") || name.ends_with("_AUTH_TOKEN")) keys.push_back(value);
        }
    }
    if (saved_ && !saved_->api_key.empty()) keys.push_back(saved_->api_key);
    for (const auto& file : files_) {
        if (file.is_claude_codes()) continue;
        for (const auto& [name, value] : headers_of(file)) {
            if (auto credential = credential_in(name, value); !credential.empty())
                keys.push_back(std::move(credential));
        }
    }
    return keys;
}

std::vector<std::string> configuration::secrets_of(const std::filesystem::path& workspace) {
    auto readable = of_environment();
    try_to([&] { readable.layers_.push_back(dotenv_layer(workspace)); });
    try_to([&] { readable.saved_ = load_provider(); });
    for (auto& file : find_settings_files(std::nullopt, workspace)) {
        try_to([&] {
            file.text = read_configuration_file(file.path);
            readable.add(file);
        });
    }
    return readable.secrets();
}

}  // namespace whilst::cli

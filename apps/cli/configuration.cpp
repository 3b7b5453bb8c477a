#include "configuration.hpp"

#include "exit_status.hpp"
#include "input.hpp"

#include <whilst/store/descriptor.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>

#include <fcntl.h>

namespace whilst::cli {
namespace {

constexpr std::array<std::string_view, 6> model_variables{"OPENAI_API_KEY",   "OPENAI_BASE_URL", "OPENAI_MODEL",
                                                          "DEEPSEEK_API_KEY", "DEEPSEEK_MODEL",  "ANTHROPIC_API_KEY"};

// A variable that is set to nothing, as in a template, counts as unset.
named_values without_blanks(named_values values) {
    for (auto& entry : values) entry.second = std::string(trimmed(entry.second));
    std::erase_if(values, [](const auto& entry) { return entry.second.empty(); });
    return values;
}

named_values read_environment() {
    named_values values;
    const auto take = [&values](const std::string& name) {
        if (const char* value = std::getenv(name.c_str())) values[name] = value;
    };
    for (const auto name : model_variables) take(std::string(name));
    // Never from .env: a workspace must not choose whom TLS trusts.
    take("SSL_CERT_FILE");
    return values;
}

named_values read_dotenv(const std::filesystem::path& file) {
    // A folder of this name is usually a Python environment.
    if (std::error_code ignored; !std::filesystem::is_regular_file(file, ignored)) return {};
    const store::descriptor opened(::open(file.c_str(), O_RDONLY | O_CLOEXEC));
    if (!opened) {
        throw usage_error(fmt::format("cannot read {}: {}", file.string(), std::generic_category().message(errno)));
    }
    return parse_dotenv(read_text(opened.get(), file.string(), 1), model_variables);
}

template <typename Number>
std::optional<Number> parse_number(std::string_view text) {
    Number number{};
    const auto* const end = text.data() + text.size();
    const auto parsed = std::from_chars(text.data(), end, number);
    if (parsed.ec != std::errc{} || parsed.ptr != end) return std::nullopt;
    return number;
}

}  // namespace

std::uint64_t setting::whole_number(std::uint64_t least, std::uint64_t most) const {
    const auto number = parse_number<std::uint64_t>(value);
    if (!number || *number < least || *number > most) reject(fmt::format("a whole number from {} to {}", least, most));
    return *number;
}

std::chrono::milliseconds setting::seconds() const {
    constexpr double year = 365.0 * 24 * 60 * 60;
    const double number = parse_number<double>(value).value_or(0);
    const bool in_range = number > 0 && number <= year;
    if (!in_range) reject(fmt::format("a number of seconds above 0 and up to {:.0f}", year));
    const auto rounded = std::chrono::round<std::chrono::milliseconds>(std::chrono::duration<double>(number));
    return std::max(rounded, std::chrono::milliseconds(1));
}

std::chrono::milliseconds setting::age() const {
    constexpr std::string_view units = "smhd";
    constexpr std::array<double, 4> unit_seconds{1, 60, 60 * 60, 24 * 60 * 60};
    constexpr double most = 1e9;
    if (value == "0") return {};
    const std::size_t unit = value.empty() ? std::string_view::npos : units.find(value.back());
    const double number = parse_number<double>(std::string_view(value).substr(0, value.size() - 1)).value_or(-1);
    const bool valid = unit != std::string_view::npos && number >= 0 && number <= most;
    if (!valid) reject("a number and a unit, such as 30s, 90m, 12h or 7d");
    return std::chrono::round<std::chrono::milliseconds>(std::chrono::duration<double>(number * unit_seconds.at(unit)));
}

void setting::reject(std::string_view expected) const {
    throw usage_error(fmt::format("{} must be {}, not \"{}\"", source, expected, value));
}

configuration configuration::load(named_values flags, const std::filesystem::path& workspace) {
    if (std::error_code ignored; !std::filesystem::is_directory(workspace, ignored)) {
        throw usage_error(fmt::format("the workspace \"{}\" is not a folder", workspace.string()));
    }
    return configuration({
        {.values = std::move(flags)},
        {.place = "the environment", .values = without_blanks(read_environment())},
        {.place = ".env", .from_workspace = true, .values = without_blanks(read_dotenv(workspace / ".env"))},
    });
}

std::optional<setting> configuration::find(std::initializer_list<std::string_view> names) const {
    for (const auto& from : layers_) {
        for (const auto name : names) {
            const auto found = from.values.find(name);
            if (found == from.values.end()) continue;
            return setting{.value = found->second,
                           .source = from.place.empty() ? found->first : fmt::format("{} in {}", name, from.place),
                           .from_workspace = from.from_workspace};
        }
    }
    return std::nullopt;
}

std::vector<std::string> configuration::secrets() const {
    std::vector<std::string> keys;
    for (const auto& from : layers_) {
        for (const auto& [name, value] : from.values) {
            if (name.ends_with("_API_KEY")) keys.push_back(value);
        }
    }
    return keys;
}

std::vector<std::string> configuration::secrets_of(const std::filesystem::path& workspace) {
    try {
        return load({}, workspace).secrets();
    } catch (const error&) {
        return configuration({{.values = without_blanks(read_environment())}}).secrets();
    }
}

}  // namespace whilst::cli

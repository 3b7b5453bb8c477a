#pragma once

#include "apps/cli/settings/dotenv.hpp"
#include "apps/cli/settings/private_files.hpp"
#include "apps/cli/settings/settings_file.hpp"

#include <array>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <optional>
#include <string>
#include <vector>

namespace whilst::cli {

/// One source of settings.
struct layer {
    std::string layer_name;       ///< For messages, such as `the environment`. Empty for flags, whose names say enough.
    bool from_workspace = false;  ///< A cloned repository may have written it.
    bool links_outside = false;   ///< It is the workspace's, but its content is elsewhere and may be private.
    named_values values;
    bool is_dotenv = false;  ///< Its values may be meant for another program, so each is checked only when it is used.
    named_values sources;    ///< How messages speak of a value, where its name would not do.
};

/// A value, and where it came from.
struct setting {
    std::string value;
    std::string name;        ///< The flag or the variable that it was found under.
    std::string source;      ///< Such as `--model` or `OPENAI_MODEL in .env`.
    std::string layer_name;  ///< Its layer's, as are the next two.
    bool from_workspace = false;
    bool links_outside = false;

    /// These throw a `usage_error` that names the source.
    std::uint64_t whole_number(std::uint64_t least, std::uint64_t most) const;
    std::chrono::milliseconds seconds() const;
    /// A number and a unit, `s`, `m`, `h` or `d`. Only 0 needs none.
    std::chrono::milliseconds age() const;
    [[noreturn]] void reject(std::string_view expected) const;
};

/// The workspace's own settings files, the strongest first.
inline constexpr std::array workspace_settings_names{"whilst.json", ".claude/settings.local.json",
                                                     ".claude/settings.json", ".mcp.json"};

/// Where the user's own settings file is, if it exists. Empty if there is no home folder.
std::filesystem::path user_settings_path();

class configuration {
public:
    /// The strongest layer comes first.
    explicit configuration(std::vector<layer> layers) : layers_(std::move(layers)) {}

    /// Flags, the environment, the workspace's `.env`, the file that `--settings` names, the workspace's `whilst.json`
    /// and the user's settings. It writes nothing and leaves the environment as it is.
    static configuration load(named_values flags, const std::filesystem::path& workspace);
    /// The environment alone.
    static configuration of_environment();

    /// Parses `file` and adds it as the weakest layer. Throws `usage_error`.
    void add(settings_file file);
    /// The settings files that exist, the strongest first.
    const std::vector<settings_file>& files() const { return files_; }

    const std::optional<saved_provider>& saved() const { return saved_; }

    /// The setting from the strongest layer that has it under any of `names`.
    std::optional<setting> find(std::initializer_list<std::string_view> names) const;
    /// Gives a model's or an MCP client's `options` the user's proxy and certificates.
    void fill_route(auto& options) const {
        options.proxy_url = find({"https_proxy", "HTTPS_PROXY"}).value_or(setting{}).value;
        options.no_proxy = find({"no_proxy", "NO_PROXY"}).value_or(setting{}).value;
        options.ca_file = find({"SSL_CERT_FILE"}).value_or(setting{}).value;
    }

    /// Every model key and header credential in any layer, in use or not.
    std::vector<std::string> secrets() const;

    /// The same, for a command that needs no model, and so is not stopped by a file that cannot be read.
    static std::vector<std::string> secrets_of(const std::filesystem::path& workspace);

private:
    std::vector<layer> layers_;
    std::vector<settings_file> files_;
    std::optional<saved_provider> saved_;
};

}  // namespace whilst::cli

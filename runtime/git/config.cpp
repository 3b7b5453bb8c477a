#include "runtime/git/config.hpp"

#include "store/base/paths.hpp"
#include "store/base/strings.hpp"

#include <whilst/glob.hpp>

namespace whilst::git {
namespace {

using std::filesystem::path;

std::string config_value(std::string_view written) {
    std::string value;
    bool is_quoted = false;
    for (std::size_t at = 0; at < written.size() && (is_quoted || (written[at] != '#' && written[at] != ';')); ++at) {
        if (written[at] == '"') {
            is_quoted = !is_quoted;
        } else {
            value += written[written[at] == '\\' && at + 1 < written.size() ? ++at : at];
        }
    }
    return std::string(text::strip(value));
}

bool is_included(const std::string& section, const repository& found) {
    constexpr std::string_view start = "includeif \"gitdir:";
    if (!text::lower_case(section).starts_with(start)) return text::lower_case(section) == "include";
    std::string pattern = with_home(section.substr(start.size(), section.size() - start.size() - 1));
    if (pattern.ends_with('/')) pattern += "**";
    pattern = pattern.starts_with('/') ? pattern.substr(1) : "**/" + pattern;
    return glob_pattern(pattern, glob_pattern::braces::literal).matches(found.own_folder.native().substr(1));
}

/// `files_left` ends a loop of includes.
void apply_config(const path& file, const repository& found, settings& into, int& files_left) {
    if (--files_left < 0) return;
    for (const auto& [section, key, value] : read_config(file)) {
        const std::string name = text::lower_case(section) + '.' + key;
        if (name == "core.excludesfile") into.excludes_file = found.root / with_home(value);
        if (name == "extensions.objectformat") into.hash_size = value == "sha256" ? 32 : 20;
        if (name == "core.ignorecase") {
            const std::string word = text::lower_case(value);
            into.ignores_case = word == "true" || word == "yes" || word == "on" || word == "1";
        }
        if (key == "path" && is_included(section, found)) {
            apply_config(file.parent_path() / with_home(value), found, into, files_left);
        }
    }
}

}  // namespace

std::vector<config_entry> read_config(const path& file) {
    const std::string content = read_start_if_able(file);
    std::vector<config_entry> entries;
    std::string section;
    for (std::string_view rest = content; !rest.empty();) {
        std::string_view line = text::strip(text::take_field(rest, '\n'));
        if (line.starts_with('[')) section = text::take_field(line, ']').substr(1);
        const bool has_value = line.find('=') != std::string_view::npos;
        const std::string key = text::lower_case(text::strip(text::take_field(line, '=')));
        if (!key.empty()) entries.push_back({section, key, has_value ? config_value(line) : "true"});
    }
    return entries;
}

settings settings_of(const repository& found) {
    const path users = path(variable_or("XDG_CONFIG_HOME", with_home("~/.config"))) / "git";
    settings made{.excludes_file = users / "ignore"};
    int files_left = 32;
    for (const path& file : std::initializer_list<path>{
             variable_or("GIT_CONFIG_SYSTEM", "/etc/gitconfig"), variable_or("GIT_CONFIG_GLOBAL", users / "config"),
             variable_or("GIT_CONFIG_GLOBAL", with_home("~/.gitconfig")), found.shared_folder / "config",
             found.own_folder / "config.worktree"}) {
        apply_config(file, found, made, files_left);
    }
    return made;
}

}  // namespace whilst::git

#include "runtime/git/repository.hpp"

#include "store/base/encoding.hpp"
#include "store/base/paths.hpp"
#include "tools/files/input_file.hpp"

#include <whilst/error.hpp>
#include <whilst/glob.hpp>

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/trim.hpp>

#include <sstream>

namespace whilst::tools::files {
namespace {

using std::filesystem::path;

std::string variable_or(const char* name, const std::string& absent) {
    const char* value = std::getenv(name);
    return value != nullptr && *value != '\0' ? value : absent;
}

std::string without_blanks(const std::string& text) {
    return boost::trim_copy(text, std::locale::classic());
}

std::string in_lower_case(const std::string& text) {
    return boost::to_lower_copy(text, std::locale::classic());
}

std::string read_if_able(const path& name) {
    try {
        return read_git_file(name);
    } catch (const error&) {
        return {};
    }
}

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
    return without_blanks(value);
}

class config_reader {
public:
    explicit config_reader(const repository& found) : repository_(found) {}

    void read(const path& file) {
        constexpr int most_files = 32;
        if (++files_read_ > most_files) return;
        std::istringstream lines(read_if_able(file));
        std::string section;
        for (std::string line; std::getline(lines, line);) {
            line = without_blanks(line);
            if (const auto close = line.find(']'); line.starts_with('[') && close != std::string::npos) {
                section = line.substr(1, close - 1);
                line.erase(0, close + 1);
            }
            const auto sign = line.find('=');
            const std::string value = sign == std::string::npos ? "true" : config_value(line.substr(sign + 1));
            take(section, in_lower_case(without_blanks(line.substr(0, sign))), value, file);
        }
    }

    git_settings settings;

private:
    void take(const std::string& section, const std::string& key, const std::string& value, const path& file) {
        const std::string name = in_lower_case(section) + '.' + key;
        if (name == "core.excludesfile") settings.excludes_file = repository_.root / with_home(value);
        if (name == "extensions.objectformat") settings.hash_size = value == "sha256" ? 32 : 20;
        if (name == "core.ignorecase") {
            const std::string word = in_lower_case(value);
            settings.ignores_case = word == "true" || word == "yes" || word == "on" || word == "1";
        }
        if (key == "path" && (name == "include.path" || includes_us(section))) {
            read(file.parent_path() / with_home(value));
        }
    }

    bool includes_us(const std::string& section) const {
        constexpr std::string_view start = "includeif \"gitdir:";
        if (!in_lower_case(section).starts_with(start)) return false;
        std::string pattern = with_home(section.substr(start.size(), section.size() - start.size() - 1));
        if (pattern.ends_with('/')) pattern += "**";
        pattern = pattern.starts_with('/') ? pattern.substr(1) : "**/" + pattern;
        return glob_pattern(pattern, glob_pattern::braces::literal).matches(repository_.own_folder.native().substr(1));
    }

    const repository& repository_;
    int files_read_ = 0;
};

}  // namespace

std::optional<repository> repository_at(const path& folder) {
    constexpr std::string_view pointer = "gitdir:";
    std::error_code missing;
    path own = folder / ".git";
    if (is_regular_file(own, missing)) {
        const std::string text = read_if_able(own);
        if (!text.starts_with(pointer)) return std::nullopt;
        own = (folder / without_blanks(text.substr(pointer.size()))).lexically_normal();
    }
    if (!is_directory(own, missing)) return std::nullopt;
    return repository{folder, own, own / without_blanks(read_if_able(own / "commondir"))};
}

std::optional<repository> repository_around(path folder) {
    for (;; folder = folder.parent_path()) {
        if (auto found = repository_at(folder); found || !folder.has_relative_path()) return found;
    }
}

git_settings settings_of(const repository& found) {
    const path users = path(variable_or("XDG_CONFIG_HOME", with_home("~/.config"))) / "git";
    config_reader reader(found);
    reader.settings.excludes_file = users / "ignore";
    reader.read(variable_or("GIT_CONFIG_SYSTEM", "/etc/gitconfig"));
    reader.read(variable_or("GIT_CONFIG_GLOBAL", users / "config"));
    reader.read(variable_or("GIT_CONFIG_GLOBAL", with_home("~/.gitconfig")));
    reader.read(found.shared_folder / "config");
    reader.read(found.own_folder / "config.worktree");
    return std::move(reader.settings);
}

std::string read_git_file(const path& name) {
    constexpr std::size_t largest = std::size_t{1} << 20U;
    std::error_code missing;
    if (!is_regular_file(name, missing)) return {};
    const input_file file({canonical(name, missing), name});
    if (file.size() > largest) throw error(errc::invalid_arguments, name.native() + " is over 1 MiB");
    const std::string_view mark = text::mark_of(text::encoding::utf8);
    return file.read(file.read(0, mark.size()) == mark ? mark.size() : 0, largest);
}

}  // namespace whilst::tools::files

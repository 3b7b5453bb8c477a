#include "runtime/policy/modes/named_files.hpp"

#include "runtime/policy/shell/shell_reach.hpp"
#include "store/base/paths.hpp"
#include "store/base/strings.hpp"

#include <whilst/glob.hpp>
#include <whilst/rules.hpp>
#include <whilst/text.hpp>

#include <fmt/format.h>

#include <dirent.h>

namespace whilst {
namespace {

bool has_wildcard(std::string_view pattern) {
    const std::size_t last_bracket = pattern.rfind(']') + 1;
    for (std::size_t at = 0; at < pattern.size(); at += pattern[at] == '\\' ? 2 : 1) {
        if (pattern[at] == '*' || pattern[at] == '?' || (pattern[at] == '[' && at < last_bracket)) return true;
    }
    return false;
}

/// Expands wildcards as bash does. It holds the loop, so all its searches share one budget, in about microseconds.
class file_finder {
public:
    explicit file_finder(std::string home) : home_(std::move(home)) {}

    /// The files that exist, with their links resolved. Some are missing once the budget is spent.
    std::set<std::string> find(const std::string& base, std::string_view pattern) {
        const bool is_from_home = pattern.starts_with("~/");
        const bool wants_folders = pattern.ends_with('/');
        std::set<std::string> found{is_from_home ? home_ : pattern.starts_with('/') ? "/" : base};
        pattern.remove_prefix(is_from_home ? 2 : 0);
        while (!pattern.empty() && !found.empty()) found = step(found, text::take_field(pattern, '/'));
        return wants_folders ? step(found, ".") : found;
    }

    bool spend(std::size_t cost) { return (spent_ += cost) <= budget; }
    bool is_spent() const { return spent_ > budget; }

private:
    static constexpr std::size_t budget = 40'000;
    static constexpr std::size_t longest_wild_name = 512;

    std::set<std::string> step(const std::set<std::string>& folders, std::string_view part) {
        std::set<std::string> found;
        for (const std::string& folder : folders) {
            // What an expansion gives is not known.
            if (!spend(1 + part.size() / 64) || part.find(shell_syntax::expansion_mark) != std::string_view::npos)
                break;
            // Bash keeps a pattern that matches nothing as it is written.
            add(folder, shell_syntax::bare_text(part), found);
            if (has_wildcard(part)) add_matches(folder, part, found);
        }
        return found;
    }

    void add_matches(const std::string& folder, std::string_view part, std::set<std::string>& found) {
        if (!spend(part.size() > longest_wild_name ? budget : 8)) return;
        const glob_pattern wanted(part, glob_pattern::braces::literal);
        const std::unique_ptr<DIR, int (*)(DIR*)> stream(::opendir(folder.c_str()), ::closedir);
        while (const dirent* entry = stream ? ::readdir(stream.get()) : nullptr) {
            const std::string_view name = &entry->d_name[0];
            if (!spend(1 + part.size() * name.size() / 128)) return;
            if ((part.starts_with('.') || !name.starts_with('.')) && wanted.matches(name)) add(folder, name, found);
        }
    }

    void add(const std::string& folder, std::string_view name, std::set<std::string>& found) {
        if (!spend(3)) return;
        std::string file = fmt::format("{}/{}", folder == "/" ? "" : folder, name);
        std::error_code missing;
        const auto facts = std::filesystem::symlink_status(file, missing);
        const bool is_indirect = is_symlink(facts) || name.empty() || name == "." || name == "..";
        if (!missing && is_indirect && spend(16)) file = std::filesystem::canonical(file, missing);
        if (!missing) found.insert(std::move(file));
    }

    std::string home_;
    std::size_t spent_ = 0;
};

class file_judge {
public:
    file_judge(const policy& rules, std::string workspace, std::string home)
        : rules_(rules), workspace_(std::move(workspace)), finder_(std::move(home)) {}

    ruling judge(std::string_view command) && {
        const auto reach = shell_syntax::reach_of(shell_syntax::read_script(command));
        for (const auto& line : reach.lines) {
            if (!line.text.starts_with(std::string_view("cd\0", 3))) continue;
            const std::string folder = line.text.substr(line.text.rfind('\0') + 1) + '/';
            bases_.merge(finder_.find(workspace_, literal_path_pattern(folder)));
        }
        for (const std::string_view pattern : reach.patterns) {
            judge_matches(pattern);
            if (const auto sign = pattern.find('='); sign != std::string_view::npos)
                judge_matches(pattern.substr(sign + 1));
        }
        if (!reach.is_whole || finder_.is_spent()) return judge_unchecked();
        // Another program may take a word of quoted text for a file's name. That is a guess, so its limit asks nothing.
        for (const std::string& word : words_in_command(command)) {
            const std::string pattern = reach.pipes_to_shell ? word : literal_path_pattern(word);
            if (!reach.patterns.contains(pattern)) judge_matches(pattern);
        }
        return strictest_;
    }

private:
    void judge_matches(std::string_view pattern) {
        for (const std::string& base : bases_) {
            if (pattern.empty() || finder_.is_spent()) return;
            for (const std::string& file : finder_.find(base, pattern)) {
                if (judged_.insert(file).second && finder_.spend(6)) judge_file(file);
            }
        }
    }

    void judge_file(const std::string& file) {
        const std::string name = relative_if_inside(file, workspace_);
        const ruling said = rules_({.effect = effect::reads, .subject = name});
        std::error_code missing;
        // A folder named .env is a Python environment.
        if (said.permission <= strictest_.permission ||
            (!said.by_rule && !std::filesystem::is_regular_file(file, missing)))
            return;
        const std::string why = said.by_rule ? "which is " + said.reason : "which may hold secrets";
        strictest_ = {said.permission, fmt::format("the command names {}, {}", text::valid_utf8(name), why), true};
    }

    /// A read with no subject stands for one of any file.
    ruling judge_unchecked() const {
        const ruling said = rules_({.effect = effect::reads});
        if (strictest_.permission == permission::deny || (said.by_rule && said.permission == permission::allow))
            return strictest_;
        return {permission::ask, "the command is too long, or matches too many files, to check which it names", true,
                said.may_be_denied || said.permission == permission::deny};
    }

    const policy& rules_;
    std::string workspace_;
    file_finder finder_;
    std::set<std::string> bases_{workspace_};  ///< Where the command may be, after any `cd`.
    std::set<std::string> judged_;
    ruling strictest_{permission::allow};
};

}  // namespace

ruling judge_named_files(const action& command, const policy& rules, const std::filesystem::path& workspace,
                         const std::filesystem::path& home) {
    return file_judge(rules, workspace, without_links(home)).judge(command.subject);
}

}  // namespace whilst

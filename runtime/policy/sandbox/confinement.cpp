#include "policy/sandbox/sandbox_paths.hpp"

#include <whilst/rules.hpp>
#include <whilst/system.hpp>
#include <whilst/text.hpp>

#include <fmt/format.h>

#include <array>

#include <glob.h>

namespace whilst {
namespace {

constexpr std::array<std::string_view, 3> mode_names{"plan", "ask", "auto"};
// Below it, no file can be moved between folders.
constexpr int lowest_usable_level = 2;
constexpr std::size_t most_words_examined = 512;

std::vector<std::string> expand(const std::string& pattern) {
    glob_t found{};
    std::vector<std::string> files;
    if (::glob(pattern.c_str(), GLOB_NOSORT | GLOB_BRACE, nullptr, &found) == 0) {
        files.assign(found.gl_pathv, found.gl_pathv + std::min(found.gl_pathc, most_words_examined));
    }
    ::globfree(&found);
    return files;
}

std::vector<std::string> files_named_by(const std::string& word, const std::filesystem::path& base,
                                        const std::filesystem::path& home) {
    const bool is_from_home = word.starts_with("~/");
    const std::string folder =
        word.starts_with('/') ? "" : literal_path_pattern((is_from_home ? home : base).native()) + '/';
    if (word.size() > 1024) return {};
    const std::string pattern = word.substr(is_from_home ? 2 : 0);
    // Folder by folder, since all at once could take the whole tree to expand.
    const std::size_t wild = pattern.find('/', pattern.find_first_of("*?["));
    std::vector<std::string> files = expand(folder + pattern.substr(0, wild));
    for (std::size_t from = wild; from != std::string::npos;) {
        const std::size_t to = pattern.find('/', from + 1);
        std::vector<std::string> deeper;
        for (const std::string& above : files) {
            if (deeper.size() >= most_words_examined) break;
            std::ranges::move(expand(literal_path_pattern(above) + pattern.substr(from, to - from)),
                              std::back_inserter(deeper));
        }
        files = std::move(deeper);
        from = to;
    }
    return files;
}

/// The strictest that the rules say of reading any file that the command names.
ruling judge_named_files(const action& command, const policy& rules, const std::filesystem::path& workspace,
                         const std::filesystem::path& home) {
    const auto words = words_in_command(command.subject);
    std::vector<std::filesystem::path> bases{workspace};
    std::error_code missing;
    for (const std::string& word : words) {
        if (words.contains("cd") && bases.size() < 4 && is_directory(workspace / word, missing))
            bases.push_back(workspace / word);
    }
    std::vector<std::string> files;
    for (std::size_t count = 0; const std::string& word : words) {
        if (++count > 16 * most_words_examined || files.size() > 4 * most_words_examined) break;
        for (const auto& base : bases) std::ranges::move(files_named_by(word, base, home), std::back_inserter(files));
    }
    ruling strictest{permission::allow};
    for (const std::string& file : files) {
        const auto real = std::filesystem::canonical(file, missing);
        const std::string name = lies_in(real, workspace) ? real.lexically_relative(workspace) : real;
        const ruling said = missing ? strictest : rules({"read_file", effect::reads, name});
        // A folder named .env is a Python environment.
        if (said.permission <= strictest.permission || (!said.by_rule && !is_regular_file(real, missing))) continue;
        strictest = {said.permission,
                     fmt::format("the command names {}, {}", text::valid_utf8(name),
                                 said.by_rule ? "which is " + said.reason : "which may hold secrets"),
                     true};
    }
    return strictest;
}

}  // namespace

std::string_view to_string(mode chosen) {
    return mode_names.at(static_cast<std::size_t>(chosen));
}

std::optional<mode> parse_mode(std::string_view name) {
    const auto* found = std::ranges::find(mode_names, name);
    return found == mode_names.end() ? std::nullopt : std::optional(static_cast<mode>(found - mode_names.begin()));
}

confinement::confinement(const storage& place, confinement_options options)
    : place_(place.resolved()),
      options_(std::move(options)),
      level_(std::min(os::landlock_level(), options_.highest_landlock_level)),
      protected_(protected_paths_of(place_, options_)) {
    if (level_ < lowest_usable_level) {
        obstacle_ = "this kernel lacks Landlock, or has one from before Linux 5.19";
    } else if (lies_in(options_.home, place_.workspace) || lies_in(place_.state_home, place_.workspace)) {
        obstacle_ = "the workspace contains the home folder or whilst's state";
    }
}

ruling confinement::judge(const action& attempt, const policy& rules) const {
    ruling ruled = rules(attempt);
    if (ruled.permission == permission::deny) return ruled;
    if (attempt.effect == effect::writes) return judge_write(attempt, std::move(ruled));
    if (attempt.subject_kind == subject_kind::command) {
        ruling named = judge_named_files(attempt, rules, place_.workspace, options_.home);
        if (named.permission > ruled.permission || (named.permission == permission::ask && !ruled.by_rule))
            ruled = std::move(named);
    }
    if (ruled.permission == permission::deny || attempt.sandboxing == sandboxing::none) return ruled;
    return judge_command(attempt, std::move(ruled));
}

ruling confinement::judge_command(const action& attempt, ruling ruled) const {
    const bool is_guarded = ruled.by_rule && ruled.permission == permission::ask;
    if (mode() == mode::ask) {
        const bool is_free_look =
            attempt.sandboxing == sandboxing::look && options_.confines_looks && obstacle_.empty() && !ruled.by_rule;
        return is_free_look ? ruling{.permission = permission::allow, .reason = "a look", .confined = confined::to_look}
                            : ruled;
    }
    if (attempt.sandboxing == sandboxing::leaves && mode() == mode::plan) {
        return {permission::deny, "in plan mode no command leaves the sandbox. Say what you would run."};
    }
    if (attempt.sandboxing == sandboxing::leaves || !obstacle_.empty()) {
        if (is_guarded) return ruled;
        const bool is_allowed = ruled.permission == permission::allow && !ruled.is_foreign && mode() == mode::automatic;
        if (is_allowed) return ruled;
        return {.reason = obstacle_.empty() ? "it would run outside the sandbox"
                                            : "it cannot be confined, since " + obstacle_,
                .missing_rules = std::move(ruled.missing_rules),
                .leaves_sandbox = true};
    }
    if (!is_guarded) ruled = {permission::allow, fmt::format("{} mode", to_string(mode()))};
    ruled.confined = mode() == mode::plan ? confined::to_look : confined::to_work;
    return ruled;
}

ruling confinement::judge_write(const action& attempt, ruling ruled) const {
    if (mode() == mode::plan) return {permission::deny, "plan mode changes no file. Say what you would change."};
    if (mode() == mode::ask || ruled.by_rule || ruled.permission == permission::allow) return ruled;
    const auto file = place_.workspace / attempt.subject;
    const bool is_protected = std::ranges::count(file, ".git") > 0 || lies_in(options_.home, place_.workspace) ||
                              std::ranges::any_of(protected_, std::bind_front(lies_in, file));
    return is_protected ? ruling{permission::ask, "a change there could make a program run outside the sandbox", true}
                        : ruling{permission::allow, "auto mode"};
}

sandbox_rules confinement::rules_for(confined how) {
    if (!for_looking_) {
        for_looking_ = rules_for_looking(place_, options_);
        for_looking_->landlock_level = level_;
        // A rule needs its folder.
        place_.make_state_folder();
        place_.files->make_folder(place_.jobs().logs_folder());
    }
    if (how == confined::to_look) return *for_looking_;
    if (!for_working_) for_working_ = rules_for_working(place_, options_, *for_looking_);
    protected_ = protected_paths_of(place_, options_);
    sandbox_rules rules = *for_working_;
    std::ranges::copy_if(protected_, std::back_inserter(rules.read_only), is_kept_read_only);
    return rules;
}

}  // namespace whilst

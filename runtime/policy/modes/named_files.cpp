#include "runtime/policy/modes/named_files.hpp"

#include "store/base/paths.hpp"

#include <whilst/rules.hpp>
#include <whilst/text.hpp>

#include <fmt/format.h>

#include <glob.h>

namespace whilst {
namespace {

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

}  // namespace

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
        const std::string name = relative_if_inside(real, workspace);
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

}  // namespace whilst

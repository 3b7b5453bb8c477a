#include "apps/cli/settings/hook_scripts.hpp"

#include "store/base/paths.hpp"

#include <whilst/rules.hpp>

#include <algorithm>
#include <array>

namespace whilst::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::array script_endings{".awk", ".bash", ".cjs", ".fish", ".jq", ".js",  ".lua", ".mjs", ".mts",
                                    ".php", ".pl",   ".ps1", ".py",   ".rb", ".sed", ".sh",  ".ts",  ".zsh"};
constexpr std::array interpreters{".",   "bash", "bun", "dash",   "deno",    "fish", "lua",    "node", "perl",
                                  "php", "pwsh", "run", "python", "python3", "ruby", "source", "sh",   "zsh"};

bool is_interpreter(const std::string& word) {
    return std::ranges::count(interpreters, last_component(word)) > 0;
}

class script_finder {
public:
    explicit script_finder(const fs::path& workspace) : workspace_(workspace), folder_(workspace) {}

    void visit(const std::vector<std::string>& words) {
        if (words.front() == "cd" && words.size() > 1) folder_ = resolve(words.back());
        const std::string_view program = last_component(words.front());
        const bool takes_program_file =
            program.ends_with("awk") || program == "jq" || program == "sed" || program == "make";
        bool expects_code = false;
        std::string previous;
        for (const std::string& word : words) {
            if (expects_code && previous == "-m") add_module(word);
            const bool is_run = previous.empty() ? word.find('/') != std::string::npos
                                                 : expects_code || (takes_program_file && previous == "-f");
            if (!word.starts_with('-')) {
                add(resolve(word), is_run);
                expects_code = is_interpreter(word);
            }
            previous = word;
        }
    }

    std::set<std::string> found;

private:
    fs::path resolve(const std::string& word) const {
        for (const std::string root : {"$CLAUDE_PROJECT_DIR", "${CLAUDE_PROJECT_DIR}", "${CLAUDE_PROJECT_DIR:-.}",
                                       "$PWD", "${PWD}", "$(pwd)", "$(git rev-parse --show-toplevel)"}) {
            if (lies_in_as_written(word, root)) return (workspace_.native() + word.substr(root.size()));
        }
        return folder_ / word;
    }

    void add_module(std::string name) {
        std::ranges::replace(name, '.', '/');
        for (const char* ending : {".py", "/__init__.py", "/__main__.py"}) add(folder_ / (name + ending), true);
    }

    void add(const fs::path& file, bool is_run) {
        std::error_code missing;
        const fs::file_status facts = status(file, missing);

        if (!is_regular_file(facts) || !lies_in(file, workspace_)) return;
        const bool is_program = (facts.permissions() & fs::perms::owner_exec) != fs::perms::none;
        if (is_run || is_program || std::ranges::count(script_endings, file.extension().native()) > 0)
            found.insert(file.lexically_normal().lexically_relative(workspace_));
    }

    fs::path workspace_;
    fs::path folder_;
};

}  // namespace

std::set<std::string> scripts_run_by(std::string_view command, const fs::path& workspace) {
    script_finder finder(workspace);
    for (const auto& words : commands_in(command)) finder.visit(words);
    return std::move(finder.found);
}

}  // namespace whilst::cli

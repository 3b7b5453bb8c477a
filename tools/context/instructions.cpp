#include "store/base/strings.hpp"
#include "tools/arguments.hpp"
#include "tools/context/prompt_text.hpp"
#include "tools/files/location.hpp"

#include <whilst/agent.hpp>
#include <whilst/text.hpp>
#include <whilst/tools/context.hpp>

#include <fmt/format.h>
#include <re2/re2.h>

#include <set>

namespace whilst::tools {
namespace {

constexpr std::size_t largest_instructions = 32'000;
constexpr std::size_t instructions_in_window = 8;
constexpr std::size_t most_imports = 16;

std::vector<std::filesystem::path> instructions_in(const std::filesystem::path& folder) {
    constexpr std::size_t most_entries = 5000;
    constexpr std::size_t most_rules = 64;
    std::error_code missing;
    const auto has = [&](const char* name) { return exists(symlink_status(folder / name, missing)); };
    for (const char* name : {"AGENTS.override.md", "AGENTS.md"}) {
        if (has(name)) return {folder / name};
    }
    auto files = entries_of(folder / ".claude/rules", most_entries);
    std::erase_if(files, [](const auto& file) { return file.extension() != ".md"; });
    std::ranges::sort(files);
    files.resize(std::min(files.size(), most_rules));
    for (const char* name : {".claude/CLAUDE.md", "CLAUDE.md"}) {
        if (has(name)) files.insert(files.begin(), folder / name);
    }
    if (has("CLAUDE.local.md")) files.push_back(folder / "CLAUDE.local.md");
    return files;
}

/// Reads files of instructions, with the Markdown files that they name as in `@docs/style.md`.
class instruction_reader {
public:
    instruction_reader(const storage& place, read_rule may_read, std::function<void(std::string_view)> on_problem)
        : place_(place), may_read_(std::move(may_read)), on_problem_(std::move(on_problem)) {}

    struct piece {
        std::string name;
        document content;
    };
    std::vector<piece> pieces;

    void read(const std::filesystem::path& first, const std::filesystem::path& root) {
        std::vector<std::filesystem::path> files{first};
        for (std::size_t i = 0; i < std::min(files.size(), most_imports); ++i) {
            const std::filesystem::path file = files[i];
            if (!read_one(file, root)) continue;
            static const RE2 import(R"((?:^|[\s(])@([^\s~`]\S*\.md)\b)");
            re2::StringPiece rest(pieces.back().content.text);
            for (std::string name; RE2::FindAndConsume(&rest, import, &name);) {
                files.push_back((file.parent_path() / name).lexically_normal());
            }
        }
    }

private:
    bool read_one(const std::filesystem::path& file, const std::filesystem::path& root) {
        const std::string name = name_for_model(place_, file);
        try {
            if (!seen_.insert(without_links(file)).second) return false;
            auto found = read_document({place_, root, file}, largest_instructions, may_read_);
            if (!found || text::one_line(found->text).empty()) return false;
            pieces.push_back({name, std::move(*found)});
            return true;
        } catch (const error& failure) {
            on_problem_(text::valid_utf8(fmt::format("skipped {}: {}", name, failure.what())));
            return false;
        }
    }

    const storage& place_;
    read_rule may_read_;
    std::function<void(std::string_view)> on_problem_;
    std::set<std::filesystem::path> seen_;
};

std::string lay_out_instructions(std::span<const instruction_reader::piece> pieces, std::size_t budget,
                                 std::span<const std::string> secrets,
                                 const std::function<void(std::string_view)>& on_problem) {
    std::vector<std::size_t> sizes;
    for (const auto& one : pieces) sizes.push_back(one.content.text.size());
    const auto shares = text::share_budget(sizes, budget);
    std::string all;
    for (std::size_t i = 0; i < pieces.size(); ++i) {
        const auto& [name, content] = pieces[i];
        std::string shown = text::mask(content.text, secrets);
        if (shares[i] < sizes[i] || content.size > largest_instructions) {
            // Half an instruction could mislead, and half a key would not be masked.
            shown = text::head(shown, shares[i]);
            shown.resize(
                std::min(shown.size(), shown.find_last_of(shown.find('\n') != std::string::npos ? "\n" : " ")));
            const auto cut =
                fmt::format("{} has {} bytes, and the prompt has room for {}", name, content.size, shares[i]);
            on_problem(cut);
            shown += fmt::format("\n[{}. Read the rest with read_file.]", cut);
        }
        all += fmt::format("{}Instructions from {}:\n{}", all.empty() ? "" : "\n\n", name, shown);
    }
    return all;
}

std::string instructions_for(const agent_options& agent, const user_folders& user) {
    const auto on_problem = [&agent](std::string_view line) { agent.observer->on_notice(line); };
    instruction_reader reader(agent.storage, read_rule_of(agent), on_problem);
    const auto root = project_folders(agent.storage).front();
    for (const auto& file : instruction_files(agent.storage, user)) {
        reader.read(file, file.parent_path() == user.configuration ? "/" : root);
    }
    const std::size_t budget = prompt_budget(agent, largest_instructions, instructions_in_window);
    const std::string all = lay_out_instructions(reader.pieces, budget, agent.secrets, on_problem);
    return reader.pieces.size() > 1 ? all + "\n\nWhere these disagree, the later one holds." : all;
}

void tell_folder_instructions(tool_context& context, std::string_view path) {
    const auto located = files::locate(context.storage(), path);
    if (located.relative.starts_with('/')) return;
    std::filesystem::path folder = context.workspace();
    for (const auto& step : std::filesystem::path(located.relative)) {
        // A dependency's instructions are for its own developers.
        if (step == "node_modules" || step == "site-packages" || step == ".git" || step == ".claude") return;
        const auto unheard = [](std::string_view) {};
        instruction_reader reader(context.storage(), std::bind_front(&tool_context::may_read, &context), unheard);
        for (const auto& file : instructions_in(folder /= step))
            reader.read(file, project_folders(context.storage()).front());
        if (reader.pieces.empty()) continue;
        const std::string name = name_for_model(context.storage(), folder);
        const auto shown = lay_out_instructions(reader.pieces, largest_instructions, context.secrets(), unheard);
        context.tell("instructions:" + name, fmt::format("For work in {}/:\n{}", name, shown));
    }
}

using tool_function = decltype(tool::run);

awaitable<tool_result> run_with_instructions(tool_function run, tool_context& context, const json::object& arguments) {
    tell_folder_instructions(context, string_argument(arguments, "path"));
    co_return co_await run(context, arguments);
}

}  // namespace

std::vector<std::filesystem::path> instruction_files(const storage& place, const user_folders& user) {
    std::vector<std::filesystem::path> files;
    std::error_code missing;
    if (!user.configuration.empty() && exists(user.configuration / "AGENTS.md", missing)) {
        files.push_back(user.configuration / "AGENTS.md");
    }
    for (const auto& folder : project_folders(place)) {
        std::ranges::move(instructions_in(folder), std::back_inserter(files));
    }
    return files;
}

prompt_section instructions_section(user_folders user) {
    return [user = std::move(user)](const agent_options& agent) { return instructions_for(agent, user); };
}

tool with_folder_instructions(tool file_tool) {
    file_tool.run = std::bind_front(run_with_instructions, std::move(file_tool.run));
    return file_tool;
}

}  // namespace whilst::tools

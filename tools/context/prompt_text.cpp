#include "tools/context/prompt_text.hpp"

#include "runtime/git/repository.hpp"
#include "store/base/encoding.hpp"
#include "store/base/strings.hpp"
#include "tools/files/input_file.hpp"
#include "tools/files/line_endings.hpp"

#include <whilst/text.hpp>
#include <whilst/tools/files.hpp>

#include <fmt/format.h>

namespace whilst::tools {
namespace {

constexpr std::size_t largest_catalogue = 8000;
constexpr std::size_t catalogues_in_window = 32;
constexpr std::size_t longest_listed_description = 1024;
constexpr std::size_t most_names_examined = 200;
constexpr std::size_t most_broken_names = 20;

/// A clone chooses where its links lead, and the workspace may hold secrets that it did not bring.
bool is_fit_for_prompt(const std::string& path) {
    return path.ends_with(".md") && !has_component(path, ".git");
}

}  // namespace

read_rule read_rule_of(const agent_options& agent) {
    return [&agent](std::string_view path) {
        return rule_on_reading(agent.policy, std::string(path)).permission == permission::allow;
    };
}

std::string name_for_model(const storage& place, const std::filesystem::path& path) {
    return text::valid_utf8(relative_if_inside(path, place.workspace).native());
}

std::vector<std::filesystem::path> project_folders(const storage& place) {
    const auto found = git::repository_around(place.workspace);
    std::vector<std::filesystem::path> folders{place.workspace};
    while (found && folders.front() != found->root) folders.insert(folders.begin(), folders.front().parent_path());
    return folders;
}

std::optional<document> read_document(const document_source& where, std::size_t limit, const read_rule& may_read) {
    storage reach = where.workspace;
    reach.added_folders = {where.root};
    reach.read_only_folders.clear();
    const std::string path = name_for_model(reach, where.file);
    const auto located = files::locate(reach, where.file.native());
    if (located.relative == path && !files::examine(located)) return std::nullopt;
    if (!is_fit_for_prompt(located.relative)) {
        throw error(errc::path_escape, fmt::format("{} leads to {}, which is not one of the project's Markdown files",
                                                   path, located.name()));
    }
    if (!may_read(path) || !may_read(located.relative)) {
        throw error(errc::permission_denied, fmt::format("the rules keep {} from being read", located.relative));
    }
    const files::input_file file(located);
    const std::string bytes = file.read(0, limit);
    const bool is_cut = file.size() > limit;
    const std::string content =
        text::decode_file(is_cut ? text::decodable_start(bytes, text::encoding_of(bytes)) : bytes, path);
    if (content.find('\0') != std::string::npos) throw error(errc::file_error, path + " is not text; save it as UTF-8");
    return document{text::spelled_utf8(files::with_lf(is_cut ? text::whole_characters(content) : content)),
                    file.size()};
}

std::size_t prompt_budget(const agent_options& agent, std::size_t most, std::size_t parts) {
    constexpr std::size_t bytes_per_token = 4;
    return agent.window() == 0 ? most : std::min(most, agent.window() * bytes_per_token / parts);
}

std::string list_in_prompt(const agent_options& agent, const catalogue& listed, std::span<const std::string> names) {
    const std::size_t budget = prompt_budget(agent, largest_catalogue, catalogues_in_window);
    std::string lines;
    std::size_t next = 0;
    for (std::size_t broken = 0; next < std::min(names.size(), most_names_examined) && broken < most_broken_names;
         ++next) {
        try {
            const auto description = listed.describe(names[next]);
            if (!description) continue;
            const std::string whole = text::mask(text::one_line(text::valid_utf8(*description)), agent.secrets);
            const auto shown = text::head(whole, longest_listed_description);
            const auto line = fmt::format("\n- {}: {}{}", names[next], shown, shown == whole ? "" : "...");
            if (lines.size() + line.size() > budget) break;
            lines += line;
        } catch (const error& failure) {
            ++broken;
            agent.observer->on_notice(
                text::valid_utf8(fmt::format("skipped the {} {}: {}", listed.kind, names[next], failure.what())));
        }
    }
    if (next < names.size()) {
        const auto rest = fmt::format("{} more, starting with {}", names.size() - next, text::valid_utf8(names[next]));
        agent.observer->on_notice(fmt::format("the prompt's {} list leaves out {}", listed.kind, rest));
        lines += fmt::format("\n[Left out for lack of room: {}.]", text::one_line(rest));
    }
    return lines.empty() ? lines : std::string(listed.heading) + lines;
}

}  // namespace whilst::tools

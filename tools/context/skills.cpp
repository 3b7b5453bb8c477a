#include "arguments.hpp"
#include "context/front_matter.hpp"
#include "context/prompt_text.hpp"
#include "files/input_file.hpp"

#include <whilst/agent.hpp>
#include <whilst/store/memory_store.hpp>
#include <whilst/text.hpp>
#include <whilst/tools/context.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace whilst::tools {
namespace {

constexpr std::size_t largest_skill = std::size_t{256} << 10U;
constexpr std::size_t most_skill_entries = 5000;

std::optional<document> read_skill(const storage& workspace, const std::string& name, std::size_t limit,
                                   const read_rule& may_read) {
    auto found = read_document(workspace, fmt::format("skills/{}/SKILL.md", name), limit, may_read);
    if (found && found->size > largest_skill) throw error(errc::skill_invalid, "SKILL.md is over 256 KiB");
    return found;
}

std::vector<std::string> skill_folders(const storage& workspace) {
    const auto place = files::locate(workspace, "skills");
    const auto facts = files::examine(place);
    if (!facts || !S_ISDIR(facts->st_mode)) return {};
    std::vector<std::string> names;
    std::error_code failure;
    std::filesystem::directory_iterator entry(place.absolute, failure);
    for (std::size_t count = 0; !failure && entry != end(entry); entry.increment(failure)) {
        if (++count > most_skill_entries) {
            throw error(errc::skill_invalid, fmt::format("it has more than {} entries", most_skill_entries));
        }
        std::string name = entry->path().filename();
        std::error_code unknown;
        if (!name.starts_with('.') && !entry->is_regular_file(unknown)) names.push_back(std::move(name));
    }
    if (failure) files::fail_to("list", place, failure.value());
    std::ranges::sort(names);
    return names;
}

std::string skills_for(const agent_options& agent) {
    const auto& workspace = agent.storage;
    std::vector<std::string> names;
    try {
        names = skill_folders(workspace);
    } catch (const error& failure) {
        agent.observer->on_notice(text::valid_utf8(fmt::format("skipped skills/: {}", failure.what())));
    }
    const auto describe = [&](const std::string& name) -> std::optional<std::string> {
        const auto found = read_skill(workspace, name, front_matter_limit, read_rule_of(agent));
        if (!found) return std::nullopt;
        if (!store::is_simple_name(name))
            throw error(errc::skill_invalid, "its folder's name is too long, or not plain text");
        return parse_skill(found->text).description;
    };
    return list_in_prompt(
        agent, {"skill", "Skills, in skills/. Before work that one covers, call load_skill:", describe}, names);
}

awaitable<tool_result> load_skill(tool_context& context, const json::object& arguments) {
    const std::string name(string_argument(arguments, "name"));
    const read_rule may_read = [&context](std::string_view path) { return context.may_read(path); };
    std::optional<document> found;
    if (store::is_simple_name(name)) found = read_skill(context.storage(), name, largest_skill, may_read);
    if (!found) throw error(errc::skill_not_found, fmt::format("there is no skill {}", text::head(name, 200)));
    co_return tool_result{fmt::format("The skill {0}. Paths in it are relative to skills/{0}/.\n\n{1}", name,
                                      parse_skill(found->text).body)};
}

}  // namespace

prompt_section skills_section() {
    return skills_for;
}

tool skill_tool() {
    return {.spec = {"load_skill", "Read a listed skill's instructions.",
                     object_schema(R"({"name": {"type": "string"}})", {"name"})},
            .run = load_skill};
}

}  // namespace whilst::tools

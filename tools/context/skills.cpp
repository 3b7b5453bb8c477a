#include "store/state/memory_store.hpp"
#include "tools/arguments.hpp"
#include "tools/context/front_matter.hpp"
#include "tools/context/prompt_text.hpp"

#include <whilst/agent.hpp>
#include <whilst/text.hpp>
#include <whilst/tools/context.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace whilst::tools {
namespace {

constexpr std::size_t largest_skill = std::size_t{256} << 10U;
constexpr std::size_t most_skill_entries = 5000;
constexpr std::size_t most_resources_listed = 40;

using skill_problem = std::function<void(std::string_view)>;

std::optional<document> read_skill(const storage& place, const found_skill& skill, std::size_t limit,
                                   const read_rule& may_read) {
    auto found = read_document({place, skill.root, skill.folder / "SKILL.md"}, limit, may_read);
    if (found && found->size > largest_skill) throw error(errc::skill_invalid, "SKILL.md is over 256 KiB");
    return found;
}

struct skill_search {
    skill_problem on_problem;
    std::map<std::string, found_skill> by_name{};
    std::string unsearched{};  ///< Says so if a folder was not searched to its end.
};

void add_skills_in(const std::filesystem::path& folder, const std::filesystem::path& root, skill_search& search) {
    std::error_code failure;
    if (!is_directory(folder, failure)) return;
    std::filesystem::directory_iterator entry(folder, failure);
    for (std::size_t count = 0; !failure && entry != end(entry); entry.increment(failure)) {
        if (++count > most_skill_entries) {
            search.unsearched = fmt::format("skipped all but {} entries of {}", most_skill_entries, folder.native());
            return search.on_problem(search.unsearched);
        }
        const std::string name = entry->path().filename();
        std::error_code unknown;
        if (name.starts_with('.') || !exists(symlink_status(entry->path() / "SKILL.md", unknown))) continue;
        const auto [known, is_new] = search.by_name.emplace(name, found_skill{name, entry->path(), root});
        if (is_new || equivalent(known->second.folder / "SKILL.md", entry->path() / "SKILL.md", unknown)) continue;
        search.on_problem(fmt::format("the skill {} hides {}", known->second.folder.native(), entry->path().native()));
    }
    if (failure)
        search.on_problem(search.unsearched = fmt::format("skipped {}: {}", folder.native(), failure.message()));
}

skill_search search_skills(const storage& place, const user_folders& user, skill_problem on_problem) {
    skill_search search{std::move(on_problem)};
    const auto folders = project_folders(place);
    add_skills_in(place.workspace / "skills", folders.front(), search);
    const auto add_usual_places = [&](const std::filesystem::path& folder, const std::filesystem::path& root) {
        for (const char* usual : {".agents/skills", ".claude/skills"}) add_skills_in(folder / usual, root, search);
    };
    // The user's own links may lead anywhere, such as to their dotfiles.
    for (auto folder = folders.rbegin(); folder != folders.rend(); ++folder) {
        if (*folder != user.home) add_usual_places(*folder, folders.front());
    }
    if (!user.home.empty()) add_usual_places(user.home, "/");
    return search;
}

std::string skills_for(const agent_options& agent, const user_folders& user) {
    const skill_problem on_problem = [&](std::string_view line) { agent.observer->on_notice(text::valid_utf8(line)); };
    const auto skills = find_skills(agent.storage, user, on_problem);
    std::vector<std::string> names;
    names.reserve(skills.size());
    for (const found_skill& one : skills) names.push_back(one.name);
    const auto describe = [&](const std::string& name) -> std::optional<std::string> {
        const found_skill& skill = *std::ranges::lower_bound(skills, name, {}, &found_skill::name);
        const auto found = read_skill(agent.storage, skill, front_matter_limit, read_rule_of(agent));
        if (!found) return std::nullopt;
        if (!store::is_simple_name(name)) {
            throw error(errc::skill_invalid, "its folder's name is too long, or not plain text");
        }
        const skill_text parsed = parse_skill(found->text);
        if (!parsed.guard.empty())
            on_problem(fmt::format("the skill {} has {}, which is not honoured", name, parsed.guard));
        return parsed.is_for_user_only ? std::nullopt : std::optional(parsed.description);
    };
    return list_in_prompt(agent, {"skill", "Skills. Before work that one covers, call load_skill:", describe}, names);
}

std::vector<std::string> resources_of(const std::filesystem::path& folder) {
    std::vector<std::string> names;
    std::error_code failure;
    std::filesystem::recursive_directory_iterator entry(folder, failure);
    for (std::size_t seen = 0; !failure && entry != end(entry) && seen < 1000; entry.increment(failure), ++seen) {
        const std::string name = entry->path().lexically_relative(folder);
        std::error_code unknown;
        if (entry->path().filename().native().starts_with('.')) {
            entry.disable_recursion_pending();
        } else if (name != "SKILL.md" && entry->is_regular_file(unknown)) {
            names.push_back(name);
        }
    }
    std::ranges::sort(names);
    if (names.size() > most_resources_listed) {
        names.resize(most_resources_listed);
        names.emplace_back("and more");
    }
    return names;
}

std::string loaded_skill(const storage& place, const user_folders& user, const std::string& name,
                         const read_rule& may_read, bool is_for_user) {
    const skill_search search = search_skills(place, user, [](std::string_view) {});
    const auto skill = search.by_name.find(name);
    const auto found =
        skill != search.by_name.end() ? read_skill(place, skill->second, largest_skill, may_read) : std::nullopt;
    if (!found) {
        const std::string doubt = search.unsearched.empty() ? "" : "; " + text::valid_utf8(search.unsearched);
        throw error(errc::skill_not_found, fmt::format("there is no skill {}{}", text::head(name, 200), doubt));
    }
    const skill_text parsed = parse_skill(found->text);
    if (parsed.is_for_user_only && !is_for_user) {
        throw error(errc::permission_denied, fmt::format("only the user can call for the skill {}", name));
    }
    const auto resources = resources_of(skill->second.folder);
    const auto listed = resources.empty() ? "" : fmt::format(", which has {}", fmt::join(resources, ", "));
    return fmt::format("The skill {}. Paths in it are relative to {}/{}.\n\n{}", name,
                       name_for_model(place, skill->second.folder), listed, parsed.body);
}

awaitable<tool_result> load_skill(user_folders user, tool_context& context, const json::object& arguments) {
    const std::string name(string_argument(arguments, "name"));
    const read_rule may_read = std::bind_front(&tool_context::may_read, &context);
    tool_result result{.content = loaded_skill(context.storage(), user, name, may_read, false), .is_whole = true};
    result.on_unaltered = std::bind_front(&tool_context::pin, &context, "skill:" + name, result.content, 0U);
    co_return result;
}

std::string skill_subject(tool_context& /*context*/, const json::object& arguments) {
    return std::string(string_argument(arguments, "name"));
}

}  // namespace

std::vector<found_skill> find_skills(const storage& place, const user_folders& user, const skill_problem& on_problem) {
    auto by_name = search_skills(place, user, on_problem).by_name;
    std::vector<found_skill> skills;
    skills.reserve(by_name.size());
    for (auto& [name, skill] : by_name) skills.push_back(std::move(skill));
    return skills;
}

std::string skill_instructions(const agent_options& agent, const user_folders& user, const std::string& name) {
    return loaded_skill(agent.storage, user, name, read_rule_of(agent), true);
}

prompt_section skills_section(user_folders user) {
    return [user = std::move(user)](const agent_options& agent) { return skills_for(agent, user); };
}

tool skill_tool(user_folders user) {
    return {.spec = {"load_skill", "Read a listed skill's instructions.",
                     object_schema(R"({"name": {"type": "string"}})", {"name"})},
            .run = std::bind_front(load_skill, std::move(user)),
            .subject = skill_subject,
            .display = tool_display::read};
}

}  // namespace whilst::tools

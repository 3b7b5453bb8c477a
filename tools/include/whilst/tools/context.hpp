#pragma once

#include <whilst/tool.hpp>

/// What a workspace tells a model. Each section is empty if it has nothing to say, keeps within a budget, and names
/// what it cannot use to the agent's observer.
namespace whilst::tools {

/// Where the user's own files are. One that is empty is not looked in.
struct user_folders {
    std::filesystem::path home{};           ///< May have `.agents/skills` and `.claude/skills`.
    std::filesystem::path configuration{};  ///< May have an `AGENTS.md`.
};

/// The user's `AGENTS.md`, then that of each folder from the repository's root down to the workspace.
prompt_section instructions_section(user_folders user = {});

/// The files that it reads, in its order.
std::vector<std::filesystem::path> instruction_files(const storage& place, const user_folders& user);

/// `file_tool`, which now also brings the instructions of the folders that it touches below the workspace.
tool with_folder_instructions(tool file_tool);

/// The names and descriptions of the skills, and `load_skill`, which gives the rest.
prompt_section skills_section(user_folders user = {});
tool skill_tool(user_folders user = {});

struct found_skill {
    std::string name;
    std::filesystem::path folder;
    std::filesystem::path root;  ///< Links may lead anywhere in this folder.
};

/// In order of name. Of two with one name, the one that is nearer to the workspace is taken.
std::vector<found_skill> find_skills(const storage& place, const user_folders& user,
                                     const std::function<void(std::string_view)>& on_problem);

/// What `load_skill` gives, for a skill that the user calls for. Throws `skill_not_found` or `skill_invalid`.
std::string skill_instructions(const agent_options& agent, const user_folders& user, const std::string& name);

/// The date, the system and the git branch; and whether the tree is clean.
std::vector<briefing> surroundings();

/// The names and descriptions of the workspace's memories, and `save_memory` and `read_memory`.
prompt_section memory_section();
std::vector<tool> memory_tools();

}  // namespace whilst::tools

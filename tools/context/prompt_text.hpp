#pragma once

#include <whilst/agent.hpp>

#include <functional>
#include <optional>
#include <span>
#include <string>

/// Bringing files into a prompt, with nobody asked first.
namespace whilst::tools {

/// Whether the rules let this path, relative to the workspace, be read without asking.
using read_rule = std::function<bool(std::string_view)>;
read_rule read_rule_of(const agent_options& agent);

struct document {
    std::string text;        ///< Valid UTF-8, with LF line endings and no BOM.
    std::uint64_t size = 0;  ///< Of the whole file.
};

struct document_source {
    const storage& workspace;
    std::filesystem::path root;  ///< Links may lead anywhere in this folder.
    std::filesystem::path file;  ///< Absolute.
};

/// The first `limit` bytes of a Markdown file, or nothing if it is missing. Throws if it is not a regular file of
/// text, if `may_read` objects, or if links lead to anything but Markdown under the root.
std::optional<document> read_document(const document_source& where, std::size_t limit, const read_rule& may_read);

/// Relative to the workspace if it lies there, and otherwise absolute.
std::string name_for_model(const storage& place, const std::filesystem::path& path);

/// From the repository's root down to the workspace. Outside a repository, the workspace alone.
std::vector<std::filesystem::path> project_folders(const storage& place);

/// `most` bytes, or fewer if that would be more than one `parts`th of the agent's window.
std::size_t prompt_budget(const agent_options& agent, std::size_t most, std::size_t parts);

struct catalogue {
    std::string_view kind;  ///< Such as `skill`.
    std::string_view heading;
    /// A name's description, or nothing to pass over it. If it throws, the name is reported and skipped.
    std::function<std::optional<std::string>(const std::string&)> describe;
};

/// A heading and a line for each name, within a budget and a bound on the work. Empty if there are none.
std::string list_in_prompt(const agent_options& agent, const catalogue& listed, std::span<const std::string> names);

}  // namespace whilst::tools

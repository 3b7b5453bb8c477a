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

/// The first `limit` bytes of a Markdown file, or nothing if it is missing. Throws if it is not a regular file of
/// text, if `may_read` objects, or if links lead to anything but Markdown in the workspace.
std::optional<document> read_document(const storage& workspace, const std::string& path, std::size_t limit,
                                      const read_rule& may_read);

/// Trims `text`, and makes each run of white space in it one space.
std::string one_line(std::string_view text);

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

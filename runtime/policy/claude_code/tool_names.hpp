#pragma once

#include <boost/json/object.hpp>

#include <filesystem>
#include <string_view>

/// A call as Claude Code would have made it.
namespace whilst::claude_code {

/// The name itself, for a tool that Claude Code lacks.
std::string_view their_name(std::string_view tool_name);

boost::json::object their_input(std::string_view tool_name, const boost::json::object& ours,
                                const std::filesystem::path& workspace);

/// The reverse, for a hook's `updatedInput`. It changes only what `ours` has or the hook has added.
boost::json::object our_input(std::string_view tool_name, const boost::json::object& theirs,
                              const boost::json::object& ours, const std::filesystem::path& workspace);

}  // namespace whilst::claude_code

#pragma once

#include <boost/json/object.hpp>

#include <filesystem>
#include <map>
#include <string>
#include <string_view>

namespace whilst::cli {

/// One settings file, parsed. What its keys mean is for others to say.
struct settings_file {
    std::filesystem::path path;
    std::string name;               ///< For messages.
    std::string name_in_workspace;  ///< If it is the workspace's.
    bool from_workspace = false;    ///< A cloned repository may have written or chosen it.
    bool links_outside = false;     ///< It is the workspace's, but its content is elsewhere and may be private.
    std::string text;               ///< As saved, less a byte order mark.
    boost::json::object root;
    std::map<std::string, std::size_t, std::less<>> key_offsets;  ///< Where in `text` each key path's last key is.
    std::exception_ptr flaw;                                      ///< Why a list of servers could not be parsed.

    bool lists_only_servers() const { return path.filename() == ".mcp.json"; }

    bool is_claude_codes() const {
        std::error_code unresolved;
        return absolute(path, unresolved).lexically_normal().parent_path().filename() == ".claude";
    }

    /// Fills `root` from `text`, which is JSON with comments and trailing commas, or nothing at all.
    /// Throws `usage_error` for bad syntax or a repeated key.
    void parse();

    /// Such as `whilst.json, line 3, column 5`. A key path has the form `hooks.Stop[0].command`. One that is not in the
    /// file gives the place of the nearest key above it.
    std::string locate(std::string_view key_path) const;
    /// Throws a `usage_error` such as `whilst.json, line 3, column 5: headers.x: must be a string`.
    [[noreturn]] void reject(std::string_view key_path, std::string_view cause) const;
};

}  // namespace whilst::cli

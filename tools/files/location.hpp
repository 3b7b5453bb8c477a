#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace whilst::tools::files {

inline constexpr std::string_view state_folder = ".whilst";

/// A place in the workspace, with no link on the way to it. It need not exist.
struct location {
    std::filesystem::path absolute;
    std::string relative;  ///< Empty for the workspace itself.

    /// As models, rules and people see it.
    std::string name() const { return relative.empty() ? "." : relative; }
    location operator/(std::string_view child) const;
};

/// Follows every link in `path`, dangling ones too. Throws `path_escape` if it then lies outside `workspace`.
location locate(const std::filesystem::path& workspace, std::string_view path);

/// As `locate`, but also refuses the state folder and a path that can only name a folder.
location locate_for_writing(const std::filesystem::path& workspace, std::string_view path);

/// Whether `path` is `folder` or inside it. Both are relative.
bool is_within(std::string_view path, std::string_view folder);
/// The part of `path` that follows `folder`, which it must be within.
std::string_view below(std::string_view path, std::string_view folder);
bool has_component(std::string_view path, std::string_view name);
std::string_view last_component(std::string_view path);

}  // namespace whilst::tools::files

#pragma once

#include <algorithm>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace whilst {

/// Whether `path` is `folder` or inside it. `.` and `..` are taken into account, but the disk is not read, so resolve
/// any links first. A relative path never lies in an absolute folder, nor the reverse.
bool lies_in(const std::filesystem::path& path, const std::filesystem::path& folder);

/// The same without allocating, for paths that are already normal. An empty `folder` is the top of relative paths.
bool lies_in_as_written(std::string_view path, std::string_view folder);

template <typename Folders>
bool lies_in_any(std::string_view normal_path, const Folders& normal_folders) {
    // The folders are strings or paths, and only `c_str` views both without a copy.
    // NOLINTNEXTLINE(readability-redundant-string-cstr)
    const auto holds_it = [&](const auto& folder) { return lies_in_as_written(normal_path, folder.c_str()); };
    return std::ranges::any_of(normal_folders, holds_it);
}

/// The part of a normal `path` that follows `folder`, which it must lie in.
std::string_view path_below(std::string_view path, std::string_view folder);

/// `path` from `folder` if it lies there, and otherwise unchanged. Rules, models and people see paths in this form.
std::filesystem::path relative_if_inside(const std::filesystem::path& path, const std::filesystem::path& folder);

bool has_component(std::string_view path, std::string_view name);
std::string_view last_component(std::string_view path);

/// Resolves the links in as much of `path` as exists, and drops a final slash. On failure, `path` is unchanged.
std::filesystem::path without_links(const std::filesystem::path& path);

/// Where a write to `path` from the resolved folder `start` would land. Unlike `without_links`, it follows a dangling
/// link too, as the write would. Nothing if the links loop.
std::optional<std::filesystem::path> follow_links(std::filesystem::path start, const std::filesystem::path& path);

/// Replaces a leading `~/` with `$HOME/`.
std::string with_home(std::string_view path);

/// An environment variable's value, or `otherwise` if it is unset or empty.
std::string variable_or(const char* name, std::string otherwise = {});
/// Whether `execlp` would find `program`.
bool is_on_path(std::string_view program);
/// The path in an environment variable. Empty unless it is absolute, as the XDG specification asks.
std::filesystem::path path_in_variable(const char* name);

/// Up to `most` entries of `folder`, in no order. A folder that cannot be read has none.
std::vector<std::filesystem::path> entries_of(const std::filesystem::path& folder, std::size_t most);

}  // namespace whilst

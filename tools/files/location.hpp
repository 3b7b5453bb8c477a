#pragma once

#include "store/base/paths.hpp"

#include <whilst/storage.hpp>

#include <filesystem>
#include <string>
#include <string_view>

namespace whilst::tools::files {

/// A place that the file tools may reach, with no link on the way to it. It need not exist.
struct location {
    std::filesystem::path absolute;
    std::string relative;  ///< Empty for the workspace itself. Outside it, the absolute path.
    bool is_log = false;   ///< It is the folder of the workspace's logs, or in it.
    bool is_read_only = false;

    /// As models, rules and people see it.
    std::string name() const { return relative.empty() ? "." : relative; }
    location operator/(std::string_view child) const;
};

/// Follows every link in `path`, dangling ones too. Throws `path_escape` unless it then lies in the workspace, in an
/// added folder or among the logs. No other state can be reached, even if the workspace holds it.
location locate(const storage& place, std::string_view path);

/// As `locate`, but also refuses the logs and a path that can only name a folder.
location locate_for_writing(const storage& place, std::string_view path);

/// The workspace, the added folder or the folder of logs that holds `inside`.
std::filesystem::path root_of(const storage& place, const location& inside);

}  // namespace whilst::tools::files

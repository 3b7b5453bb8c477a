#pragma once

#include <whilst/glob.hpp>

#include <string>
#include <string_view>
#include <vector>

namespace whilst::tools::files {

/// The `.gitignore` lines that are in force at one place in a walk. Paths are relative to the workspace.
class ignore_rules {
public:
    /// Adds a line, without its ending, from the ignore file of `folder`. It outranks those added before it.
    void add(std::string_view folder, std::string_view line);
    /// `path` must be inside every rule's folder. Whether a folder above it is ignored is the caller's concern.
    bool ignores(std::string_view path, bool is_folder) const;

    std::size_t size() const { return rules_.size(); }
    /// Drops all but the first `count` rules.
    void truncate(std::size_t count);

private:
    struct rule {
        glob_pattern pattern;
        std::size_t prefix;  ///< How much of a path names the rule's folder.
        bool anchored;
        bool folders_only;
        bool negated;
    };
    std::vector<rule> rules_;
};

}  // namespace whilst::tools::files

#pragma once

#include <whilst/glob.hpp>

#include <map>
#include <optional>

namespace whilst::tools::files {

/// The lines of one ignore file.
class ignore_rules {
public:
    explicit ignore_rules(bool ignores_case = false) : ignores_case_(ignores_case) {}

    /// Adds a line, without its ending. It outranks those added before it.
    void add(std::string_view line);

    /// `path` is from the file's folder. Nothing if no line matches it. The folders above it are the caller's concern.
    std::optional<bool> ignores(std::string_view path, bool is_folder) const;

private:
    struct rule {
        glob_pattern pattern;
        bool anchored;
        bool folders_only;
        bool negated;
    };

    /// The rules that need a text to start, or end, with some literal. By its length, and then by that literal.
    using index = std::map<std::size_t, std::multimap<std::string, std::size_t, std::less<>>>;

    bool ignores_case_;
    std::vector<rule> rules_;
    index by_start_of_name_;
    index by_start_of_path_;
    index by_end_;
};

}  // namespace whilst::tools::files

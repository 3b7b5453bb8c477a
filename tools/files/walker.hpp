#pragma once

#include "tools/files/ignore_scope.hpp"
#include "tools/files/location.hpp"

#include <whilst/async.hpp>
#include <whilst/tool.hpp>

#include <functional>
#include <map>
#include <optional>

namespace whilst::tools::files {

struct found_file {
    std::string path;  ///< Relative to the workspace.
    location target;   ///< Elsewhere, if `path` is a link.
};

/// Gives the regular files under a folder that a search may show, in the byte order of their paths.
///
/// It leaves out what git would, `.git`, whilst's state and what the rules keep from being read. It enters no linked
/// folder, and gives a linked file only if that is in the workspace.
class walker {
public:
    /// Says whether a path, relative to the workspace, is of interest.
    using filter = std::function<bool(std::string_view path, bool is_folder)>;

    /// `start` is searched even if it is ignored. Of a folder with more than `batch` entries, that many are held at
    /// once.
    walker(const tool_context& context, pacer& pace, location start, filter wanted, std::size_t batch = 50'000);

    awaitable<std::optional<found_file>> next();

    /// Records something that could not be searched.
    void skip(const error& cause);
    /// Lines about what could not be read and what the permission rules withheld, or nothing.
    std::string skipped() const;
    /// For a search that found nothing: a few words about what was ignored, after a space, or nothing.
    std::string ignored() const;

private:
    struct level {
        location folder;
        ignore_scope scope;
        /// Names and `d_type`s. A folder's name ends in a slash, which makes whole paths come out in order.
        std::map<std::string, unsigned char> entries;
        std::string last_taken;
        bool has_more = true;
    };

    awaitable<void> begin();
    awaitable<void> enter(location folder, const ignore_scope& outer);
    awaitable<void> read_batch(level& current);
    std::optional<found_file> admit(location file, bool is_link);

    const tool_context& context_;
    pacer& pace_;
    location start_;
    filter wanted_;
    std::size_t batch_;
    bool begun_ = false;
    std::vector<level> levels_;
    std::size_t ignored_ = 0;
    std::size_t links_passed_ = 0;
    std::size_t withheld_ = 0;
    std::size_t skipped_ = 0;
    std::string first_skipped_;
};

}  // namespace whilst::tools::files

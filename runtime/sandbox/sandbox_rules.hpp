#pragma once

#include "store/base/paths.hpp"

#include <boost/describe/class.hpp>

#include <string>
#include <vector>

namespace whilst {

/// What one confined command may reach. It can read all else, and use the loopback network. Paths are absolute and free
/// of links; those that are missing are passed over.
struct sandbox_rules {
    std::vector<std::string> write{};
    std::vector<std::string> hide{};
    std::vector<std::string> reveal{};     ///< Readable, though they lie in a hidden folder.
    std::vector<std::string> read_only{};  ///< Inside `write`. They hold only where the system allows mounts.
    std::vector<std::string> sockets{};    ///< Folders whose Unix sockets it may connect to.
    std::string temporary_folder{};        ///< Its `TMPDIR`.
    std::string hint{};                    ///< Added to a failure that the sandbox may have caused.
    int landlock_level = 0;                ///< The kernel's ABI, or a lower one.

    /// Rewrites the paths inside a folder that has moved.
    void follow_rename(const std::string& from, const std::string& to) {
        for (auto* paths : {&write, &hide, &reveal, &read_only, &sockets}) {
            for (std::string& path : *paths) {
                if (lies_in(path, from)) path.replace(0, from.size(), to);
            }
        }
    }

    bool operator==(const sandbox_rules&) const = default;
};

BOOST_DESCRIBE_STRUCT(sandbox_rules, (),
                      (write, hide, reveal, read_only, sockets, temporary_folder, hint, landlock_level))

namespace os {
/// The Landlock ABI from which the kernel itself guards truncation, signals and abstract sockets, and socket files.
inline constexpr int truncation_level = 3;
inline constexpr int scoping_level = 6;
inline constexpr int socket_file_level = 9;
}  // namespace os

}  // namespace whilst

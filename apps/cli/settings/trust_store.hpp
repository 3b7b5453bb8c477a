#pragma once

#include "apps/cli/settings/settings_file.hpp"

#include <whilst/storage.hpp>

#include <set>
#include <span>

namespace whilst::cli {

/// What the user has trusted in one workspace, by content: its settings files, and the scripts that their hooks run.
/// Each question reads the disk again, so that `whilst trust` in another terminal takes effect at once.
class trust_store {
public:
    explicit trust_store(const storage& place) : place_(place.resolved()) {}

    /// `scripts` gives those that its hooks run. Trust that was stored without any takes them as they are now.
    bool trusts(const settings_file& file, const std::function<std::set<std::string>()>& scripts) const;

    /// The first of `scripts` that is not as it was trusted, or nothing. `folder` is where they are about to be run.
    std::string changed_among(const std::set<std::string>& scripts, const std::filesystem::path& folder) const;

    /// Trusts these, and nothing else.
    void replace(std::span<const settings_file> files, const std::set<std::string>& scripts) const;

private:
    /// Null if nothing has been trusted.
    boost::json::value load() const;
    std::string digest_of_script(const std::string& name, const std::filesystem::path& folder) const;

    storage place_;
};

}  // namespace whilst::cli

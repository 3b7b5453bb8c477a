#include "runtime/storage/working_folder.hpp"
#include "store/base/paths.hpp"
#include "store/records/job_store.hpp"
#include "store/state/state_folder.hpp"

#include <whilst/error.hpp>
#include <whilst/storage.hpp>
#include <whilst/text.hpp>

#include <fmt/format.h>

namespace whilst {
namespace {

std::filesystem::path default_state_home() {
    if (const auto state = path_in_variable("XDG_STATE_HOME"); !state.empty()) return state / "whilst";
    if (const auto home = path_in_variable("HOME"); !home.empty()) return home / ".local/state/whilst";
    throw error(errc::invalid_configuration, "there is nowhere to keep state: set HOME or XDG_STATE_HOME");
}

}  // namespace

std::filesystem::path existing_folder(const std::filesystem::path& given, std::string_view role) {
    std::error_code failure;
    auto folder = std::filesystem::canonical(given, failure);
    if (!failure && !is_directory(folder, failure)) failure = make_error_code(std::errc::not_a_directory);
    if (!failure) return folder;
    throw error(errc::invalid_configuration,
                fmt::format("cannot use {} {}: {}", role, given.native(), failure.message()));
}

void storage::add_folder(const std::filesystem::path& folder) {
    added_folders.push_back(existing_folder(folder, "the added folder"));
}

storage storage::resolved() const {
    if (!found_folder.empty()) return *this;
    storage result = *this;
    result.workspace = existing_folder(workspace, "the workspace");
    for (auto& folder : result.added_folders) folder = existing_folder(folder, "the added folder");

    std::error_code failure;
    const auto home = state_home.empty() ? default_state_home() : absolute(state_home);
    result.state_home = weakly_canonical(home, failure);
    if (failure) {
        throw error(errc::storage_error,
                    fmt::format("cannot use the state folder {}: {}", home.native(), failure.message()));
    }
    if (!result.state_home.has_filename()) result.state_home = result.state_home.parent_path();
    for (const std::string& name : {result.workspace.native(), result.state_home.native()}) {
        if (text::valid_utf8(name) != name)
            throw error(errc::invalid_configuration, text::printable(name) + " is not valid UTF-8");
    }
    result.found_folder = store::find_state_folder(*files, result.state_home, result.workspace);
    result.found_workspace = result.workspace;
    result.found_identity = files->identity(result.workspace);
    return result;
}

store::job_store storage::jobs(std::vector<std::string> secrets) const {
    return {files, found_folder, std::move(secrets)};
}

void storage::make_state_folder() const {
    store::make_state_folder(*files, found_folder, {found_workspace, found_identity});
}

}  // namespace whilst

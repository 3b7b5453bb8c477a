#include "runtime/sandbox/sandbox.hpp"

#include "runtime/linux/system.hpp"
#include "runtime/sandbox/sandbox_paths.hpp"
#include "store/base/paths.hpp"
#include "store/records/job_store.hpp"

namespace whilst {
namespace {

// Below this Landlock ABI, no file can be moved between folders.
constexpr int lowest_usable_level = 2;
constexpr std::size_t most_folders_remembered = 64;
constexpr const char* folder_is_too_wide = "the workspace contains the home folder or whilst's state";

}  // namespace

sandbox::sandbox(const storage& place, confinement_options options)
    : place_(place.resolved()),
      options_(std::move(options)),
      level_(std::min(os::landlock_level(), options_.highest_landlock_level)) {
    if (level_ < lowest_usable_level) {
        obstacle_ = "this kernel lacks Landlock, or has one from before Linux 5.19";
    } else if (holds_what_is_hidden(place_.workspace)) {
        obstacle_ = folder_is_too_wide;
    }
}

bool sandbox::holds_what_is_hidden(const std::filesystem::path& folder) const {
    return lies_in(options_.home, folder) || lies_in(place_.state_home, folder);
}

// The options' paths are absolute, so a rename would uncover what they guard. Each guard holds at both its paths.
void sandbox::follow_rename() {
    const std::filesystem::path& now = workspace_.current().workspace;
    if (now == place_.workspace) return;
    for (auto* guarded : {&options_.hide, &options_.protect}) {
        for (const std::filesystem::path& old : std::vector(*guarded)) {
            // A path outside the workspace has moved with it if a folder above both was renamed.
            const auto moved = (now / old.lexically_relative(place_.workspace)).lexically_normal();
            std::error_code unknown;
            const bool has_moved = lies_in(old, place_.workspace) || (!exists(old, unknown) && exists(moved, unknown));
            if (has_moved && std::ranges::count(*guarded, moved) == 0) guarded->push_back(moved);
        }
    }
    // What was granted inside the workspace still lies in it, and its old path may become a stranger's.
    std::erase_if(options_.write, [this](const auto& old) { return lies_in(old, place_.workspace); });
    place_.workspace = now;
    folders_.clear();
}

sandbox::folder_rules& sandbox::rules_of(const std::filesystem::path& folder) {
    follow_rename();
    if (const auto known = folders_.find(or_workspace(folder)); known != folders_.end()) return known->second;
    if (folders_.size() == most_folders_remembered) folders_.clear();
    folder_rules made{place_};
    made.place.workspace = or_workspace(folder);
    made.protected_paths = protected_paths_of(made.place, options_);
    return folders_.emplace(or_workspace(folder), std::move(made)).first->second;
}

const std::vector<std::string>& sandbox::protected_paths(const std::filesystem::path& folder) {
    return rules_of(folder).protected_paths;
}

sandbox_rules sandbox::rules_for(confined how, const std::filesystem::path& folder) {
    folder_rules& known = rules_of(folder);
    if (!known.for_looking) {
        known.for_looking = rules_for_looking(known.place, options_);
        known.for_looking->landlock_level = level_;
        // A rule needs its folder.
        place_.make_state_folder();
        place_.files->make_folder(place_.jobs().logs_folder());
    }
    if (how == confined::to_look) return *known.for_looking;
    if (holds_what_is_hidden(known.place.workspace)) throw error(errc::sandbox_unavailable, folder_is_too_wide);
    if (!known.for_working) known.for_working = rules_for_working(known.place, options_, *known.for_looking);
    known.protected_paths = protected_paths_of(known.place, options_);
    sandbox_rules rules = *known.for_working;
    std::ranges::copy_if(known.protected_paths, std::back_inserter(rules.read_only), is_kept_read_only);
    return rules;
}

std::shared_ptr<const sandbox_rules> sandbox::rules_for_helper(const std::filesystem::path& folder,
                                                               std::span<const std::string> write) {
    if (!obstacle_.empty()) return nullptr;
    sandbox_rules rules = rules_for(confined::to_look, folder);
    rules.write.insert(rules.write.end(), write.begin(), write.end());
    std::erase_if(rules.hide, [](const std::string& path) { return !path.starts_with("/dev"); });
    return std::make_shared<const sandbox_rules>(std::move(rules));
}

awaitable<std::vector<std::string>> sandbox::examine(processes helpers) {
    std::vector<std::string> lines;
    if (!obstacle_.empty()) co_return lines;
    try {
        sandbox_rules rules = rules_for(confined::to_look);
        rules.read_only.push_back(rules.temporary_folder);
        helper_spec spec{.script = R"([ -w "$TMPDIR" ])",
                         .sandbox = std::make_shared<const sandbox_rules>(std::move(rules))};
        const helper_result ran = co_await helpers.async_run(std::move(spec));
        lines = {"Landlock ABI " + std::to_string(level_) +
                     " and seccomp: writes, credentials, the network and Unix sockets are guarded",
                 level_ >= os::scoping_level ? "signals to other processes are stopped"
                                             : "signals to your other processes are not stopped",
                 ran.status == job_status::failed
                     ? "git's hooks and settings are read-only"
                     : "there are no mounts, so a change to git's hooks or settings is only reported"};
    } catch (const error& cause) {
        give_up(cause.what());
    }
    co_return lines;
}

}  // namespace whilst

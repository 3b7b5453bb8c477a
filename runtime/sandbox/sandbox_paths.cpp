#include "runtime/sandbox/sandbox_paths.hpp"

#include "runtime/git/config.hpp"
#include "runtime/sandbox/temporary_folder.hpp"
#include "store/base/paths.hpp"
#include "store/records/job_store.hpp"

#include <array>
#include <fstream>
#include <limits>

#include <sys/stat.h>
#include <unistd.h>

namespace whilst {
namespace {

using std::filesystem::path;

constexpr std::array credentials_at_home{".ssh",
                                         ".gnupg",
                                         ".aws",
                                         ".azure",
                                         ".kube",
                                         ".docker",
                                         ".netrc",
                                         ".git-credentials",
                                         ".npmrc",
                                         ".pypirc",
                                         ".pgpass",
                                         ".env",
                                         ".vault-token",
                                         ".terraform.d",
                                         ".password-store",
                                         ".bash_history",
                                         ".zsh_history",
                                         ".mozilla",
                                         ".codex",
                                         ".claude.json",
                                         ".claude/.credentials.json",
                                         ".cargo/credentials",
                                         ".cargo/credentials.toml",
                                         ".m2/settings.xml",
                                         ".gradle/gradle.properties",
                                         ".gem/credentials",
                                         ".cache/huggingface/token",
                                         ".local/share/keyrings",
                                         ".config/whilst",
                                         ".config/gh",
                                         ".config/glab-cli",
                                         ".config/gcloud",
                                         ".config/rclone",
                                         ".config/op",
                                         ".config/git/credentials",
                                         ".config/google-chrome",
                                         ".config/chromium",
                                         ".config/github-copilot"};

// Root can read a disk through /dev, so the devices that are needed are granted one by one.
constexpr std::array system_secrets{"/dev", "/etc/shadow", "/etc/gshadow", "/etc/ssl/private", "/run/secrets"};
constexpr std::array usual_devices{"null", "zero", "full", "random", "urandom", "tty",
                                   "ptmx", "pts",  "dri",  "kfd",    "dxg"};

struct tool_cache {
    const char* program;
    const char* folder;
};

constexpr std::array tool_caches{tool_cache{"pip", ".cache/pip"},    tool_cache{"uv", ".cache/uv"},
                                 tool_cache{"npm", ".npm"},          tool_cache{"yarn", ".cache/yarn"},
                                 tool_cache{"pnpm", ".cache/pnpm"},  tool_cache{"go", ".cache/go-build"},
                                 tool_cache{"go", "go/pkg"},         tool_cache{"cargo", ".cargo/registry"},
                                 tool_cache{"cargo", ".cargo/git"},  tool_cache{"ccache", ".cache/ccache"},
                                 tool_cache{"mvn", ".m2/repository"}};

constexpr std::size_t most_entries = 1000;

/// A repository's settings and hooks, with the files that those include or link to.
void add_programs_of(const path& git, const path& root, const path& home, std::vector<std::string>& paths) {
    paths.insert(paths.end(), {git / "config", git / "hooks"});
    std::error_code missing;
    for (const path& hook : entries_of(git / "hooks", most_entries)) {
        if (hook.extension() != ".sample" && is_symlink(hook, missing))
            paths.push_back(without_links(hook.parent_path() / read_symlink(hook, missing)));
    }
    if (is_symlink(git / "hooks", missing)) paths.push_back(without_links(git / "hooks"));
    for (const auto& [section, key, value] : git::read_config(git / "config")) {
        if ((key != "hookspath" && key != "path") || value.empty() || value.starts_with("/dev/")) continue;
        paths.push_back(
            without_links(value.starts_with("~/") ? home / value.substr(2) : (key == "path" ? git : root) / value));
    }
}

struct moved_folder {
    const char* variable;
    std::string_view usual;
};

constexpr std::array moved_folders{moved_folder{"GOCACHE", ".cache/go-build"},
                                   moved_folder{"GOMODCACHE", "go/pkg"},
                                   moved_folder{"GOPATH", "go"},
                                   moved_folder{"CARGO_HOME", ".cargo"},
                                   moved_folder{"npm_config_cache", ".npm"},
                                   moved_folder{"PIP_CACHE_DIR", ".cache/pip"},
                                   moved_folder{"UV_CACHE_DIR", ".cache/uv"},
                                   moved_folder{"CCACHE_DIR", ".cache/ccache"},
                                   moved_folder{"HF_HOME", ".cache/huggingface"},
                                   moved_folder{"GNUPGHOME", ".gnupg"},
                                   moved_folder{"DOCKER_CONFIG", ".docker"},
                                   moved_folder{"KUBECONFIG", ".kube"},
                                   moved_folder{"CODEX_HOME", ".codex"},
                                   moved_folder{"CLAUDE_CONFIG_DIR", ".claude"},
                                   moved_folder{"GH_CONFIG_DIR", ".config/gh"},
                                   moved_folder{"XDG_CONFIG_HOME", ".config"},
                                   moved_folder{"XDG_CACHE_HOME", ".cache"},
                                   moved_folder{"XDG_DATA_HOME", ".local/share"}};

/// `home / name`, unless a variable such as `XDG_CACHE_HOME` has moved it.
path configured_path(const path& home, const path& name) {
    for (const moved_folder& moved : moved_folders) {
        const path setting = path_in_variable(moved.variable);
        if (!setting.empty() && lies_in(name, moved.usual))
            return without_links((setting / name.lexically_relative(moved.usual)).lexically_normal());
    }
    return without_links(home / name);
}

void add_caches(const path& home, sandbox_rules& rules) {
    std::error_code failure;
    for (const tool_cache& cache : tool_caches) {
        if (!is_on_path(cache.program)) continue;
        const path folder = configured_path(home, cache.folder);
        create_directories(folder, failure);
        if (!lies_in(home, folder)) rules.write.push_back(folder);
    }
    for (const char* lock : {".cargo/.package-cache", ".cargo/.package-cache-mutate", ".cargo/.global-cache"}) {
        if (is_on_path("cargo")) std::ofstream(configured_path(home, lock), std::ios::app);
        rules.write.push_back(configured_path(home, lock));
    }
}

}  // namespace

std::vector<std::string> protected_paths_of(const storage& place, const confinement_options& options) {
    // A command could make a repository where there is none.
    const path usual = place.workspace / ".git";
    const auto [root, own, shared] =
        git::verified_repository_around(place.workspace).value_or(git::repository{place.workspace, usual, usual});
    std::vector<std::string> paths{own / "commondir", own / "config.worktree"};
    if (own != root / ".git") paths.insert(paths.end(), {own / "gitdir", root / ".git"});
    add_programs_of(shared, root, options.home, paths);
    for (const path& other : entries_of(shared / "worktrees", most_entries)) {
        if (other != own) paths.insert(paths.end(), {other / "commondir", other / "config.worktree"});
    }
    // A submodule's name may have slashes, and it may have submodules of its own.
    std::vector<path> folders = entries_of(shared / "modules", most_entries);
    for (std::size_t i = 0; i < std::min(folders.size(), most_entries); ++i) {
        const path folder = folders[i];
        std::error_code missing;
        const bool is_module = exists(folder / "HEAD", missing);
        if (is_module) add_programs_of(folder, folder, options.home, paths);
        std::ranges::move(entries_of(is_module ? folder / "modules" : folder, most_entries),
                          std::back_inserter(folders));
    }
    for (const char* name :
         {"whilst.json", ".mcp.json", ".claude/settings.json", ".claude/settings.local.json", ".husky", ".githooks"}) {
        paths.push_back(place.workspace / name);
    }
    for (const path& one : options.protect) paths.push_back(without_links(one));
    return paths;
}

bool is_kept_read_only(const path& one) {
    return std::ranges::count(one, ".git") > 0 || one.extension() == ".json";
}

sandbox_rules rules_for_looking(const storage& place, const confinement_options& options) {
    sandbox_rules rules{.hide = {system_secrets.begin(), system_secrets.end()},
                        .temporary_folder = make_temporary_folder(place)};
    rules.hide.push_back(place.state_home);
    for (const char* name : credentials_at_home) {
        if (options.home.empty()) break;
        rules.hide.push_back(without_links(options.home / name));
        if (const path moved = configured_path(options.home, name); moved != rules.hide.back())
            rules.hide.push_back(moved);
    }
    for (const path& one : options.hide) rules.hide.push_back(without_links(one));
    rules.reveal = {place.jobs().logs_folder()};
    rules.write = rules.sockets = {rules.temporary_folder};
    for (const char* name : {"/tmp", "/var/tmp", "/dev/shm"}) {
        const path folder = without_links(name);
        const auto holds = [&](const path& ours) { return lies_in(ours, folder); };
        if (std::ranges::none_of(std::array{place.workspace, options.home, place.state_home}, holds))
            rules.write.push_back(folder);
    }
    for (const char* name : usual_devices) rules.write.push_back(std::string("/dev/") + name);
    for (const path& device : entries_of("/dev", std::numeric_limits<std::size_t>::max())) {
        if (last_component(device.native()).starts_with("nvidia")) rules.write.push_back(device);
    }
    rules.hint =
        "This ran in a sandbox that can write only to temporary folders, and has no network. If that is the cause, "
        "it needs unconfined: true, which plan mode refuses.";
    return rules;
}

sandbox_rules rules_for_working(const storage& place, const confinement_options& options, sandbox_rules rules) {
    for (auto* granted : {&rules.write, &rules.sockets}) {
        granted->push_back(place.workspace);
        granted->insert(granted->end(), place.added_folders.begin(), place.added_folders.end());
    }
    for (const path& one : options.write) rules.write.push_back(without_links(one));
    if (const auto found = git::verified_repository_around(place.workspace)) {
        rules.write.push_back(found->own_folder);
        for (const char* name : {"objects", "refs", "logs"}) rules.write.push_back(found->shared_folder / name);
    }
    if (!options.home.empty()) add_caches(options.home, rules);
    rules.hint =
        "This ran in a sandbox that can write only to the workspace and $TMPDIR, cannot change git's config or read "
        "credentials, "
        "and has no network beyond localhost. If that is the cause, part of the command may have run; to run it "
        "outside, which asks the user, set unconfined: true.";
    return rules;
}

}  // namespace whilst

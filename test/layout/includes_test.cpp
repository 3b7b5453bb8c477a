#include <doctest/doctest.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <set>
#include <string>
#include <vector>

namespace {

namespace fs = std::filesystem;

struct folder_rule {
    std::string folder;
    std::set<std::string> may_include;
};

/// Any folder that comes later in `folder_rules` may include these.
const std::set<std::string> common_folders{"store/base", "runtime/async", "runtime/linux"};

/// Whose private headers each folder may include, besides its own. A rule names only earlier folders, so there is no
/// cycle. `old_entries` counts as a folder: the formats' readers use it, and the rest of `store/upgrade` uses them.
const std::vector<folder_rule> folder_rules{
    {"store/base", {}},
    {"store/upgrade/old_entries", {}},
    {"store/state", {"store/upgrade/old_entries"}},
    {"store/records", {"store/upgrade/old_entries"}},
    {"store/conversations", {"store/upgrade/old_entries"}},
    {"store/upgrade", {"store/state", "store/upgrade/old_entries", "store/records", "store/conversations"}},
    {"runtime/async", {}},
    {"runtime/linux", {}},
    {"runtime/net", {}},
    {"runtime/rpc", {}},
    {"runtime/git", {}},
    {"runtime/storage", {"store/state", "store/records"}},
    {"runtime/upgrade", {"store/upgrade/old_entries", "store/records", "store/upgrade"}},
    {"runtime/sandbox", {"store/records", "runtime/git", "runtime/storage"}},
    {"runtime/policy", {}},
    {"runtime/policy/shell", {}},
    {"runtime/policy/rules", {"runtime/policy/shell"}},
    {"runtime/policy/modes", {"runtime/sandbox", "runtime/policy/shell"}},
    {"runtime/policy/hooks", {"runtime/policy/rules"}},
    {"runtime/policy/claude_code", {"runtime/policy/rules", "runtime/policy/hooks"}},
    {"runtime/process", {"store/records", "runtime/storage", "runtime/sandbox", "runtime/policy/shell"}},
    {"runtime/jobs/queue", {"store/records"}},
    {"runtime/jobs",
     {"store/records", "store/conversations", "runtime/storage", "runtime/upgrade", "runtime/process",
      "runtime/jobs/queue"}},
    {"runtime/sandbox/keeper", {"runtime/sandbox", "runtime/process"}},
    {"runtime/process/keeper", {"store/records", "runtime/process", "runtime/jobs/queue", "runtime/sandbox/keeper"}},
    {"runtime/executors/local", {"runtime/process", "runtime/jobs"}},
    {"runtime/executors/coroutine", {"store/records", "runtime/jobs/queue", "runtime/jobs"}},
    {"runtime/executors/slurm", {"store/records", "runtime/policy/shell", "runtime/process"}},
    {"runtime/executors/slurm/keeper",
     {"store/records", "runtime/jobs/queue", "runtime/process/keeper", "runtime/executors/slurm"}},
    {"runtime/executors/keeper", {"runtime/process", "runtime/process/keeper", "runtime/executors/slurm/keeper"}},
    {"runtime/executors",
     {"runtime/upgrade", "runtime/jobs", "runtime/executors/local", "runtime/executors/coroutine"}},
    {"runtime/model", {"runtime/net"}},
    {"runtime/model/anthropic", {"runtime/model"}},
    {"runtime/model/chat", {"runtime/model"}},
    {"runtime/model/responses", {"runtime/model"}},
    {"runtime/conversation", {"store/state", "store/records", "store/conversations", "runtime/jobs", "runtime/model"}},
    {"runtime/workspace",
     {"store/records", "store/conversations", "runtime/storage", "runtime/sandbox", "runtime/policy",
      "runtime/policy/hooks", "runtime/jobs", "runtime/executors", "runtime/conversation"}},
    {"runtime/workspace/calls/schema", {}},
    {"runtime/workspace/calls", {"runtime/jobs", "runtime/workspace", "runtime/workspace/calls/schema"}},
    {"runtime/agent",
     {"store/records", "runtime/policy/rules", "runtime/jobs", "runtime/conversation", "runtime/workspace",
      "runtime/workspace/calls"}},
    {"runtime/agent/session", {}},
    {"tools", {}},
    {"tools/files", {"store/records", "runtime/git", "runtime/model", "tools"}},
    {"tools/jobs", {"tools"}},
    {"tools/shell", {"runtime/git", "tools", "tools/files", "tools/jobs"}},
    {"tools/context", {"store/state", "runtime/git", "tools", "tools/files"}},
    {"tools/planning", {"store/state", "tools"}},
    {"tools/subagents", {"tools", "tools/jobs"}},
    {"tools/checkpoints/snapshots", {"runtime/git", "tools", "tools/files"}},
    {"tools/checkpoints/steps", {"store/state", "store/records", "tools/checkpoints/snapshots"}},
    {"tools/checkpoints/undo", {"tools/checkpoints/snapshots", "tools/checkpoints/steps"}},
    {"tools/checkpoints",
     {"store/records", "runtime/git", "runtime/workspace", "tools", "tools/files", "tools/checkpoints/snapshots",
      "tools/checkpoints/steps", "tools/checkpoints/undo"}},
    {"tools/mcp", {"runtime/net", "runtime/rpc", "runtime/policy/rules", "tools"}},
    {"apps/cli/terminal", {"runtime/policy"}},
    {"apps/cli/settings", {"store/upgrade", "runtime/net", "apps/cli/terminal"}},
    {"apps/cli/frontends", {"apps/cli/terminal"}},
    {"apps/cli/frontends/json_lines", {"apps/cli/terminal", "apps/cli/frontends"}},
    {"apps/cli/assembly",
     {"store/records", "runtime/rpc", "runtime/git", "runtime/storage", "apps/cli/terminal", "apps/cli/settings",
      "apps/cli/frontends", "apps/cli/frontends/json_lines"}},
    {"apps/cli/commands",
     {"runtime/sandbox", "runtime/policy", "runtime/model", "apps/cli/terminal", "apps/cli/settings",
      "apps/cli/frontends", "apps/cli/assembly"}},
    {"apps/cli/frontends/run", {"apps/cli/terminal", "apps/cli/frontends", "apps/cli/assembly", "apps/cli/commands"}},
    {"apps/cli/frontends/interactive",
     {"runtime/git", "runtime/policy", "apps/cli/terminal", "apps/cli/settings", "apps/cli/frontends",
      "apps/cli/assembly", "apps/cli/commands"}},
    {"apps/cli/frontends/acp",
     {"runtime/rpc", "runtime/model", "apps/cli/terminal", "apps/cli/settings", "apps/cli/frontends",
      "apps/cli/assembly", "apps/cli/commands"}},
    {"apps/cli/frontends/mcp", {"apps/cli/terminal", "apps/cli/assembly", "apps/cli/commands"}},
    {"apps/cli/demo",
     {"runtime/process", "apps/cli/terminal", "apps/cli/assembly", "apps/cli/commands", "apps/cli/frontends/run"}},
    {"apps/cli", {"store/state", "apps/cli/commands"}},
};

/// Each of these may include the public headers of those before it.
const std::vector<std::string> libraries{"store", "runtime", "tools", "apps"};

struct source_include {
    fs::path from;
    fs::path header;
    bool is_public = false;
};

std::vector<source_include> product_includes() {
    const fs::path root = WHILST_SOURCE;
    std::vector<source_include> found;
    for (const std::string& library : libraries) {
        for (const auto& entry : fs::recursive_directory_iterator(root / library)) {
            std::ifstream file(entry.path());
            for (std::string line; entry.is_regular_file() && std::getline(file, line);) {
                const bool is_public = line.starts_with("#include <whilst/");
                if (!is_public && !line.starts_with("#include \"")) continue;
                const std::size_t start = line.find_first_of("<\"") + 1;
                const std::string header = line.substr(start, line.find_first_of(">\"", start) - start);
                found.push_back({entry.path().lexically_relative(root), header, is_public});
            }
        }
    }
    return found;
}

auto rule_for(const fs::path& file) {
    const fs::path folder = file.stem() == "old_entries" ? file.parent_path() / file.stem() : file.parent_path();
    return std::ranges::find(folder_rules, folder.string(), &folder_rule::folder);
}

bool is_permitted(const source_include& one) {
    if (one.is_public) {
        const auto owner = std::ranges::find_if(libraries, [&one](const std::string& library) {
            return fs::exists(fs::path(WHILST_SOURCE) / library / "include" / one.header);
        });
        return owner <= std::ranges::find(libraries, one.from.begin()->string());
    }
    // An example stands for a host, which has only the public headers and its own.
    if (one.from.string().starts_with("apps/examples/")) return !one.header.has_parent_path();
    const auto user = rule_for(one.from);
    const auto used = rule_for(one.header);
    if (user == folder_rules.end() || used == folder_rules.end()) return false;
    return used == user || user->may_include.contains(used->folder) ||
           (used < user && common_folders.contains(used->folder));
}

}  // namespace

TEST_CASE("a folder includes only what its rule allows") {
    const std::vector<source_include> includes = product_includes();
    REQUIRE(includes.size() > 500);
    for (const source_include& one : includes) {
        CHECK_MESSAGE(is_permitted(one), one.from.string(), " may not include ", one.header.string());
    }
}

TEST_CASE("the rules refuse an include that goes up, sideways, or from a public header to a private one") {
    CHECK_FALSE(is_permitted({"runtime/net/a.cpp", "runtime/model/a.hpp"}));
    CHECK_FALSE(is_permitted({"runtime/jobs/a.cpp", "runtime/executors/slurm/a.hpp"}));
    CHECK_FALSE(is_permitted({"store/base/a.cpp", "runtime/async/a.hpp"}));
    CHECK_FALSE(is_permitted({"store/base/a.cpp", "whilst/agent.hpp", true}));
    CHECK_FALSE(is_permitted({"runtime/include/whilst/agent.hpp", "store/base/a.hpp"}));
    CHECK_FALSE(is_permitted({"apps/examples/server/main.cpp", "store/base/a.hpp"}));
    CHECK_FALSE(is_permitted({"runtime/unlisted/a.cpp", "store/base/a.hpp"}));
}

TEST_CASE("a rule allows only earlier folders, and none that is not in use") {
    std::set<std::pair<std::string, std::string>> in_use;
    for (const source_include& one : product_includes()) {
        const auto user = rule_for(one.from);
        const auto used = rule_for(one.header);
        if (user != folder_rules.end() && used < user) in_use.emplace(user->folder, used->folder);
    }
    for (const folder_rule& rule : folder_rules) {
        for (const std::string& allowed : rule.may_include) {
            CHECK_MESSAGE(in_use.contains({rule.folder, allowed}), rule.folder, " has no need of ", allowed);
        }
    }
}

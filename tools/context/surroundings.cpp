#include "runtime/git/repository.hpp"
#include "store/base/strings.hpp"
#include "tools/git_runner.hpp"

#include <whilst/agent.hpp>
#include <whilst/text.hpp>
#include <whilst/tools/context.hpp>

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>
#include <ctime>

#include <sys/utsname.h>

namespace whilst::tools {
namespace {

// The first request waits for it, and a huge tree must not hold that up for long.
constexpr duration status_patience = std::chrono::seconds(2);

std::string branch_sentence(const storage& place) {
    const auto found = git::repository_around(place.workspace);
    if (!found) return "It is not in a git repository.";
    std::string branch;
    if (try_to([&] { branch = text::valid_utf8(text::head(git::branch_of(*found), 300)); })) return {};
    const std::string root = found->root == place.workspace ? "" : " at " + text::valid_utf8(found->root.native());
    if (branch.empty()) return fmt::format("It is in a git repository{}, on no branch.", root);
    return fmt::format("It is in a git repository{}, on the branch {}.", root, branch);
}

std::string date_and_place(const agent_options& agent) {
    utsname system{};
    ::uname(&system);
    return fmt::format("Today is {:%F}. The system is {} on {}. The workspace is {}. {}",
                       fmt::localtime(std::time(nullptr)), &system.sysname[0], &system.machine[0],
                       agent.storage.workspace.native(), branch_sentence(agent.storage));
}

awaitable<std::string> state_of_tree(const agent_options& agent, supervisor& jobs) {
    if (!git::repository_around(agent.storage.workspace)) co_return "";
    std::string status;
    try {
        const git_runner git{.jobs = jobs, .sandbox = agent.confinement.get(), .timeout = status_patience};
        status = co_await git.run("exec git status --porcelain --no-renames --ignore-submodules=dirty");
    } catch (const error&) {
        co_return "";
    }
    const auto changes = std::ranges::count(status, '\n');
    if (changes == 0) co_return "The git tree was clean at the start.";
    co_return fmt::format("The git tree was not clean at the start: {}, which you must not discard.",
                          text::counted(static_cast<std::uint64_t>(changes), "uncommitted path"));
}

}  // namespace

std::vector<briefing> surroundings() {
    return {make_briefing("date and place", date_and_place), {"state of the tree", state_of_tree, false}};
}

}  // namespace whilst::tools

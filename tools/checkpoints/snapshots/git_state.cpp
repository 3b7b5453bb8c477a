#include "tools/checkpoints/snapshots/git_state.hpp"

#include "runtime/git/git_index.hpp"
#include "store/base/ids.hpp"
#include "store/base/strings.hpp"
#include "tools/checkpoints/snapshots/hasher.hpp"
#include "tools/checkpoints/snapshots/live_tree.hpp"

#include <whilst/text.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fcntl.h>

namespace whilst::tools::checkpointing {
namespace {

std::string describe_head(const git::repository& found, const std::map<std::string, std::string>& branches) {
    constexpr std::string_view prefix = "ref: refs/heads/";
    const std::string head = text::valid_utf8(text::one_line(git::read_start_if_able(found.own_folder / "HEAD")));
    if (!head.starts_with(prefix)) return std::string(text::head(head, 12));
    const std::string branch(text::head(head.substr(prefix.size()), 200));
    // With reftable, `HEAD` is a placeholder, and only `branches` can show a move.
    if (branch == ".invalid") return "its branch";
    const auto commit = branches.find("refs/heads/" + branch);
    if (commit == branches.end()) return branch + ", which had no commit";
    return text::valid_utf8(fmt::format("{} at {:.12}", branch, commit->second));
}

awaitable<std::string> hash_index(const git::repository& found, pacer& pace) {
    hasher hash;
    const git::entry_handler add = [&hash](const git::staged_entry& staged) {
        for (const std::string_view part : {staged.mode, staged.hash, staged.path}) hash.add(part);
    };
    try {
        co_await git::read_index(found, pace, add);
    } catch (const error&) {
        co_return "unreadable";
    }
    const digest whole = hash.finish();
    co_return fmt::format("{:02x}", fmt::join(std::span(whole).first(16), ""));
}

}  // namespace

bool project::is_other_than(const project& other) const {
    const auto differ = [](const std::string& one, const std::string& two) {
        return !one.empty() && !two.empty() && one != two;
    };
    return differ(folder, other.folder) || differ(repository, other.repository);
}

project project_of(const storage& place) {
    project found{place.files->identity(place.workspace)};
    // An overlay disk makes a folder anew at the first write to it, so this is one that git seldom writes to.
    if (const auto around = git::repository_around(place.workspace))
        found.repository = place.files->identity(around->shared_folder / "objects/info");
    return found;
}

awaitable<git_state> read_git_state(std::filesystem::path workspace, git_state last, pacer& pace) {
    const auto found = git::repository_around(std::move(workspace));
    if (!found) co_return git_state{};
    const auto branches = git::branches_of(*found);
    std::string refs = fmt::format("{}", branches);
    for (const auto& folder : {found->shared_folder, found->own_folder})
        refs += git::read_start_if_able(folder / "reftable/tables.list");
    git_state now{.head = describe_head(*found, branches), .branches = store::derived_uuid(refs)};
    now.index_stamp = examine(AT_FDCWD, (found->own_folder / "index").c_str()).value_or(entry{}).stamp();
    now.staged = last.staged;
    if (now.staged.empty() || now.index_stamp != last.index_stamp) now.staged = co_await hash_index(*found, pace);
    co_return now;
}

}  // namespace whilst::tools::checkpointing

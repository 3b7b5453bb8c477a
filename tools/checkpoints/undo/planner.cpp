#include "tools/checkpoints/undo/planner.hpp"

#include "store/base/paths.hpp"
#include "tools/checkpoints/snapshots/built.hpp"
#include "tools/checkpoints/steps/step_reader.hpp"

namespace whilst::tools::checkpointing {
namespace {

constexpr std::uint32_t open_to_owner = 0700;

bool has_any_inside(const std::set<std::string>& paths, const std::string& folder) {
    const auto next = paths.lower_bound(folder + '/');
    return next != paths.end() && next->starts_with(folder + '/');
}

/// Whether an undo that was interrupted, by a power cut too, may have left `now` on its way to making `meant`.
bool is_halfway(const entry& now, const change& meant) {
    if (now.is_folder()) return meant.from.is_folder() || meant.to.is_folder();
    if (now.exists()) return now.what == kind::file && now.size == 0 && meant.to.what == kind::file;
    const bool moves_file = !meant.from.has_hash() || !meant.to.has_copy();
    return moves_file || meant.from.is_folder() != meant.to.is_folder();
}

}  // namespace

planner::planner(live_tree& tree, const kept_files& kept, pacer& pace, undo_plan& report)
    : tree_(tree), kept_(kept), pace_(pace), report_(report) {}

awaitable<std::optional<entry>> planner::read(const std::string& path) {
    if (pace_.due()) co_await pace_.rest();
    try {
        co_return co_await tree_.read(path, pace_);
    } catch (const error& failure) {
        if (failure.code() != errc::file_error) throw;
        report_.left[path] = undo_obstacle::failed;
        report_.failures.emplace_back(failure.what());
    }
    co_return std::nullopt;
}

awaitable<void> planner::take_back(std::vector<claim> claims) {
    std::ranges::sort(claims, [](const claim& one, const claim& other) {
        return std::tie(one.path, other.period) < std::tie(other.path, one.period);
    });
    for (auto first = claims.begin(); first != claims.end();) {
        const auto last = std::find_if(first, claims.end(), [&](const claim& one) { return one.path != first->path; });
        const std::span<const claim> of_path(std::exchange(first, last), last);
        if (std::ranges::all_of(of_path, &claim::is_unsaved)) {
            name_unsaved(of_path.front(), std::ranges::all_of(of_path, &claim::is_built));
            continue;
        }
        const auto now = co_await read(of_path.front().path);
        if (now) take_back_path(*now, of_path);
    }
}

void planner::take_back_path(const entry& now, std::span<const claim> newest_first) {
    operation made{{newest_first.front().path, now, now}};
    for (const claim& one : newest_first) {
        if (is_same(made.to, one.from)) continue;
        if (one.is_unsaved) {
            name_unsaved(one, one.is_built);
            break;
        }
        if (one.obstacle || !is_same(made.to, one.to)) {
            const auto otherwise =
                is_same(now, made.to) ? undo_obstacle::changed_since : undo_obstacle::changed_between;
            if (!is_build_cache(one.path)) report_.left[shown_path(one)] = one.obstacle.value_or(otherwise);
            pass_over(one.path, one.from);
            break;
        }
        made.to = one.from;
        made.doubt = std::max(made.doubt, one.doubt);
    }
    if (!is_same(made.from, made.to)) operations_[made.path] = made;
}

awaitable<void> planner::finish(std::vector<change> meant) {
    for (const change& one : meant) {
        const auto now = co_await read(one.path);
        if (!now || is_same(*now, one.to)) continue;
        if (is_same(*now, one.from) || is_halfway(*now, one)) {
            operations_[one.path] = {{one.path, *now, one.to}};
        } else {
            report_.left[shown_path(one)] = undo_obstacle::changed_since;
            passed_over_.insert(one.path);
        }
    }
}

void planner::pass_over(const std::string& path, const entry& wanted) {
    passed_over_.insert(path);
    if (wanted.has_bytes()) stranded_.emplace(std::pair(wanted.inode, wanted.born_ns), path);
}

void planner::name_unsaved(const change& one, bool is_built) {
    passed_over_.insert(one.path);
    const std::string path = shown_path(one);
    if (is_built) {
        // A folder that has gone is named as a loss, and stands for what was in it.
        const std::string part(built_part(path, true));
        if (!unsaved_.contains(part)) built_.insert(part);
        return;
    }
    // A folder that came or went stands for all that was in it.
    for (std::size_t slash = 0; (slash = path.find('/', slash + 1)) < path.size() - 1;) {
        if (unsaved_.contains(path.substr(0, slash + 1))) return;
    }
    unsaved_.insert(path);
}

std::vector<std::string> planner::planned_paths() const {
    std::vector<std::string> paths;
    paths.reserve(operations_.size());
    for (const auto& [path, one] : operations_) paths.push_back(path);
    return paths;
}

void planner::keep_to(const undo_plan& agreed) {
    std::set<std::string> listed(agreed.restored.begin(), agreed.restored.end());
    listed.insert(agreed.removed.begin(), agreed.removed.end());
    const std::vector<std::string> paths = planned_paths();
    std::erase_if(operations_, [&](const auto& each) {
        const operation& one = each.second;
        const std::string path = shown_path(one);
        const bool follows_files = is_implied(one, paths);
        const bool is_listed = follows_files || listed.contains(path);
        const bool was_told = one.doubt == undo_doubt::none || follows_files || agreed.doubtful.contains(path);
        if (is_listed && was_told && (one.doubt == undo_doubt::none || agreed.takes_doubtful)) return false;
        if (agreed.left.contains(path)) {
            report_.left[path] = agreed.left.at(path);
        } else if (std::ranges::binary_search(agreed.unsaved, path)) {
            unsaved_.insert(path);
        } else if (!is_listed || !was_told) {
            report_.left[path] = undo_obstacle::changed_since;
        }
        pass_over(one.path, one.to);
        return true;
    });
}

/// A file with no copy can come back only if an undo has kept it, or this one is about to.
void planner::drop_uncopied() {
    std::set<std::string> to_be_kept;
    for (const auto& [path, one] : operations_) {
        if (one.from.what == kind::file) to_be_kept.insert(one.from.stamp());
    }
    std::erase_if(operations_, [&](const auto& each) {
        const entry& wanted = each.second.to;
        if (!wanted.exists() || wanted.is_folder() || wanted.has_copy()) return false;
        if (wanted.what == kind::file && (kept_.has(wanted) || to_be_kept.contains(wanted.stamp()))) return false;
        name_unsaved({each.first, wanted, each.second.from}, false);
        return true;
    });
}

void planner::drop_if_not_emptied(operations::iterator folder) {
    const operation one = folder->second;
    const auto is_going = [&](const std::string& name) {
        const auto found = operations_.find(one.path + '/' + name);
        return found != operations_.end() && !found->second.to.exists();
    };
    bool is_emptied = false;
    const auto failure = try_to([&] { is_emptied = std::ranges::all_of(tree_.list(one.path), is_going); });
    if (failure && failure->code() != errc::file_error) throw error(*failure);
    if (is_emptied) return;
    operations_.erase(folder);
    const bool is_explained = !one.to.exists() && (has_any_inside(passed_over_, one.path) || is_build_cache(one.path));
    if (!is_explained) report_.left[shown_path(one)] = undo_obstacle::in_the_way;
    pass_over(one.path, one.to);
}

/// False if something else is to be at `path`, or above it.
bool planner::ensure_folder(const std::string& path) {
    const auto found = operations_.find(path);
    const entry now = found != operations_.end() ? found->second.from : tree_.look(path);
    const entry coming = found != operations_.end() ? found->second.to : now;
    if (coming.exists() || path == ".") return coming.is_folder();
    if (!ensure_folder(std::string(parent_of(path)))) return false;
    // The folder's own mode is not known, and a file must come back no more open than it was.
    const entry made{.what = kind::folder, .mode = open_to_owner, .owner = ::geteuid(), .group = ::getegid()};
    operations_[path] = {{path, now, now.is_folder() ? now : made}};
    return true;
}

/// A folder that is closed to us is in the plan, so that it gets its mode back even if the undo is interrupted.
void planner::open_up_folder_of(const std::string& path) {
    const std::string parent(parent_of(path));
    if (operations_.contains(parent)) return;
    const entry now = tree_.look(parent);
    if (now.is_folder() && (now.mode & open_to_owner) != open_to_owner) operations_[parent] = {{parent, now, now}};
}

/// If a renamed file cannot have its old name back, it keeps the new one.
void planner::drop_stranded() {
    std::erase_if(operations_, [this](const auto& each) {
        const auto origin = stranded_.find({each.second.from.inode, each.second.from.born_ns});
        if (origin == stranded_.end() || origin->second == each.first) return false;
        report_.left[each.first] = undo_obstacle::moved_in;
        pass_over(each.first, each.second.to);
        return true;
    });
}

awaitable<operations> planner::conclude() {
    // Each path that stays may be in the way of more.
    for (std::optional<std::size_t> staying; staying != passed_over_.size();) {
        staying = passed_over_.size();
        drop_stranded();
        drop_uncopied();
        co_await fit_folders();
    }
    const std::vector<std::string> paths = planned_paths();
    for (const std::string& path : paths) {
        if (pace_.due()) co_await pace_.rest();
        open_up_folder_of(path);
    }
    list_operations();
    co_return std::move(operations_);
}

awaitable<void> planner::fit_folders() {
    const std::vector<std::string> paths = planned_paths();
    for (std::size_t i = paths.size(); i-- > 0;) {
        if (pace_.due()) co_await pace_.rest();
        const auto found = operations_.find(paths[i]);
        if (found->second.from.is_folder() && !found->second.to.is_folder()) drop_if_not_emptied(found);
    }
    for (const std::string& path : paths) {
        if (pace_.due()) co_await pace_.rest();
        const auto found = operations_.find(path);
        if (found == operations_.end()) continue;
        if (found->second.to.exists() && !ensure_folder(std::string(parent_of(path)))) {
            report_.left[shown_path(found->second)] = undo_obstacle::in_the_way;
            pass_over(path, found->second.to);
            operations_.erase(found);
        }
    }
}

void planner::list_operations() {
    const std::vector<std::string> paths = planned_paths();
    for (const auto& [path, one] : operations_) {
        if (is_same(one.from, one.to) || is_implied(one, paths)) continue;
        (one.to.exists() ? report_.restored : report_.removed).push_back(shown_path(one));
        if (one.doubt != undo_doubt::none) report_.doubtful[shown_path(one)] = one.doubt;
    }
    report_.unsaved.assign(unsaved_.begin(), unsaved_.end());
    report_.built.assign(built_.begin(), built_.end());
}

}  // namespace whilst::tools::checkpointing

#include "runtime/git/repository.hpp"
#include "runtime/linux/system.hpp"
#include "store/base/fields.hpp"
#include "store/base/ids.hpp"
#include "tools/checkpoints/snapshot_store.hpp"

#include <whilst/text.hpp>
#include <whilst/tools/checkpoints.hpp>

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <sys/stat.h>

// The store's notes hold `open`, the snapshot before a turn that has not ended, and `last`, the latest turn that
// changed anything. `since` has what later turns did that no snapshot shows.
namespace whilst::tools {
namespace {

json::object turn_from(const snapshot& before, const std::string& owner) {
    return {{"before", before.tree},
            {"began_at", before.taken_at},
            {"owner", owner},
            {"head", before.head},
            {"left_out", names_to_json(before.left_out)},
            {"repositories", names_to_json(before.repositories)}};
}

std::string listed_names(std::span<const std::string> names) {
    constexpr std::size_t most_listed = 40;
    const auto first = names.first(std::min(names.size(), most_listed));
    const std::string more =
        first.size() < names.size() ? fmt::format(" and {} more", names.size() - first.size()) : "";
    return text::valid_utf8(fmt::format("{}{}", fmt::join(first, ", "), more));
}

/// Of what the turn's checkpoint left out. A folder counts only if it has gone.
std::vector<std::string> unsaved_changes(const json::object& turn, const std::filesystem::path& workspace) {
    std::vector<std::string> names = names_from_json(turn.at("left_out"));
    std::erase_if(names, [&, began_at = store::field<std::int64_t>(turn, "began_at")](const std::string& name) {
        struct stat facts {};
        if (::lstat((workspace / name).c_str(), &facts) < 0) return false;
        return name.ends_with('/') || facts.st_ctim.tv_sec * 1000 + facts.st_ctim.tv_nsec / 1'000'000 < began_at;
    });
    return names;
}

void close_turn(snapshot_store& saved, const snapshot& now, std::string_view owner, const problem_handler& on_notice) {
    const auto* open = saved.notes.if_contains("open");
    if (open == nullptr) return;
    json::object turn = open->as_object();
    saved.notes.erase("open");
    const auto known = names_from_json(turn.at("repositories"));
    for (const std::string& name : now.repositories) {
        if (std::ranges::count(known, name) > 0) continue;
        on_notice(text::valid_utf8(name) +
                  " is a new git repository, whose settings can make git run programs. Undo does not cover it.");
    }
    if (turn.at("owner").as_string() != owner) turn["is_unfinished"] = true;
    turn["after"] = now.tree;
    std::vector<std::string> unsaved = unsaved_changes(turn, saved.workspace());
    if (turn["head"] == json::value(now.head)) turn.erase("head");
    const bool has_changes = turn.at("before") != turn.at("after");
    if (const auto* earlier = saved.notes.if_contains("since"); earlier != nullptr && !has_changes) {
        std::ranges::move(names_from_json(earlier->at("unsaved")), std::back_inserter(unsaved));
        if (const auto* head = earlier->as_object().if_contains("head")) turn["head"] = *head;
    }
    const std::set<std::string> once_each(unsaved.begin(), unsaved.end());
    turn["unsaved"] = names_to_json(std::vector(once_each.begin(), once_each.end()));
    saved.notes.erase("since");
    saved.notes[has_changes ? "last" : "since"] = std::move(turn);
    saved.save();
}

/// Whether putting a file there would replace something that no snapshot has.
bool is_in_the_way(const std::filesystem::path& workspace, const std::string& path, char change,
                   const undo_plan& plan) {
    std::error_code missing;
    const auto is_going = [&](const std::filesystem::path& name) {
        return std::ranges::binary_search(plan.removed, name.native());
    };
    for (auto above = std::filesystem::path(path).parent_path(); !above.empty(); above = above.parent_path()) {
        const auto found = symlink_status(workspace / above, missing);
        if (exists(found) && !is_directory(found) && !is_going(above)) return true;
    }
    const auto found = symlink_status(workspace / path, missing);
    if (!is_directory(found)) return change == 'D' && exists(found);
    for (std::filesystem::recursive_directory_iterator entry(workspace / path, missing);
         !missing && entry != end(entry); entry.increment(missing)) {
        if (!is_directory(entry->symlink_status()) && !is_going(entry->path().lexically_relative(workspace)))
            return true;
    }
    return false;
}

/// A plan with only what undo cannot take back.
undo_plan limits_in(const json::object& notes) {
    undo_plan plan;
    std::set<std::string> unsaved;
    for (const char* key : {"since", "last"}) {
        const auto* turn = notes.if_contains(key);
        if (turn == nullptr || !turn->as_object().contains("unsaved")) continue;
        for (std::string& name : names_from_json(turn->at("unsaved"))) unsaved.insert(std::move(name));
        plan.head_before = store::optional_field<std::string>(turn->as_object(), "head").value_or(plan.head_before);
    }
    plan.unsaved.assign(unsaved.begin(), unsaved.end());
    return plan;
}

awaitable<undo_plan> plan_from(snapshot_store& saved, const snapshot& now) {
    const auto& workspace = saved.workspace();
    undo_plan plan = limits_in(saved.notes);
    const auto* last = saved.notes.if_contains("last");
    if (last == nullptr) co_return plan;
    const json::object turn = last->as_object();
    const snapshot before{store::field<std::string>(turn, "before"), store::field<std::int64_t>(turn, "began_at"),
                          names_from_json(turn.at("left_out"))};
    const auto after = store::field<std::string>(turn, "after");
    const auto by_turn = co_await saved.changes(before.tree, after);
    const auto since = co_await saved.changes(after, now.tree);
    plan.from_tree = before.tree;
    plan.is_redo = turn.contains("is_undo");
    plan.is_unfinished = turn.contains("is_unfinished");
    plan.is_earlier = saved.notes.contains("since");
    plan.began_at = before.taken_at;
    std::set<std::string> old_blobs;
    for (const auto& [path, change] : by_turn) old_blobs.insert(change.old_blob);
    for (const auto& [path, change] : by_turn) {
        if (change.kind != 'A') continue;
        // Such as an ignored file that was renamed, of which this is the only copy.
        const bool was_moved_in =
            !old_blobs.contains(change.new_blob) && os::birth_time_of(workspace / path) < before.taken_at;
        (since.contains(path) || before.omits(path) || was_moved_in ? plan.left : plan.removed).push_back(path);
    }
    for (const auto& [path, change] : by_turn) {
        if (change.kind == 'A') continue;
        (since.contains(path) || is_in_the_way(workspace, path, change.kind, plan) ? plan.left : plan.restored)
            .push_back(path);
    }
    co_return plan;
}

void remove_with_empty_folders(const std::filesystem::path& workspace, std::filesystem::path path) {
    std::filesystem::remove(workspace / path);
    std::error_code not_empty;
    while (!(path = path.parent_path()).empty() && std::filesystem::remove(workspace / path, not_empty)) {
    }
}

}  // namespace

checkpoints::checkpoints(const storage& place, std::shared_ptr<confinement> sandbox)
    : place_(place.resolved()), sandbox_(std::move(sandbox)), owner_(store::random_uuid()) {}

bool checkpoints::has_open_turn() const {
    const json::object notes = read_checkpoint_notes(place_);
    return notes.contains("open") && notes.at("open").at("owner").as_string() == owner_;
}

awaitable<void> checkpoints::before_change(supervisor& jobs, problem_handler on_notice) {
    if (!is_enabled_ || has_failed_ || !git::repository_around(jobs.storage().workspace)) co_return;
    try {
        is_saved_ = is_saved_ && has_open_turn();
        if (is_saved_) co_return;
        snapshot_store saved(jobs.storage(), jobs, sandbox_.get());
        co_await saved.lock();
        if (is_saved_) co_return;
        co_await saved.expire();
        snapshot now = co_await saved.take();
        close_turn(saved, now, owner_, on_notice);
        if (saved.notes.contains("ignores_changed")) {
            co_await saved.forget_ignored();
            now = co_await saved.take();
        }
        if (json::value large = names_to_json(now.too_large);
            std::exchange(saved.notes["too_large"], large) != large && !now.too_large.empty()) {
            on_notice("undo does not cover what is over 16 MiB or unreadable: " + listed_names(now.too_large));
        }
        saved.notes["open"] = turn_from(now, owner_);
        saved.save();
        is_saved_ = true;
    } catch (const error& failure) {
        has_failed_ = true;
        on_notice(fmt::format("no checkpoint was saved, so undo will not cover this run: {}", failure.what()));
    }
}

awaitable<void> checkpoints::after_run(supervisor& jobs, problem_handler on_notice) {
    has_failed_ = false;
    is_saved_ = false;
    try {
        if (!has_open_turn()) co_return;
        snapshot_store saved(jobs.storage(), jobs, sandbox_.get());
        co_await saved.lock();
        const snapshot now = co_await saved.take();
        close_turn(saved, now, owner_, on_notice);
    } catch (const error& failure) {
        on_notice(
            fmt::format("the turn's end was not saved, so undo will also list later changes: {}", failure.what()));
    }
}

awaitable<undo_plan> checkpoints::plan_undo(const supervisor& jobs) {
    if (!git::repository_around(jobs.storage().workspace)) {
        throw error(errc::invalid_configuration, "there are checkpoints only in a git repository");
    }
    if (read_checkpoint_notes(place_).empty()) co_return undo_plan{};
    snapshot_store saved(jobs.storage(), jobs, sandbox_.get());
    co_await saved.lock();
    const snapshot now = co_await saved.take();
    close_turn(saved, now, owner_, [](std::string_view) {});
    is_saved_ = false;
    co_return co_await plan_from(saved, now);
}

awaitable<undo_plan> checkpoints::undo(const supervisor& jobs, undo_plan agreed) {
    snapshot_store saved(jobs.storage(), jobs, sandbox_.get());
    co_await saved.lock();
    const snapshot now = co_await saved.take();
    undo_plan plan = co_await plan_from(saved, now);
    if (plan.from_tree != agreed.from_tree || !std::ranges::includes(agreed.restored, plan.restored) ||
        !std::ranges::includes(agreed.removed, plan.removed)) {
        throw error(errc::file_changed, "the workspace has changed meanwhile, so nothing was undone");
    }
    // Opened first, so that an undo which is cut short can itself be undone.
    json::object turn = turn_from(now, owner_);
    turn["is_undo"] = true;
    saved.notes["open"] = std::move(turn);
    std::vector<std::string> touched = plan.restored;
    touched.insert(touched.end(), plan.removed.begin(), plan.removed.end());
    saved.notes["undone"] =
        fmt::format("The user {} (at {:%F %T}). These files are as they were before it, so read them again: {}",
                    plan.is_redo ? "took back their last undo" : "undid the changes of a turn",
                    fmt::localtime(std::time(nullptr)), listed_names(touched));
    saved.save();
    for (const std::string& path : plan.removed) remove_with_empty_folders(jobs.storage().workspace, path);
    co_await saved.restore(plan.from_tree, plan.restored);
    const snapshot after = co_await saved.take();
    close_turn(saved, after, owner_, [](std::string_view) {});
    co_return plan;
}

awaitable<std::string> checkpoints::diff(const supervisor& jobs) {
    const git_runner runner{jobs, sandbox_.get()};
    co_return co_await runner.run(R"bash(
        base=$(git rev-parse --quiet --verify HEAD || git hash-object -t tree /dev/null)
        git -c core.quotePath=false diff --no-ext-diff --no-textconv --no-color --ignore-submodules=dirty --relative "$base" | head -c 1000000
        room=60000
        git ls-files -z --others --exclude-standard | head -z -n 200 | while IFS= read -rd '' name; do
            if [[ -f $name && $name != - ]] && size=$(stat -c %s "./$name") && ((size <= room)); then
                ((room -= size))
                git -c core.quotePath=false diff --no-index --no-ext-diff --no-textconv --no-color -- /dev/null "$name" </dev/null || :
            else
                printf 'new file: %s\n' "$name"
            fi
        done)bash");
}

awaitable<std::size_t> expire_checkpoints(const storage& place, duration max_age) {
    const store::path folder = place.state_folder() / "checkpoints";
    const auto notes = place.files->status(folder / "notes.json");
    if (!notes || duration(unix_time() - notes->modified_at()) < max_age) co_return 0;
    const auto lock = place.files->open(folder / "lock", store::open_mode::update);
    if (!lock || !lock->try_lock()) co_return 0;
    place.files->remove(folder / "notes.json");
    std::size_t removed = 1;
    std::error_code failure;
    pacer pace;
    for (std::filesystem::recursive_directory_iterator entry(folder / "git", failure); !failure && entry != end(entry);
         entry.increment(failure)) {
        if (std::error_code gone; entry->is_regular_file(gone) && std::filesystem::remove(entry->path(), gone))
            ++removed;
        if (pace.due()) co_await pace.rest();
    }
    co_return removed;
}

briefing checkpoints::briefing() const {
    const auto last_undo = [place = place_](const agent_options&) -> std::string {
        try {
            return store::optional_field<std::string>(read_checkpoint_notes(place), "undone").value_or("");
        } catch (const error&) {
            return {};
        }
    };
    whilst::briefing made = make_briefing("state of these files", last_undo);
    made.is_only_news = true;
    return made;
}

}  // namespace whilst::tools

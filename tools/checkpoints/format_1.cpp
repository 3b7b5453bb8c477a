#include "tools/checkpoints/format_1.hpp"

#include "store/base/fields.hpp"
#include "store/base/files.hpp"
#include "store/base/ids.hpp"
#include "store/base/json_fields.hpp"
#include "store/base/paths.hpp"
#include "store/base/strings.hpp"
#include "tools/checkpoints/snapshots/live_tree.hpp"
#include "tools/checkpoints/snapshots/snapshot_store.hpp"
#include "tools/checkpoints/steps/step_log.hpp"
#include "tools/git_runner.hpp"

#include <whilst/rules.hpp>
#include <whilst/workspace.hpp>

#include <boost/algorithm/hex.hpp>
#include <fmt/format.h>

namespace whilst::tools::checkpointing {
namespace {

constexpr std::size_t largest_notes = std::size_t{256} << 20U;
constexpr store::json_file notes_file{.largest = largest_notes};

// Writes both versions of each changed path under `before/` and `after/`, and lists the paths, folders too. A turn
// with no end is taken to last until now.
constexpr const char* export_script = R"bash(
set -eo pipefail
unset GIT_DIR GIT_WORK_TREE GIT_OBJECT_DIRECTORY
own() { git --git-dir="$store/git" --work-tree="$PWD/$up" -c core.autocrlf=false -c core.fileMode=true -c core.symlinks=true \
    -c core.ignoreCase=false -c core.sparseCheckout=false -c core.splitIndex=false -c core.bare=false "$@"; }
rm -rf "$store/export"
mkdir "$store/export"
export GIT_INDEX_FILE=$store/export/index
if [[ ! $after ]]; then
    own read-tree "$before"
    own add --all --ignore-errors . || :
    after=$(own write-tree)
fi
own diff-tree -r -t -z --relative --no-renames "$before" "$after" >"$store/export/list"
put() {
    own read-tree "$2"
    own diff-tree -r -z --relative --no-renames --name-only --diff-filter="$3" "$before" "$after" |
        own checkout-index -z --stdin --prefix="$store/export/$1/"
}
put before "$before" DMT
put after "$after" AMT
)bash";

struct old_turn {
    std::string before;
    std::string after;  ///< Empty if the turn never ended.
    std::int64_t began_at = 0;
    std::string head;
    std::vector<std::string> left_out;
    std::vector<std::string> unsaved;
    std::set<std::string> private_files;
    std::filesystem::path root;
    bool is_undo = false;
    bool is_unfinished = false;
    bool is_earlier = false;
};

std::vector<std::string> names_in(const json::object& turn, const char* key) {
    std::vector<std::string> names =
        store::optional_field<std::vector<std::string>>(turn, key).value_or(std::vector<std::string>());
    for (std::string& name : names) name = boost::algorithm::unhex(name);
    return names;
}

/// The turn that ended last and then any that never did.
std::vector<old_turn> turns_in(const json::object& notes) {
    std::vector<old_turn> turns;
    for (const std::string_view key : {"last", "open"}) {
        const auto stored = store::optional_field<json::object>(notes, key);
        if (!stored) continue;
        old_turn& turn =
            turns.emplace_back(old_turn{.before = store::field<std::string>(*stored, "before"),
                                        .began_at = store::field<std::int64_t>(*stored, "began_at"),
                                        .left_out = names_in(*stored, "left_out"),
                                        .unsaved = names_in(*stored, "unsaved"),
                                        .is_undo = stored->contains("is_undo"),
                                        .is_unfinished = key == "open" || stored->contains("is_unfinished")});
        turn.root = boost::algorithm::unhex(store::field<std::string>(notes, "root"));
        const auto private_files = store::optional_field<json::object>(notes, "private").value_or(json::object());
        for (const auto& one : private_files)
            turn.private_files.insert(boost::algorithm::unhex(std::string(one.key())));
        if (key == "open") continue;
        turn.after = store::field<std::string>(*stored, "after");
        const auto since = store::optional_field<json::object>(notes, "since");
        turn.is_earlier = since.has_value();
        const json::object later = since.value_or(json::object());
        std::ranges::move(names_in(later, "unsaved"), std::back_inserter(turn.unsaved));
        turn.head = store::optional_field<std::string>(*stored, "head")
                        .value_or(store::optional_field<std::string>(later, "head").value_or(""));
    }
    return turns;
}

/// The conversation that spoke last before `time`, or else a name that is no conversation's.
awaitable<std::string> conversation_at(storage place, std::int64_t time) {
    // The turn's time was set back by a clock's tick.
    constexpr std::int64_t slack_ms = 20;
    const problem_handler ignore = [](std::string_view) {};
    const auto all = co_await list_conversations(place, ignore);
    std::pair<std::int64_t, std::string> latest{0, store::random_uuid()};
    for (const conversation_summary& one : all) {
        if (one.modified_at < latest.first) break;
        const transcript read = co_await read_conversation(place, one.id);
        for (const json::value& said : read.messages) {
            const auto at = static_cast<std::int64_t>(count_of(field(said, "at")));
            if (at <= time + slack_ms && at > latest.first) latest = {at, one.id};
        }
    }
    co_return latest.second;
}

class turn_importer {
public:
    turn_importer(const storage& place, const old_turn& turn, packs& into, const store::path& exported)
        : turn_(turn), into_(into), tree_(place.workspace), before_(exported / "before"), after_(exported / "after") {}

    awaitable<std::vector<change>> read(std::string list, std::string way_down) {
        std::map<std::string, change> changes;
        for (std::string_view rest = list; !rest.empty();) {
            const std::string_view modes = text::take_field(rest, '\0');
            const std::string path(text::take_field(rest, '\0'));
            if (path.empty() || path.starts_with('/') || has_component(path, "..")) continue;
            change& one = changes.try_emplace(path, change{path}).first->second;
            const entry folder{.what = kind::folder, .mode = 0755, .owner = ::geteuid(), .group = ::getegid()};
            if (modes.starts_with(":040000")) one.from = folder;
            if (modes.substr(8).starts_with("040000")) one.to = folder;
            if (modes.starts_with(":1")) one.from = co_await before_.read(way_down + path, pace_, &into_);
            if (modes.substr(8).starts_with('1')) one.to = co_await after_.read(way_down + path, pace_, &into_);
        }
        std::vector<change> all;
        for (auto& [path, one] : changes) {
            fit_to_tree(one);
            if (!is_same(one.from, one.to)) all.push_back(std::move(one));
        }
        for (std::string name : turn_.unsaved) {
            if (name.ends_with('/')) name.pop_back();
            all.push_back({name, unsaved_file, {}});
        }
        co_return all;
    }

private:
    static constexpr entry unsaved_file{.what = kind::file, .covered = coverage::ignored};

    /// Git kept only whether a file could be run, so the rest of its facts come from the file that is there now.
    void fit_to_tree(change& one) {
        const entry now = tree_.look(one.path);
        const auto with_bits_of = [](const entry& exported, std::uint32_t mode) {
            return (exported.mode & 0100U) != 0 ? mode | (mode & 0444U) >> 2U : mode & ~0111U;
        };
        if (turn_.private_files.contains(one.path) && one.from.what == kind::file) one.from.mode &= 0700U;
        if (now.what == one.to.what && now.exists()) {
            if (one.from.what == now.what)
                one.from.mode = now.what == kind::file ? with_bits_of(one.from, now.mode) : now.mode;
            one.to.mode = now.mode;
            one.to.born_ns = now.born_ns;
        }
        const auto omits = [&one](const std::string& name) {
            return name.ends_with('/') ? one.path.starts_with(name) : one.path == name;
        };
        if (!one.from.exists() && std::ranges::any_of(turn_.left_out, omits)) one.from = unsaved_file;
    }

    const old_turn& turn_;
    packs& into_;
    live_tree tree_;
    live_tree before_;
    live_tree after_;
    pacer pace_;
};

awaitable<step_imported> import_turn(const supervisor& jobs, confinement* sandbox, snapshot_store& saved,
                                     old_turn turn) {
    const storage& place = saved.place();
    const store::path folder = place.state_folder() / "checkpoints";
    // A workspace that has been renamed since is taken for its repository's root, as most are.
    const std::filesystem::path root = lies_in(place.workspace, turn.root) ? turn.root : place.workspace;
    git_runner runner{jobs, sandbox};
    runner.write.push_back(folder);
    std::string script = fmt::format("store={} up={} before={} after={}{}", shell_word(folder.native()),
                                     shell_word(root.lexically_relative(place.workspace).native()),
                                     shell_word(turn.before), shell_word(turn.after), export_script);
    co_await runner.run(std::move(script));
    turn_importer importer(place, turn, saved.contents, folder / "export");
    std::string list = store::read_file(*place.files, folder / "export/list", largest_notes).value_or("");
    const auto changes =
        co_await importer.read(std::move(list), place.workspace.lexically_relative(root).native() + '/');
    pacer pace;
    step_imported step{turn.began_at,  {}, project_of(place), turn.head, turn.is_undo, turn.is_unfinished,
                       turn.is_earlier};
    step.changes = co_await saved.contents.put(encode_rows(changes), pace);
    co_return step;
}

}  // namespace

awaitable<void> import_format_1(const supervisor& jobs, confinement* sandbox) {
    const storage& place = jobs.storage();
    const store::path folder = place.state_folder() / "checkpoints";
    if (!place.files->status(folder / "notes.json")) co_return;
    snapshot_store saved(place);
    co_await saved.lock(jobs.clock());
    const auto old_lock = store::create_file(*place.files, folder / "lock");
    if (!old_lock->try_lock()) throw error(errc::storage_error, "an earlier whilst is using " + folder.native());
    const auto turns = notes_file.load(*place.files, folder / "notes.json", turns_in).value_or(std::vector<old_turn>());
    for (const old_turn& turn : turns) {
        const step_imported step = co_await import_turn(jobs, sandbox, saved, turn);
        const std::string conversation = co_await conversation_at(place, turn.began_at);
        saved.contents.commit();
        // A log's steps are in the order of time, so one that already has later steps cannot take this.
        auto log = std::make_unique<step_log>(*place.files, place.state_folder(), conversation);
        pacer pace;
        const auto entries = co_await log->read(pace);
        const auto is_this_turn = [&](const log_entry& one) { return time_of(one) == step.at; };
        if (std::ranges::any_of(entries, is_this_turn)) continue;
        if ((!entries.empty() && time_of(entries.back()) > step.at) || !log->try_lock())
            log = std::make_unique<step_log>(*place.files, place.state_folder(), store::random_uuid());
        if (!log->try_lock()) throw error(errc::storage_error, log->name().native() + " is locked");
        log->append(step);
        log->sync();
    }
    place.files->remove(folder / "notes.json");
}

awaitable<std::size_t> expire_format_1(const storage& place, duration max_age) {
    const store::path folder = place.state_folder() / "checkpoints";
    const auto notes = place.files->status(folder / "notes.json");
    if (notes && duration(unix_time() - notes->modified_at()) < max_age) co_return 0;
    const auto lock = place.files->open(folder / "lock", store::open_mode::update);
    if (!lock || !lock->try_lock()) co_return 0;
    place.files->remove(folder / "notes.json");
    std::size_t removed = notes ? 1 : 0;
    std::error_code failure;
    pacer pace;
    for (std::filesystem::recursive_directory_iterator entry(folder, failure); !failure && entry != end(entry);
         entry.increment(failure)) {
        std::error_code gone;
        if (entry.depth() > 0 && !is_directory(entry->symlink_status(gone)) &&
            std::filesystem::remove(entry->path(), gone))
            ++removed;
        if (pace.due()) co_await pace.rest();
    }
    std::filesystem::remove_all(folder, failure);
    co_return removed;
}

}  // namespace whilst::tools::checkpointing

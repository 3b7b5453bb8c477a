#include "tools/checkpoints/snapshot_store.hpp"

#include "runtime/git/config.hpp"
#include "store/base/fields.hpp"
#include "store/base/files.hpp"
#include "store/base/json_fields.hpp"
#include "store/base/strings.hpp"
#include "tools/locking.hpp"

#include <whilst/async.hpp>
#include <whilst/text.hpp>

#include <boost/algorithm/hex.hpp>
#include <fmt/format.h>

#include <sstream>

#include <sys/stat.h>

namespace whilst::tools {
namespace {

constexpr std::uint64_t largest_saved_file = std::uint64_t{16} << 20U;
constexpr std::uint64_t most_growth = std::uint64_t{1} << 30U;
constexpr duration longest_use = std::chrono::days(14);
constexpr std::size_t largest_list = std::size_t{256} << 20U;
constexpr store::json_file notes_file{.largest = largest_list};

// No setting of the user's or the repository's may change a byte on its way in or out.
constexpr const char* private_settings = R"bash(
own() {
    git --git-dir="$store/git" --work-tree="$root" -c core.autocrlf=false -c core.fileMode=true -c core.symlinks=true \
        -c core.ignoreCase=false -c core.sparseCheckout=false -c core.splitIndex=false -c core.bare=false -c core.fsync=none \
        -c core.compression=1 -c commit.gpgSign=false -c user.name=whilst -c user.email=whilst@localhost "$@"
}
set -eo pipefail
)bash";

// The user's packs are linked, so that the first snapshot need not copy all that git has already.
constexpr const char* creation_script = R"bash(
rm -rf "$store/git"
git init --quiet --bare --template= --object-format="$(git rev-parse --show-object-format)" "$store/git"
mkdir "$store/git/info"
echo '* -text -filter -ident -working-tree-encoding' >"$store/git/info/attributes"
)bash";

// HEAD is the last snapshot, so one `status` finds all that has changed and all that is ignored.
constexpr const char* status_script = R"bash(
{
    set -- $(git rev-parse HEAD --abbrev-ref HEAD 2>/dev/null || true)
    if [[ $2 ]]; then echo "$2 at $1"; fi
    git ls-files -z --cached --ignored --exclude-standard >"$store/tracked"
} &
GIT_OPTIONAL_LOCKS=1 own status --porcelain -z --untracked-files=all --ignored=matching --no-renames --ignore-submodules=all . >"$store/status"
wait $!
)bash";

constexpr const char* update_script = R"bash(
own update-index -z --force-remove --stdin <"$store/dropped"
own update-index -z --add --remove --replace --stdin <"$store/changed"
tree=$(own write-tree)
own update-ref --no-deref HEAD "$(own commit-tree -m snapshot "$tree")"
printf %s "$tree"
)bash";

constexpr const char* forgetting_script = R"bash(
own ls-files -z --cached --ignored --exclude-standard | own update-index -z --force-remove --stdin
own update-ref --no-deref HEAD "$(own commit-tree -m snapshot "$(own write-tree)")"
)bash";

git::repository repository_of(const storage& place) {
    const auto found = git::repository_around(place.workspace);
    if (!found) throw error(errc::invalid_configuration, "there are checkpoints only in a git repository");
    return *found;
}

std::string hex_of(const std::string& name) {
    return boost::algorithm::hex(name);
}

}  // namespace

json::array names_to_json(std::span<const std::string> names) {
    json::array stored;
    for (const std::string& name : names) stored.emplace_back(hex_of(name));
    return stored;
}

std::vector<std::string> names_from_json(const json::value& stored) {
    std::vector<std::string> names;
    for (const auto& name : stored.as_array()) names.push_back(boost::algorithm::unhex(std::string(name.as_string())));
    return names;
}

json::object read_checkpoint_notes(const storage& place) {
    return notes_file.load(*place.files, place.state_folder() / "checkpoints/notes.json").value_or(json::object());
}

bool snapshot::omits(std::string_view path) const {
    const auto covers = [path](const std::string& one) {
        return one.ends_with('/') ? path.starts_with(one) : path == one;
    };
    return std::ranges::any_of(left_out, covers);
}

snapshot_store::snapshot_store(const storage& place, const supervisor& jobs, confinement* sandbox)
    : place_(place), jobs_(jobs), sandbox_(sandbox), folder_(place.state_folder() / "checkpoints") {}

awaitable<void> snapshot_store::lock() {
    place_.make_state_folder();
    place_.files->make_folder(folder_);
    lock_ = place_.files->open(folder_ / "lock", store::open_mode::create);
    const std::function<bool()> attempt = [this] { return lock_ && lock_->try_lock(); };
    co_await retry_whilst_locked(attempt, "the checkpoints", jobs_.clock());
    notes = read_checkpoint_notes(place_);
    // A process that was killed inside git leaves its locks behind.
    for (const char* name : {"git/index.lock", "git/HEAD.lock"}) place_.files->remove(folder_ / name);
}

void snapshot_store::save() {
    write_list("notes.json", notes_file.encode(notes));
}

awaitable<void> snapshot_store::expire() {
    const auto created_at = static_cast<std::int64_t>(count_of(notes["created_at"]));
    if (duration(unix_time() - created_at) > longest_use || count_of(notes["growth"]) > most_growth) {
        co_await create();
    }
}

awaitable<void> snapshot_store::create() {
    notes = {{"undone", notes["undone"]}};
    save();
    co_await git(creation_script);
    std::error_code failure;
    const auto found = repository_of(place_);
    const auto packs = found.shared_folder / "objects/pack";
    for (std::filesystem::directory_iterator pack(packs, failure); !failure && pack != end(pack);
         pack.increment(failure)) {
        std::error_code elsewhere;
        const auto kind = pack->path().extension();
        if (kind == ".pack" || kind == ".idx")
            create_hard_link(pack->path(), folder_ / "git/objects/pack" / pack->path().filename(), elsewhere);
    }
    notes["created_at"] = unix_time();
    notes["root"] = hex_of(found.root);
    save();
}

awaitable<std::string> snapshot_store::git(std::string script, bool writes_workspace) {
    git_runner runner{jobs_, sandbox_};
    runner.write.push_back(folder_);
    if (writes_workspace) runner.write.push_back(place_.workspace);
    std::string whole = fmt::format("store={} root={}{}{}", shell_word(folder_.native()),
                                    shell_word(repository_of(place_).root.native()), private_settings, script);
    co_return co_await runner.run(std::move(whole));
}

awaitable<snapshot> snapshot_store::take() {
    // File times come from a clock that may be a tick behind.
    constexpr std::int64_t longest_tick_ms = 10;
    snapshot taken{.taken_at = unix_time() - longest_tick_ms};
    const auto found = repository_of(place_);
    // A snapshot's names are from the root. `git init` can change the way from there, and a rename does not.
    const std::string way_down = hex_of(place_.workspace.lexically_relative(found.root));
    const auto noted_way = store::optional_field<std::string>(notes, "way_down");
    if (noted_way ? noted_way != way_down : store::optional_field<std::string>(notes, "root") != hex_of(found.root))
        co_await create();
    notes["way_down"] = way_down;
    const std::string excludes = git::read_file(git::settings_of(found).excludes_file) + '\n' +
                                 git::read_file(found.shared_folder / "info/exclude");
    if (store::read_file(*place_.files, folder_ / "git/info/exclude", largest_list) != excludes) {
        write_list("git/info/exclude", excludes);
        if (notes.contains("tree")) notes["ignores_changed"] = true;
    }
    const std::string head = co_await git(status_script);
    taken.head = text::valid_utf8(head.substr(0, head.find('\n')));

    const std::size_t prefix =
        found.root == place_.workspace ? 0 : place_.workspace.lexically_relative(found.root).native().size() + 1;
    std::vector<std::string> paths = read_list("tracked");
    const std::set<std::string> tracked(paths.begin(), paths.end());
    for (const std::string& entry : read_list("status")) {
        std::string path = entry.substr(std::min(entry.size(), 3 + prefix));
        if (path.empty() && entry.starts_with("!!"))
            throw error(errc::invalid_configuration, "the repository around the workspace ignores it");
        if (path.ends_with(".gitignore") && notes.contains("tree")) notes["ignores_changed"] = true;
        if (path.empty() || tracked.contains(path)) continue;
        (entry.starts_with("!!") ? taken.left_out : paths).push_back(std::move(path));
    }
    taken.tree = co_await sort_changes(std::move(paths), taken);
    notes["tree"] = taken.tree;
    save();
    co_return taken;
}

awaitable<std::string> snapshot_store::sort_changes(std::vector<std::string> paths, snapshot& taken) {
    std::string changed;
    std::string dropped;
    std::uint64_t bytes = 0;
    // git keeps no permissions, and a private file must not come back open to all.
    json::object& private_files = notes.emplace("private", json::object()).first->value().as_object();
    pacer pace;
    for (const std::string& path : paths) {
        if (pace.due()) co_await pace.rest();
        struct stat facts {};
        const bool is_there = ::lstat((place_.workspace / path).c_str(), &facts) == 0;
        const bool is_file = is_there && (S_ISREG(facts.st_mode) || S_ISLNK(facts.st_mode));
        const auto size = static_cast<std::uint64_t>(facts.st_size);
        if (path.ends_with('/') ||
            (is_file && (size > largest_saved_file || ::access((place_.workspace / path).c_str(), R_OK) < 0) &&
             !S_ISLNK(facts.st_mode))) {
            (path.ends_with('/') ? taken.repositories : taken.too_large).push_back(path);
            taken.left_out.push_back(path);
            if (is_file) dropped += path + '\0';
            continue;
        }
        (is_file ? changed : dropped) += path + '\0';
        bytes += size;
        if (is_file && (facts.st_mode & 0077U) == 0) private_files[hex_of(path)] = true;
    }
    const auto last = store::optional_field<std::string>(notes, "tree");
    if (last && changed.empty() && dropped.empty()) co_return *last;
    notes["growth"] = last ? count_of(notes["growth"]) + bytes : 0;
    notes.erase("tree");
    save();
    write_list("changed", changed);
    write_list("dropped", dropped);
    co_return co_await git(update_script);
}

awaitable<void> snapshot_store::forget_ignored() {
    notes.erase("ignores_changed");
    notes.erase("tree");
    save();
    co_await git(forgetting_script);
}

awaitable<std::map<std::string, file_change>> snapshot_store::changes(std::string from_tree, std::string to_tree) {
    std::string script = fmt::format(R"(own diff-tree -r -z --relative --no-renames {} {} >"$store/status")",
                                     shell_word(from_tree), shell_word(to_tree));
    co_await git(std::move(script));
    const auto fields = read_list("status");
    std::map<std::string, file_change> found;
    for (std::size_t i = 0; i + 1 < fields.size(); i += 2) {
        file_change& change = found[fields[i + 1]];
        std::string mode;
        std::istringstream(fields[i]) >> mode >> mode >> change.old_blob >> change.new_blob >> change.kind;
    }
    co_return found;
}

awaitable<void> snapshot_store::restore(std::string tree, std::vector<std::string> paths) {
    using std::filesystem::perms;
    std::string list;
    std::map<std::string, perms> withheld;
    for (const std::string& path : paths) {
        list += path + '\0';
        std::error_code missing;
        const auto now = symlink_status(place_.workspace / path, missing);
        const bool was_private = notes.at("private").as_object().contains(hex_of(path));
        const perms readable = perms::group_read | perms::others_read;
        withheld[path] = is_regular_file(now) ? readable & ~now.permissions() : was_private ? readable : perms::none;
    }
    write_list("changed", list);
    std::string script = fmt::format(R"(export GIT_INDEX_FILE="$store/restoring"; rm -f "$GIT_INDEX_FILE"*
        own read-tree {}; own checkout-index --force -z --stdin <"$store/changed")",
                                     shell_word(tree));
    co_await git(std::move(script), true);
    for (const auto& [path, rights] : withheld) {
        std::error_code is_link;
        if (rights == perms::none) continue;
        const perms all = rights == perms::others_read ? perms::others_all : perms::others_all | perms::group_all;
        permissions(place_.workspace / path, all,
                    std::filesystem::perm_options::remove | std::filesystem::perm_options::nofollow, is_link);
    }
}

void snapshot_store::write_list(const char* name, std::string_view bytes) const {
    store::replace_file(*place_.files, folder_ / name, bytes, store::durability::lazy);
}

std::vector<std::string> snapshot_store::read_list(const char* name) const {
    const std::string bytes = store::read_file(*place_.files, folder_ / name, largest_list).value_or("");
    std::vector<std::string> names;
    for (std::string_view rest = bytes; !rest.empty();) names.emplace_back(text::take_field(rest, '\0'));
    return names;
}

}  // namespace whilst::tools

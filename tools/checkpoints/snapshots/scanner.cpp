#include "tools/checkpoints/snapshots/scanner.hpp"

#include "runtime/linux/system.hpp"
#include "store/base/paths.hpp"
#include "tools/checkpoints/snapshots/built.hpp"
#include "tools/checkpoints/snapshots/live_tree.hpp"
#include "tools/files/ignore_scope.hpp"

#include <whilst/job.hpp>

#include <deque>

#include <fcntl.h>

namespace whilst::tools::checkpointing {
namespace {

constexpr std::size_t most_entries = 500'000;
constexpr std::size_t most_compared = 10'000;
constexpr std::size_t most_named = 1000;
constexpr std::size_t most_rechecked = 500;
// Past this much, an untracked file that is larger than a source file is taken for data.
constexpr std::uint64_t most_saved_bytes = std::uint64_t{1} << 30U;
constexpr std::uint64_t largest_source_file = std::uint64_t{32} << 10U;
// A second write within one tick of a disk's clock leaves the times as they were, and the coarsest tick is FAT's.
constexpr std::int64_t longest_tick_ms = 2000;

class scanner {
public:
    scanner(const storage& place, packs& into, scan_options how)
        : place_(place), into_(into), how_(how), root_((place.workspace / "").native()) {}

    awaitable<scan> run(std::optional<snapshot> last) {
        made_.taken = {.at = unix_time(), .project = project_of(place_)};
        made_.taken.mode = examine(AT_FDCWD, place_.workspace.c_str()).value_or(entry{}).mode;
        const git_state last_git = last ? last->git : git_state{};
        made_.taken.git = co_await read_git_state(place_.workspace, last_git, pace_);
        if (last) {
            last_table_ = co_await into_.read_rows<folder_row>(last->table, pace_);
            settled_ns_ = (last->at - longest_tick_ms) * 1'000'000;
        }

        files::ignore_scope outer = co_await scope_above_workspace();
        for (covered_.push_back({"", std::move(outer)}); !covered_.empty();) {
            covered_folder next = std::move(covered_.back());
            covered_.pop_back();
            co_await save_folder(std::move(next));
        }
        for (const auto& added : place_.added_folders) {
            const std::string path = (added / "").native();
            if (!lies_in(added, place_.workspace)) foreign_.push_back({path, path.size()});
        }
        // Each of the first two has its own allowance, and what builds make gets what the ignored folders leave.
        std::size_t allowance = most_compared;
        co_await compare_all(foreign_, allowance);
        allowance = most_compared;
        co_await compare_all(ignored_, allowance);
        co_await compare_all(built_, allowance);

        std::ranges::sort(table_, {}, &folder_row::path);
        table_.erase(std::ranges::unique(table_, {}, &folder_row::path).begin(), table_.end());
        if (last) made_.taken.table = last->table;
        if (!last || table_ != last_table_) made_.taken.table = co_await into_.put(encode_rows(table_), pace_);
        co_return std::move(made_);
    }

private:
    struct covered_folder {
        std::string path;
        files::ignore_scope outer;
    };

    struct open_folder {
        os::folder_stream stream;
        std::vector<named_entry> entries{};
        std::vector<named_entry> last_entries{};
        object last_listing{};
    };

    /// A workspace that the repository round it ignores is covered all the same.
    awaitable<files::ignore_scope> scope_above_workspace() {
        files::ignore_scope scope(pace_, [](const error& /*unsound*/) {});
        const auto around = git::repository_around(place_.workspace);
        if (!around || around->root == place_.workspace) co_return scope;
        std::filesystem::path folder = around->root;
        for (const auto& name : place_.workspace.lexically_relative(around->root)) {
            scope = co_await scope.enter(folder);
            folder /= name;
            if (scope.covers(folder.native(), true)) scope.lift();
        }
        co_return scope;
    }

    std::string absolute(const std::string& path) const { return path.starts_with('/') ? path : root_ + path; }

    /// Nothing if the folder has gone, cannot be read, or has more than `most` entries. `row` then says which.
    awaitable<std::optional<open_folder>> list(const folder_row& row, std::size_t most) {
        open_folder opened{os::folder_stream(os::open_without_links(absolute(row.path), O_DIRECTORY))};
        if (!opened.stream && is_missing()) co_return std::nullopt;
        if (!opened.stream && !is_forbidden()) fail_on_file("list", absolute(row.path));
        table_.push_back(row);
        if (!opened.stream) co_return std::nullopt;
        if (how_.watch != nullptr && row.top == 0) how_.watch->add(opened.stream.number());

        auto names = co_await sorted_names(opened.stream, most);
        if (!names) co_return std::nullopt;
        opened.entries.reserve(names->size());
        for (std::string& name : *names) {
            if (pace_.due()) co_await pace_.rest();
            // The workspace's own repository is in `git_state`.
            if (row.path.empty() && name == ".git") continue;
            const auto facts = examine(opened.stream.number(), name.c_str());
            if (!facts) co_return std::nullopt;
            if (facts->is_folder() && is_passed_over(absolute(row.path) + name)) continue;
            if (facts->exists()) opened.entries.push_back({std::move(name), *facts});
        }
        if (const folder_row* last = find_row(last_table_, row.path)) opened.last_listing = last->listing;
        opened.last_entries = co_await into_.read_rows<named_entry>(opened.last_listing, pace_);
        co_return opened;
    }

    awaitable<std::optional<std::vector<std::string>>> sorted_names(os::folder_stream& stream, std::size_t most) {
        std::vector<std::string> names;
        while (const dirent* found = stream.next()) {
            if (names.size() == most) co_return std::nullopt;
            names.emplace_back(found->d_name);
            if (pace_.due()) co_await pace_.rest();
        }
        std::ranges::sort(names);
        co_return names;
    }

    bool is_passed_over(const std::string& folder) const {
        return folder == place_.state_home.native() || folder == place_.workspace.native();
    }

    /// For the folder that was listed last.
    awaitable<void> store_listing(const open_folder& opened) {
        object listing = opened.last_listing;
        if (listing.pack == 0 || opened.entries != opened.last_entries)
            listing = co_await into_.put(encode_rows(opened.entries), pace_);
        table_.back().listing = listing;
    }

    awaitable<void> save_folder(covered_folder folder) {
        const folder_row row{folder.path};
        auto opened = co_await list(row, most_entries);
        if (!opened && !table_.empty() && table_.back() == row) leave_out(folder.path.empty() ? "./" : folder.path);
        if (!opened) co_return;
        made_.entries += opened->entries.size();
        if (made_.entries > most_entries)
            throw error(errc::storage_error, "the workspace has over 500,000 files that git does not ignore");

        std::string path = absolute(folder.path);
        const std::filesystem::path here = path.substr(0, path.size() - 1);
        const files::ignore_scope scope = co_await folder.outer.enter(here);
        const std::size_t prefix = path.size();
        const int number = opened->stream.number();
        for (named_entry& one : opened->entries) {
            if (pace_.due()) co_await pace_.rest();
            path.replace(prefix, std::string::npos, one.name);
            entry& facts = one.facts;
            const entry last = entry_named(opened->last_entries, one.name);
            const bool stays_covered = how_.keeps_coverage && last.exists() && last.covered == coverage::saved;
            facts.covered = coverage_of(one, number, !stays_covered && scope.covers(path, facts.is_folder()));
            if (facts.covered == coverage::ignored || (is_data(facts) && !stays_covered))
                co_await spare_if_tracked(one, number, scope, path);
            if (facts.has_bytes() && facts.covered == coverage::saved && !reuse_unread(facts, last))
                co_await save_file(number, one, last);
            take_note_of(std::string_view(path).substr(root_.size()), facts, scope);
        }
        std::erase_if(opened->entries, [](const named_entry& one) { return !one.facts.exists(); });
        co_await store_listing(*opened);
    }

    static awaitable<void> spare_if_tracked(named_entry& one, int folder, const files::ignore_scope& scope,
                                            const std::string& path) {
        const bool is_tracked = co_await scope.is_tracked(path);
        if (is_tracked) one.facts.covered = coverage_of(one, folder, false);
        if (!is_tracked && one.facts.covered == coverage::saved) one.facts.covered = coverage::too_large;
    }

    void take_note_of(std::string_view path, const entry& facts, const files::ignore_scope& scope) {
        if (facts.is_folder()) enqueue(std::string(path) + '/', facts.covered, scope);
        if (facts.covered == coverage::too_large || facts.covered == coverage::unreadable) leave_out(std::string(path));
        if (!facts.has_copy()) return;
        made_.saved_bytes += facts.size;
        if (how_.watch == nullptr) return;
        // A heap, with the least busy on top.
        const auto rank = [](const entry& file) { return std::pair(file.names > 1, file.changed_ns); };
        const auto rank_of = [&rank](const named_entry& file) { return rank(file.facts); };
        auto& busiest = made_.busiest;
        if (busiest.size() == most_rechecked) {
            if (rank(facts) <= rank_of(busiest.front())) return;
            std::ranges::pop_heap(busiest, std::greater<>(), rank_of);
            busiest.pop_back();
        }
        busiest.push_back({std::string(path), facts});
        std::ranges::push_heap(busiest, std::greater<>(), rank_of);
    }

    static coverage coverage_of(const named_entry& one, int folder, bool is_ignored) {
        if (is_ignored) return coverage::ignored;
        if (one.facts.size > largest_saved_file) return coverage::too_large;
        const bool is_repository =
            one.facts.is_folder() && examine(folder, (one.name + "/.git").c_str()).value_or(entry{}).exists();
        return is_repository ? coverage::repository : coverage::saved;
    }

    bool is_data(const entry& facts) const {
        return made_.saved_bytes > most_saved_bytes && facts.size > largest_source_file;
    }

    void leave_out(std::string path) {
        if (made_.left_out.size() < most_named) made_.left_out.push_back(std::move(path));
    }

    void enqueue(std::string path, coverage covered, const files::ignore_scope& outer) {
        if (covered == coverage::saved) return covered_.push_back({std::move(path), outer});
        if (covered == coverage::repository) made_.repositories.insert(path);
        auto& queue = covered == coverage::repository ? foreign_ : built_part(path, true).empty() ? ignored_ : built_;
        queue.push_back({path, path.size()});
    }

    static entry entry_named(const std::vector<named_entry>& entries, const std::string& name) {
        const auto found = std::ranges::lower_bound(entries, name, {}, &named_entry::name);
        return found != entries.end() && found->name == name ? found->facts : entry{};
    }

    bool reuse_unread(entry& facts, const entry& last) const {
        entry alike = facts;
        alike.hash = last.hash;
        alike.content = last.content;
        if (!last.has_copy() || alike != last || last.changed_ns >= settled_ns_) return false;
        facts = last;
        return true;
    }

    /// A file that was only touched is read, but not stored again.
    awaitable<void> save_file(int folder, named_entry& one, entry last) {
        entry& facts = one.facts;
        if (last.has_copy() && last.size == facts.size) {
            co_await read_content(folder, one.name.c_str(), facts, pace_);
            if (facts.hash == last.hash) facts.content = last.content;
        }
        if (facts.has_bytes() && !facts.has_copy())
            co_await read_content(folder, one.name.c_str(), facts, pace_, &into_);
    }

    /// Breadth first, so that one deep folder cannot use up the allowance of the others.
    awaitable<void> compare_all(std::deque<folder_row>& queue, std::size_t& allowance) {
        for (; !queue.empty(); queue.pop_front()) {
            if (pace_.due()) co_await pace_.rest();
            const folder_row row = queue.front();
            if (allowance == 0) {
                table_.push_back(row);
                continue;
            }
            auto opened = co_await list(row, allowance);
            // Halving bounds the cost of many folders that are too large, and leaves room for the small ones.
            allowance = opened ? allowance - opened->entries.size() : allowance / 2;
            if (!opened) continue;
            for (named_entry& one : opened->entries) {
                one.facts.covered = coverage::inside;
                if (!one.facts.is_folder() || one.name == ".git") continue;
                auto& next = built_part(one.name, true).empty() ? queue : built_;
                const std::string path = row.path + one.name + '/';
                next.push_back({path, &next == &queue ? row.top : path.size()});
            }
            co_await store_listing(*opened);
        }
    }

    const storage& place_;
    packs& into_;
    scan_options how_;
    std::string root_;
    pacer pace_;
    std::vector<folder_row> last_table_;
    std::int64_t settled_ns_ = 0;  ///< A file that last changed before this was as the last snapshot has it.
    std::vector<covered_folder> covered_;
    std::deque<folder_row> ignored_;
    std::deque<folder_row> foreign_;  ///< Repositories and added folders.
    std::deque<folder_row> built_;
    std::vector<folder_row> table_;
    scan made_;
};

}  // namespace

awaitable<scan> scan_tree(storage place, packs& into, std::optional<snapshot> last, scan_options how) {
    scanner reading(place, into, how);
    co_return co_await reading.run(std::move(last));
}

}  // namespace whilst::tools::checkpointing

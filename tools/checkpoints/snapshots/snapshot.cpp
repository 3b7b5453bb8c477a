#include "tools/checkpoints/snapshots/snapshot.hpp"

#include <algorithm>

namespace whilst::tools::checkpointing {
namespace {

/// A folder's listing. It is nowhere if the folder was not there, and nothing if that is not known.
std::optional<object> listing_of(const std::vector<folder_row>& table, std::string_view path) {
    for (std::string_view above = path;;) {
        if (const folder_row* row = find_row(table, above)) {
            if (row->listing.pack == 0) return std::nullopt;
            return above == path ? row->listing : object{};
        }
        if (above.empty()) return object{};
        // The snapshot did not have this added folder.
        if (above == "/") return std::nullopt;
        above = above.substr(0, above.rfind('/', above.size() - 2) + 1);
    }
}

bool has_changed(const entry& from, const entry& to) {
    const bool is_hashed = from.has_hash() && to.has_hash();
    return !is_same(from, to) || (!is_hashed && from.inode != to.inode);
}

void compare_listings(const std::string& folder, const std::vector<named_entry>& before,
                      const std::vector<named_entry>& after, std::vector<change>& changes) {
    for (auto old = before.begin(), now = after.begin(); old != before.end() || now != after.end();) {
        const int order = old == before.end() ? 1 : now == after.end() ? -1 : old->name.compare(now->name);
        const std::string& name = order <= 0 ? old->name : now->name;
        const entry from = order <= 0 ? (old++)->facts : entry{};
        const entry to = order >= 0 ? (now++)->facts : entry{};
        if (has_changed(from, to)) changes.push_back({folder + name, from, to});
    }
}

}  // namespace

const folder_row* find_row(const std::vector<folder_row>& table, std::string_view path) {
    const auto found = std::ranges::lower_bound(table, path, std::less<>(), &folder_row::path);
    return found != table.end() && found->path == path ? &*found : nullptr;
}

awaitable<difference> compare(packs& stored, snapshot before, snapshot after, pacer& pace) {
    const auto old_table = co_await stored.read_rows<folder_row>(before.table, pace);
    const auto new_table = co_await stored.read_rows<folder_row>(after.table, pace);
    std::vector<folder_row> all;
    std::ranges::set_union(old_table, new_table, std::back_inserter(all), {}, &folder_row::path, &folder_row::path);

    difference found;
    if (before.mode != after.mode && after.mode != 0) {
        found.changes.push_back(
            {".", {.what = kind::folder, .mode = before.mode}, {.what = kind::folder, .mode = after.mode}});
    }
    for (const folder_row& row : all) {
        if (pace.due()) co_await pace.rest();
        const auto old_listing = listing_of(old_table, row.path);
        const auto new_listing = listing_of(new_table, row.path);
        if (!old_listing || !new_listing) {
            found.unchecked.insert(row.top > 0 ? row.path.substr(0, row.top) : row.path);
        } else if (*old_listing != *new_listing) {
            const auto old_entries = co_await stored.read_rows<named_entry>(*old_listing, pace);
            const auto new_entries = co_await stored.read_rows<named_entry>(*new_listing, pace);
            compare_listings(row.path, old_entries, new_entries, found.changes);
        }
    }
    co_return found;
}

}  // namespace whilst::tools::checkpointing

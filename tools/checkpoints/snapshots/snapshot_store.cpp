#include "tools/checkpoints/snapshots/snapshot_store.hpp"

#include "store/base/fields.hpp"
#include "store/base/files.hpp"
#include "tools/locking.hpp"

#include <whilst/job.hpp>

namespace whilst::tools::checkpointing {
namespace {

constexpr store::json_file latest_file{.may_be_unsynced = true};
constexpr duration longest_pack_use = std::chrono::days(14);
constexpr std::uint64_t most_pack_growth = std::uint64_t{2} << 30U;

}  // namespace

store::path undo_folder(const store::path& state_folder) {
    return state_folder / "undo";
}

snapshot_store::snapshot_store(storage place)
    : contents(*place.files, undo_folder(place.state_folder()) / "packs"),
      place_(std::move(place)),
      folder_(undo_folder(place_.state_folder())) {}

std::optional<latest_scan> snapshot_store::latest() const {
    const auto decode = [](const json::object& stored) { return store::from_object<latest_scan>(stored); };
    try {
        return latest_file.load(*place_.files, folder_ / "latest.json", decode);
    } catch (const error& failure) {
        if (failure.code() != errc::damaged_file) throw;
        return std::nullopt;
    }
}

void snapshot_store::forget_latest() const {
    place_.files->remove(folder_ / "latest.json");
}

awaitable<void> snapshot_store::lock(clock& time, duration patience) {
    if (lock_) co_return;
    place_.make_state_folder();
    if (place_.files->make_folder(folder_)) place_.files->sync_folder(place_.state_folder());
    auto file = store::create_file(*place_.files, folder_ / "lock");
    const std::function<bool()> attempt = [&file] { return file->try_lock(); };
    co_await retry_whilst_locked(attempt, "the checkpoints", time, patience);
    contents.append_to(choose_pack());
    lock_ = std::move(file);
}

bool snapshot_store::try_lock() {
    lock_ = place_.files->open(folder_ / "lock", store::open_mode::update);
    return lock_ && lock_->try_lock();
}

std::int64_t snapshot_store::choose_pack() const {
    const auto ids = contents.ids();
    if (ids.empty()) return unix_time();
    const auto size = place_.files->status(contents.name_of(ids.back())).value_or(store::file_status{}).size;
    const bool is_full = size > latest().value_or(latest_scan{}).saved_bytes + most_pack_growth;
    const bool is_old = duration(unix_time() - ids.back()) > longest_pack_use;
    return is_full || is_old ? std::max(unix_time(), ids.back() + 1) : ids.back();
}

awaitable<scan> snapshot_store::take(clock& time, scan_options how) {
    co_await lock(time);
    const auto known = latest();
    std::optional<scan> made;
    try {
        if (known && known->taken.table.pack == contents.current())
            made = co_await scan_tree(place_, contents, known->taken, how);
    } catch (const error& failure) {
        // A copy of everything leaves the damage behind.
        if (failure.code() != errc::damaged_file) throw;
    }
    if (!made) made = co_await scan_tree(place_, contents, std::nullopt, how);
    contents.commit();
    const latest_scan now{made->taken, made->entries, made->saved_bytes};
    store::replace_file(*place_.files, folder_ / "latest.json", latest_file.encode(store::to_object(now)),
                        store::durability::lazy);
    co_return std::move(*made);
}

}  // namespace whilst::tools::checkpointing

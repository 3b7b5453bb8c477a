#pragma once

#include "tools/checkpoints/snapshots/scanner.hpp"

namespace whilst::tools::checkpointing {

/// The folder, in a workspace's state, that has all that undo needs.
store::path undo_folder(const store::path& state_folder);

/// What the last snapshot was, so that the next need read only what has changed. Losing it costs only time and room.
struct latest_scan {
    snapshot taken;
    std::uint64_t entries = 0;
    std::uint64_t saved_bytes = 0;
};
BOOST_DESCRIBE_STRUCT(latest_scan, (), (taken, entries, saved_bytes))

/// A workspace's snapshots, which its conversations share. Reading needs no lock.
class snapshot_store {
public:
    explicit snapshot_store(storage place);
    snapshot_store(const snapshot_store&) = delete;
    snapshot_store& operator=(const snapshot_store&) = delete;
    /// What was added and not committed is dropped.
    ~snapshot_store() { contents.abandon(); }

    const storage& place() const { return place_; }
    std::optional<latest_scan> latest() const;
    void forget_latest() const;

    /// Waits for any other writer, and readies `contents` for appending. It holds until this is destroyed.
    /// The other may be making the first copy of a large tree.
    awaitable<void> lock(clock& time, std::chrono::milliseconds patience = std::chrono::minutes(2));
    /// For one that only removes. False if another has the lock, or there is nothing stored.
    bool try_lock();
    /// Locks, scans and commits.
    awaitable<scan> take(clock& time, scan_options how);
    awaitable<scan> take(clock& time) { return take(time, {}); }

    packs contents;

private:
    std::int64_t choose_pack() const;

    storage place_;
    store::path folder_;
    std::unique_ptr<store::file> lock_;
};

}  // namespace whilst::tools::checkpointing

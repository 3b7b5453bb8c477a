#pragma once

#include "store/base/file_system.hpp"
#include "store/base/files.hpp"

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

namespace whilst::test {

enum class fault {
    no_space,     ///< Whatever needs room fails.
    short_write,  ///< As `no_space`, but a write stores two thirds of its bytes first.
    io_error,     ///< Anything fails.
    death,        ///< The process is gone, part way through a write if it was in one. Nothing more happens.
};

struct fault_plan {
    fault kind = fault::death;
    bool lasting = true;  ///< Whether the operations that follow fail too.
    std::size_t at = 0;   ///< How many operations come before it.
};

/// Files in memory, on a disk that keeps no more than POSIX promises: only a sync makes a file's bytes or a folder's
/// entries durable. As on Linux, a sync that fails once gives up on its sectors until they are written again.
/// It must outlive its open files.
class faulty_file_system : public store::file_system {
public:
    using pointer = std::shared_ptr<faulty_file_system>;
    enum class need { nothing, room, bytes };
    static constexpr std::size_t sector = 512;

    /// `folders` exist, and are durable.
    explicit faulty_file_system(const std::vector<store::path>& folders = {});

    void arm(fault_plan plan);
    bool has_struck() const { return struck_; }
    bool is_dead() const { return struck_ && plan_ && plan_->kind == fault::death; }
    /// What each operation since `arm` asked of the disk.
    const std::vector<need>& needs() const { return needs_; }

    /// What the next process finds: no lock is held, and what was not synced is there but still not durable.
    pointer after_kill() const;
    /// Seed 0 drops all that was not synced. Any other keeps some changes to folders, and takes each file's size and
    /// each of its sectors from any moment since its last sync, which leaves holes.
    pointer after_power_cut(unsigned seed = 0) const;

    /// These two never fail, and are not counted. `put` is durable, in a folder that exists.
    std::optional<std::string> peek(const store::path& name) const;
    void put(const store::path& name, std::string bytes);
    /// Everything is private until this opens it to others.
    void share(const store::path& name) { nodes_[find(name.native()).value()].is_private = false; }

    std::unique_ptr<store::file> open(const store::path& name, store::open_mode mode) override;
    std::optional<store::file_status> status(const store::path& name) override;
    void rename(const store::path& from, const store::path& to) override;
    void remove_folder(const store::path& name) override;
    void remove(const store::path& name) override;
    bool make_folder(const store::path& name) override;
    void sync_folder(const store::path& name) override;
    std::vector<std::string> list(const store::path& folder) override;
    std::string identity(const store::path& folder) override;

private:
    class open_file;
    using entries = std::map<std::string, std::size_t, std::less<>>;

    /// A creation, a removal or, with both names, a rename.
    struct entry_change {
        std::string removed;
        std::string added;
        std::size_t target = 0;
        void apply(entries& to) const;
    };

    struct node {
        std::vector<std::string> versions{""};  ///< The first is on the disk, and the last is what is read.
        std::set<std::size_t> given_up;         ///< Sectors that no sync will write.
        bool locked = false;
        bool is_private = true;
        entries children;
        entries durable_children;
        std::vector<entry_change> changes;
    };

    bool strikes(need what);
    [[noreturn]] void fail(std::string_view action, const store::path& name) const;
    void attempt(std::string_view action, const store::path& name, need what = need::nothing);
    std::optional<std::size_t> find(std::string_view name) const;
    std::optional<std::size_t> add(const store::path& name);
    void change(const store::path& folder, entry_change made);

    std::vector<node> nodes_{1};
    std::size_t made_since_boot_ = 0;  ///< The first node that the last power cut did not find.
    std::optional<fault_plan> plan_;
    std::vector<need> needs_;
    bool struck_ = false;
};

/// What the next process may find after `plan` was played on `files`: a kill, and three different power cuts.
std::vector<faulty_file_system::pointer> aftermaths(const faulty_file_system& files, const fault_plan& plan);

/// Calls `trial` with a copy of `start` for each kind of fault, once and lasting, at each of its operations in turn.
/// Returns how many operations it makes when nothing fails.
std::size_t for_every_fault(const faulty_file_system& start,
                            const std::function<void(const faulty_file_system::pointer&, const fault_plan&)>& trial);

}  // namespace whilst::test

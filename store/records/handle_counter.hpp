#pragma once

#include "store/records/job_store.hpp"

#include <functional>
#include <memory>
#include <optional>
#include <string>

namespace whilst::store {

/// Numbers a workspace's jobs, across processes.
///
/// The file is one line of fixed length, overwritten in place: that needs no journal commit, and a write that stops
/// part way can only raise the number. If the file is lost, counting goes on from the highest handle in the records and
/// the index.
class handle_counter {
public:
    handle_counter(std::shared_ptr<file_system> files, const path& state_folder, job_store jobs,
                   std::function<void(std::string_view)> on_problem);

    /// The next handle, or nothing if another process has the counter for the moment. `before_giving` is told its
    /// number before any other process can learn of it.
    std::optional<std::string> try_next(const std::function<void(std::uint64_t)>& before_giving = {});
    /// The number of the last handle that any process has given. It takes no lock and writes nothing.
    std::uint64_t last() const;
    const path& name() const { return name_; }

    /// Makes the handles given so far durable. Call it before using one.
    void sync();

private:
    void open();
    std::uint64_t read_last();
    std::uint64_t highest_stored() const;

    std::shared_ptr<file_system> files_;
    path name_;
    job_store jobs_;
    std::function<void(std::string_view)> on_problem_;
    std::unique_ptr<file> file_;
    std::uint64_t last_given_ = 0;
    bool unsynced_ = false;
    std::string sync_failure_;  ///< Why the line may never reach the disk, until it is written again.
};

}  // namespace whilst::store

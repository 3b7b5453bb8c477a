#pragma once

#include "store/base/files.hpp"
#include "store/records/job_store.hpp"

namespace whilst {

/// What the host and a cluster's nodes tell each other of one job, in `cluster/<id>.<kind>` of the state folder.
/// docs/cluster.md lists the kinds. Failures are `whilst::error`s.
class cluster_files {
public:
    cluster_files(std::shared_ptr<store::file_system> files, const std::filesystem::path& state_folder, std::string id)
        : records(files, state_folder),
          files_(std::move(files)),
          folder_(state_folder / "cluster"),
          id_(std::move(id)) {}

    std::filesystem::path name(std::string_view kind) const { return folder_ / (id_ + '.').append(kind); }
    std::optional<std::string> read(std::string_view kind) const;
    void write(std::string_view kind, std::string_view bytes, store::durability how = store::durability::lazy) const;
    /// Held by whoever on this machine has yet to submit the job.
    std::unique_ptr<store::file> lock(std::string_view kind) const;
    bool is_locked(std::string_view kind) const;

    /// True for one caller ever, on any machine. Only it may run the job, or say that it never ran.
    bool claim(std::string_view who) const;
    /// Gives the stored record, in which an earlier end stands.
    job_record save(const job_record& job) const;
    /// Stores the end of a job that never began, and clears up.
    job_record end_unstarted(job_record job, job_end end) const;
    /// Removes all but the claim, which must outlive any copy of the job that Slurm still has.
    void clear_up() const;

    store::job_store records;

private:
    std::shared_ptr<store::file_system> files_;
    std::filesystem::path folder_;
    std::string id_;
};

}  // namespace whilst

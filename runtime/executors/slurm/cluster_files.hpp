#pragma once

#include "store/records/job_json.hpp"
#include "store/records/job_store.hpp"

namespace whilst::slurm {

/// Sent to the follower with a socket: whether to follow a job, or only to reply with its record.
inline constexpr std::string_view follow_request = "f";
inline constexpr std::string_view probe_request = "p";

/// What a batch script gives to the keeper. An installed keeper may be newer than the script, so the names must stay.
struct node_order {
    job_record job;
    std::string script;
    std::string workspace;
    std::string state_folder;
    std::uint64_t max_log_bytes = 0;
    std::int64_t stall_after_ms = 0;
};

BOOST_DESCRIBE_STRUCT(node_order, (), (job, script, workspace, state_folder, max_log_bytes, stall_after_ms))

/// What the host and a cluster's nodes tell each other of one job, in `cluster/<id>.<kind>` of the state folder.
/// docs/cluster.md lists the kinds. Failures are `whilst::error`s.
class cluster_files {
public:
    cluster_files(const store::path& state_folder, std::string id,
                  std::shared_ptr<store::file_system> files = store::native_file_system())
        : records(files, state_folder),
          files_(std::move(files)),
          folder_(state_folder / "cluster"),
          id_(std::move(id)) {}

    store::path name(std::string_view kind) const { return folder_ / (id_ + '.').append(kind); }
    /// Empty if there is no such file.
    std::string read(std::string_view kind) const;
    void write(std::string_view kind, std::string_view bytes, store::durability how = store::durability::lazy) const;
    /// Held by whoever on this machine has yet to submit the job.
    std::unique_ptr<store::file> lock(std::string_view kind) const;
    bool is_locked(std::string_view kind) const;

    /// True for one caller ever, on any machine. Only that caller may run the job.
    bool claim(std::string_view who) const;
    /// Whether the job never began, and now cannot.
    bool prevent_start() const { return claim("host") || read("claim") == "host"; }
    /// Stores an end that no node will, clears up, and gives the stored record, in which an earlier end stands.
    job_record conclude(job_record job, job_end end) const;
    /// Removes all but the claim, which must outlive any copy of the job that Slurm still has.
    void clear_up() const;

    store::job_store records;

private:
    std::shared_ptr<store::file_system> files_;
    store::path folder_;
    std::string id_;
};

}  // namespace whilst::slurm

#pragma once

#include "store/base/files.hpp"

#include <whilst/job.hpp>

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace whilst::store {

/// The right to write one job's record: a lock on its log, which dies with its holder. Whoever runs a job on this
/// machine holds the claim from before the record appears until it has an end.
struct job_claim {
    std::shared_ptr<file> log;
};

/// A workspace's job records, `jobs/<id>.json`, and logs, `logs/<id>.log`.
/// Failures are `whilst::error`s: `storage_error`, `damaged_file` or `newer_format`.
class job_store {
public:
    /// Nothing is made until something is written. `secrets` are masked in the output that is read, since whoever wrote
    /// it may not have known them.
    job_store(std::shared_ptr<file_system> files, path folder, std::vector<std::string> secrets = {})
        : files_(std::move(files)), folder_(std::move(folder)), secrets_(std::move(secrets)) {}

    /// Opens a log for writing, without claiming its job.
    std::shared_ptr<file> open_log(const std::string& id) const;
    /// Nothing if another holds the claim.
    std::optional<job_claim> try_claim(const std::string& id) const;
    /// Whether somebody holds the claim. It creates nothing.
    bool is_claimed(const std::string& id) const;

    /// Stores a new job. If it throws, no record is left. The record is synced only if the job belongs to no
    /// conversation: otherwise that holds the call, and a power cut may take the record.
    void create(const job_claim& claim, const job_record& record) const;
    /// Replaces the record, unless the stored one has an end already, and returns the winner.
    /// A damaged record is set aside first.
    job_record update(const job_claim& claim, job_record record, durability how) const;
    /// For news of a job that has not ended. False if the disk refuses it.
    bool try_update(const job_claim& claim, const job_record& record) const;

    /// Removes a job's record and log.
    void remove(const std::string& id) const;
    void remove_record(const std::string& id) const;
    void remove_log(const std::string& id) const;

    /// A rough count of the output that was logged with nobody there to count it, which makes expiry due early.
    std::uint64_t noted_growth() const;
    void note_growth(std::uint64_t bytes) const;
    void forget_growth() const;

    /// Nothing if the record is missing, or a power cut kept its bytes from the disk.
    std::optional<job_record> load(const std::string& id) const;
    /// Reads the output of a job that has ended. Nothing if its log has expired.
    std::optional<output_slice> read_output(const job_record& record, std::optional<std::uint64_t> offset,
                                            std::size_t limit) const;

    path record_path(const std::string& id) const;
    path log_path(const std::string& id) const;
    path records_folder() const { return folder_ / "jobs"; }
    path logs_folder() const { return folder_ / "logs"; }
    /// Stands in for the state folder of the conversations of subagents that are jobs.
    path subagents_folder() const { return folder_ / "subagents"; }

private:
    void write(const job_record& record, durability how) const;

    std::shared_ptr<file_system> files_;
    path folder_;
    std::vector<std::string> secrets_;
};

/// The record in one file, as `job_store::load` gives it but for its `log_path`.
std::optional<job_record> load_record(file_system& files, const path& name);

}  // namespace whilst::store

#pragma once

#include <whilst/job.hpp>
#include <whilst/store/file_system.hpp>
#include <whilst/store/spent_file.hpp>

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace whilst::store {

/// The right to write one job's record: a lock on its log, which dies with its holder. Whoever runs a job holds the
/// claim from before the record appears until it is terminal, so a claim that can be taken means that nobody runs it.
struct job_claim {
    std::shared_ptr<file> log;
};

/// A workspace's job records, `.whilst/jobs/<id>.json`, and logs, `.whilst/logs/<id>.log`.
/// Failures are `whilst::error`s: `storage_error`, `damaged_file` or `newer_format`.
class job_store {
public:
    /// `workspace` is absolute and free of links. Nothing is made until something is written.
    /// Spare ends are kept under `state_folder`, if there is one.
    job_store(std::shared_ptr<file_system> files, const path& workspace, path state_folder = {});

    /// Opens a log for writing, without claiming its job.
    std::shared_ptr<file> open_log(const std::string& id);
    /// Nothing if another holds the claim.
    std::optional<job_claim> try_claim(const std::string& id);
    /// Whether somebody holds the claim. It creates nothing.
    bool is_claimed(const std::string& id);

    /// Makes a new `running` record durable. If it throws, no record is left.
    void create(const job_claim& claim, const job_record& record);
    /// The conditional terminal write: stores `record` unless the job has ended already, and returns the winner.
    /// A damaged record is set aside first. The write survives a power cut once `sync` has returned.
    /// With `recycled`, it is written in that file if it can be, and leaves there the file of the record that it
    /// replaces, which may be reused only after that `sync`.
    job_record finish(const job_claim& claim, job_record record, spent_file* recycled = nullptr);
    void sync();
    /// Removes a job's log and record.
    void remove(const std::string& id);
    void remove_log(const std::string& id);

    /// Copies an ended record out of the workspace, where `git clean` cannot take the only news of it.
    void keep_spare(const job_record& record);
    std::optional<job_record> load_spare(const std::string& id) const;
    /// Removes the spare, if there is one, once the record says the same.
    void retire_spare(const std::string& id);

    /// The record, or its spare if the record is missing or has not caught up.
    std::optional<job_record> load(const std::string& id) const;
    /// The stored record, first ended as `interrupted` if nobody runs the job any more. `known` stands in for a
    /// missing record.
    job_record settle(const job_record& known, std::span<const std::string> secrets = {});
    /// Reads the output of a job that has ended. An expired log has none.
    output_slice read_output(const job_record& record, std::optional<std::uint64_t> offset, std::size_t limit) const;

    path record_path(const std::string& id) const;
    path log_path(const std::string& id) const;
    path records_folder() const { return root_ / "jobs"; }
    path logs_folder() const { return root_ / "logs"; }

private:
    std::optional<job_record> load_current(const std::string& id) const;
    std::optional<job_record> load_file(const path& name, const std::string& id) const;
    path spare_path(const std::string& id) const;
    void make_layout();
    void draft(const path& name, std::string_view text);

    std::shared_ptr<file_system> files_;
    path root_;
    path state_folder_;
};

}  // namespace whilst::store

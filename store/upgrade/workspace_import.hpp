#pragma once

#include "store/records/job_store.hpp"

#include <functional>
#include <set>
#include <string>

namespace whilst::store {

/// Moves the jobs of format 1, from `.whilst/` in the workspace and `ends/` in its state folder, to the state folder.
///
/// A copy gets its name only once it is synced, and an original goes only once that name is. So the import can be
/// killed at any point and done again. A job that still runs keeps its files, since its keeper writes to them, and has
/// only its record copied. Anything that the state folder does not vouch for may have come with a clone or a copy, and
/// is left alone.
class workspace_import {
public:
    using problem_handler = std::function<void(std::string_view)>;

    workspace_import(std::shared_ptr<file_system> files, const path& workspace, const path& state_folder,
                     problem_handler on_problem);

    /// Whether there is anywhere to import from.
    bool is_needed() const;
    /// Takes the lock, and finds the jobs: all of them, or the one with this id. False if another process is importing.
    bool try_begin(const std::string& only_id = {});
    /// Does a small part of the work. False once there is none left. Throws `storage_error`. A job whose files are
    /// unusable is reported and left, or is the cause of an exception if it is the only one asked for.
    bool step();

    /// Where the keepers of format 1 write.
    const job_store& origin() const { return origin_; }
    /// Whether the job's conversation is this workspace's, which proves that the job is too.
    bool has_conversation_of(const job_record& job) const;

private:
    struct log_copy {
        std::string id;
        std::unique_ptr<file> from;
        std::unique_ptr<file> draft;
        std::optional<job_record> record;
        std::uint64_t done = 0;
    };

    void begin_job(const std::string& id);
    std::optional<job_record> newest_record(const std::string& id) const;
    bool is_taken(const std::string& id) const;
    void copy_more();
    void copy_record(const job_record& record) const;
    void remove_originals(const std::string& id) const;
    void remove_folders() const;

    std::shared_ptr<file_system> files_;
    path root_;
    path state_folder_;
    job_store origin_;
    job_store target_;
    problem_handler on_problem_;
    std::unique_ptr<file> lock_;
    bool is_own_folder_ = false;
    bool is_for_one_job_ = false;
    std::set<std::string> waiting_;
    std::optional<log_copy> copying_;
    std::set<std::string> copied_;
    bool is_synced_ = false;
};

}  // namespace whilst::store

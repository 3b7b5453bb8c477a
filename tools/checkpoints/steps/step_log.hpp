#pragma once

#include "store/base/file_system.hpp"
#include "tools/checkpoints/snapshots/snapshot.hpp"

#include <span>
#include <variant>

/// A conversation's history of steps, as typed entries in an append-only file of JSON lines.
///
/// A writer only says what has happened, and never reads the log, so a checkpoint costs the same however long that is.
/// What it all means is decided by `timeline`, at an undo.
namespace whilst::tools::checkpointing {

/// The user sent a message. The next work is a new step.
struct turn_began {
    std::int64_t at = 0;
    std::string prompt;
};
BOOST_DESCRIBE_STRUCT(turn_began, (), (at, prompt))

/// The conversation is about to change files. It has no `tree` if that could not be saved.
struct work_began {
    std::int64_t at = 0;
    std::optional<snapshot> tree;
};
BOOST_DESCRIBE_STRUCT(work_began, (), (at, tree))

/// From now on some command, hook or other tool is running that may change any file, or none is.
struct commands_changed {
    std::int64_t at = 0;
    bool is_running = false;
};
BOOST_DESCRIBE_STRUCT(commands_changed, (), (at, is_running))

/// A file tool replaced the file that had one `entry::version` by one with another.
struct file_written {
    std::int64_t at = 0;
    std::string path;
    std::string before;
    std::int64_t before_changed_ns = 0;
    std::string after;
    std::string subagent;
};
BOOST_DESCRIBE_STRUCT(file_written, (), (at, path, before, before_changed_ns, after, subagent))

struct job_began {
    std::int64_t at = 0;
    std::string id;
    std::string handle;
    bool is_service = false;
};
BOOST_DESCRIBE_STRUCT(job_began, (), (at, id, handle, is_service))

/// The model stopped, or its last job ended whilst it was stopped.
struct work_ended {
    std::int64_t at = 0;
    snapshot tree;
    bool has_jobs = false;
};
BOOST_DESCRIBE_STRUCT(work_ended, (), (at, tree, has_jobs))

/// An undo's whole plan, which is durable before any file is touched.
struct undo_began {
    std::int64_t at = 0;
    object changes;
    std::int64_t oldest_pack = 0;  ///< Of those that `changes` refers to.
    checkpointing::project project;
    std::optional<snapshot> tree;  ///< Only if work or jobs had no end yet.
};
BOOST_DESCRIBE_STRUCT(undo_began, (), (at, changes, oldest_pack, project, tree))

/// The last undo was interrupted, and is about to be finished.
struct undo_resumed {
    std::int64_t at = 0;
    std::optional<snapshot> tree;  ///< As for `undo_began`.
};
BOOST_DESCRIBE_STRUCT(undo_resumed, (), (at, tree))

struct undo_ended {
    std::int64_t at = 0;
    std::optional<snapshot> tree;  ///< Only if jobs still run.
};
BOOST_DESCRIBE_STRUCT(undo_ended, (), (at, tree))

/// A whole step that release 0.2.0 saved.
struct step_imported {
    std::int64_t at = 0;
    object changes;
    checkpointing::project project;
    std::string head_before;
    bool is_undo = false;
    bool is_cut_short = false;
    bool is_earlier = false;
};
BOOST_DESCRIBE_STRUCT(step_imported, (), (at, changes, project, head_before, is_undo, is_cut_short, is_earlier))

/// Stands for a line that cannot be read.
struct line_damaged {
    std::int64_t at = 0;
};
BOOST_DESCRIBE_STRUCT(line_damaged, (), (at))

using log_entry = std::variant<turn_began, work_began, commands_changed, file_written, job_began, work_ended,
                               undo_began, undo_resumed, undo_ended, step_imported, line_damaged>;

std::int64_t time_of(const log_entry& entry);

/// Only the holder of the lock appends. An agent holds it from `work_began` to `work_ended`, and an undo whilst it
/// changes files, so the lock also tells work that is going on from work that was cut short.
class step_log {
public:
    step_log(store::file_system& files, const store::path& state_folder, const std::string& conversation);

    /// The ids of the conversations that have one.
    static std::vector<std::string> list(store::file_system& files, const store::path& state_folder);

    const store::path& name() const { return name_; }
    bool exists() const { return files_.status(name_).has_value(); }

    /// Makes the file if it is missing. The state folder must exist.
    bool try_lock();
    void unlock() { held_.reset(); }
    bool is_ours() const { return held_ != nullptr; }
    /// By another.
    bool is_held() const;

    void append(std::span<const log_entry> entries);
    void append(const log_entry& entry) { append({&entry, 1}); }
    void sync();
    /// For expiry: replaces all of the log, or removes it if there is nothing to keep, and unlocks it.
    void rewrite(std::span<const log_entry> kept);

    /// Throws `newer_format` or `storage_error`.
    awaitable<std::vector<log_entry>> read(pacer& pace) const;

    /// What the model is to be told of the last undo. It has a file of its own, which each turn can afford to read.
    std::string news() const;
    void set_news(std::string_view text);

private:
    store::path news_name() const { return store::path(name_).replace_extension(".news"); }

    store::file_system& files_;
    store::path name_;
    std::unique_ptr<store::file> held_;
    bool is_new_ = false;
};

}  // namespace whilst::tools::checkpointing

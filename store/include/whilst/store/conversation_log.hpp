#pragma once

#include <whilst/store/file_system.hpp>

#include <boost/json/object.hpp>

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace whilst::store {

struct conversation_file {
    std::string id;
    std::int64_t modified_ns = 0;
};

/// A conversation on disk, `conversations/<id>.jsonl`: a header with the format, then one JSON object a line.
///
/// The file is only appended to, so a crash can spoil only its end. A last line without its newline is dropped, and so
/// is everything from a line with zeros up to a sector's end, which is how a write that a power cut lost reads.
/// Any other flaw is damage: the file is refused and left as it is. A writer holds a lock that dies with it.
class conversation_log {
public:
    /// If this throws, the file is reported as damaged at that line.
    using entry_handler = std::function<void(const boost::json::object&)>;

    /// A new conversation. Its file is made by the first `append`.
    conversation_log(std::shared_ptr<file_system> files, const path& state_folder, const std::string& id);

    /// Locks the existing file and replays it. Throws `conversation_not_found`, `conversation_busy`, `damaged_file`,
    /// `newer_format` or `storage_error`.
    void resume(const entry_handler& on_entry);
    /// Replays the file without locking it.
    void read(const entry_handler& on_entry);
    /// As `read`, but only the next piece, so that the caller can yield. False once there is no more.
    bool read_more(const entry_handler& on_entry);
    const path& name() const { return name_; }
    /// Whether another writer has the file open.
    bool is_held();

    /// If it throws, the next append goes where this one would have.
    void append(std::span<const boost::json::object> entries);
    /// Makes what has been appended durable.
    void sync();
    /// Releases the lock.
    void close();

    /// Newest first.
    static std::vector<conversation_file> list(file_system& files, const path& state_folder);

private:
    std::unique_ptr<file> open_existing(open_mode mode);
    void replay(file& source, const entry_handler& on_entry);
    bool replay_from_here(file& source, const entry_handler& on_entry, std::uint64_t pause_after);
    void create();
    void restore();
    void drop_torn_end();
    void sync_file();

    std::shared_ptr<file_system> files_;
    path name_;
    std::unique_ptr<file> file_;
    std::uint64_t size_ = 0;  ///< Up to the end of the last whole line.
    std::uint64_t synced_size_ = 0;
    std::size_t next_line_ = 1;
    bool torn_ = false;
    bool unsynced_ = false;
    path unsynced_folders_;  ///< The highest folder that leads to the file and may not be durable yet.
    std::string unusable_;   ///< Why nothing more may be appended.
};

}  // namespace whilst::store

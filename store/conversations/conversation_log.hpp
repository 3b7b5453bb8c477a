#pragma once

#include "store/base/file_system.hpp"

#include <boost/json/object.hpp>
#include <boost/json/stream_parser.hpp>

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace whilst::store {

struct conversation_file {
    std::string id;
    std::int64_t modified_ns = 0;
    bool has_entries = false;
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

    /// A new conversation's file is made by the first `append`.
    conversation_log(std::shared_ptr<file_system> files, const path& state_folder, const std::string& id);

    /// Takes over the existing file, which must be read to its end before anything is appended.
    /// Throws `conversation_not_found`, `conversation_busy` or `storage_error`.
    void lock();
    /// Replays the next piece, which is small enough for the caller to yield between them. False once there is no more.
    /// Throws `conversation_not_found`, `damaged_file`, `newer_format` or `storage_error`, and then again if it is
    /// retried.
    bool read_more(const entry_handler& on_entry);
    /// The last line, read alone. Nothing if it is long, cut or damaged.
    std::optional<boost::json::object> last_entry();

    const path& name() const { return name_; }
    /// Whether another writer has the file open.
    bool is_held();

    /// If it throws, the next append goes where this one would have.
    void append(std::span<const boost::json::object> entries);
    /// Makes what has been appended durable.
    void sync();
    /// Releases the lock. A file that this object made, and that has no entry, is removed unless it is to be kept.
    void close(bool keeps_empty_file = true);

    /// Newest first.
    static std::vector<conversation_file> list(file_system& files, const path& state_folder);

private:
    /// How far a replay has got within a line.
    struct partial_line {
        boost::json::stream_parser parser;
        boost::system::error_code flaw;  ///< It counts only if the line proves to be whole.
        std::uint64_t size = 0;
    };

    file& existing();
    void feed(std::string_view piece);
    void take_line(const entry_handler& on_entry);
    void end_replay(bool at_hole);
    void create();
    void drop_torn_end();
    void sync_file();

    std::shared_ptr<file_system> files_;
    path name_;
    std::unique_ptr<file> file_;
    std::uint64_t size_ = 0;  ///< Up to the end of the last whole line.
    std::uint64_t synced_size_ = 0;
    std::unique_ptr<partial_line> line_;
    std::size_t line_number_ = 1;
    bool is_ours_ = false;  ///< This object made the file.
    bool is_unread_ = false;
    bool has_old_header_ = false;
    bool torn_ = false;
    bool unsynced_ = false;
    path unsynced_folders_;  ///< The highest folder that leads to the file and may not be durable yet.
    std::string unusable_;   ///< Why nothing more may be appended.
};

}  // namespace whilst::store

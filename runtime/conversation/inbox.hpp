#pragma once

#include "runtime/conversation/history.hpp"
#include "store/conversations/inbox_folder.hpp"

#include <boost/asio/posix/stream_descriptor.hpp>

namespace whilst {

/// A user's message or a host's event, on its way to the model.
struct inbox_item {
    std::string id{};
    std::int64_t at = 0;  ///< Microseconds since the Unix epoch. It orders the items.
    std::string kind{};   ///< An event's. Empty for a message.

    std::string text{};
    urgency when = urgency::immediate;
    std::vector<picture> pictures{};

    json::object fields{};
    bool quiet = false;
};

/// These check what they are given, and give it its id and its time. They throw `invalid_arguments`.
inbox_item make_inbox_item(user_message message, std::vector<picture> pictures = {});
inbox_item make_inbox_item(host_event event);
/// The id of the message with this key.
std::string message_id_for(const std::string& key);
/// The `at` of an item that is made now.
std::int64_t inbox_time();

/// For a process that need not have the conversation: stores the item durably, and wakes whichever does.
void post_to_inbox(const storage& place, const std::string& conversation_id, const inbox_item& item,
                   std::span<const std::string> secrets);

/// Whether anything is there that a run would ask the model about.
bool has_waiting_input(const store::inbox_folder& folder);

/// Removes what has waited for `max_age` for a conversation that has been deleted.
awaitable<std::size_t> expire_lost_inboxes(const storage& place, duration max_age);

/// The side of a conversation's inbox that belongs to the agent that has the conversation.
///
/// An item is delivered once, in the same way as a job's end: its file is the outbox, and the history entry that lists
/// its id is the acknowledgement. So a file is removed only once that entry is synced, and one that outlasts a crash is
/// known by its id. A poster wakes the agent by connecting to a socket that never accepts.
class inbox {
public:
    /// `past` must outlive it. If that has no log, nothing is stored.
    inbox(const asio::any_io_executor& executor, storage place, history& past, std::vector<std::string> secrets);

    /// Stores an item from this process, so that it outlasts a kill. Throws `storage_error`.
    void store(const inbox_item& item);
    /// Removes an item that is not to be delivered. Throws `storage_error`.
    void discard(const std::string& id);

    /// Whether there are items that `collect` has yet to see. From now on, `until_posted` hears of more.
    bool has_unseen();
    /// The items that are new to this process and have not been delivered. The history must be loaded.
    std::vector<inbox_item> collect(const problem_handler& on_problem);
    /// Whether `has_unseen` could not listen, so that `until_posted` would miss a post.
    bool is_deaf() const { return history_.is_stored() && !is_closed_ && !bell_.is_open(); }
    awaitable<void> until_posted();

    bool has_waiting() const { return has_waiting_input(folder_); }

    /// Whether so many files have piled up that the history should be synced now.
    bool is_cluttered() const;
    /// Removes the files of the items that the history has. Call it once that is synced.
    void clear_delivered();
    /// False if nothing is left waiting.
    bool close();

private:
    storage place_;
    history& history_;
    std::vector<std::string> secrets_;
    store::inbox_folder folder_;
    std::map<std::string, std::string> seen_;  ///< Each item's id, by the name of its file. Empty if it is unusable.
    asio::posix::stream_descriptor bell_;
    bool is_closed_ = false;
};

}  // namespace whilst

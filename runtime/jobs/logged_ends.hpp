#pragma once

#include "store/conversations/conversation_log.hpp"

#include <whilst/async.hpp>
#include <whilst/job.hpp>
#include <whilst/storage.hpp>

/// What jobs need to know of conversations, which hold the ends that have been delivered.
namespace whilst {

/// The log of the conversation with this id, be it an agent's or a background subagent's. It need not exist.
store::conversation_log log_of_conversation(const storage& place, const std::string& id);
bool is_conversation_stored(const storage& place, const std::string& id);

/// Gives each entry of a stored conversation to `on_entry`, and yields as it goes.
awaitable<void> scan_conversation(const storage& place, const std::string& id,
                                  const std::function<void(const json::object&)>& on_entry);

/// The ended records that an entry holds.
std::vector<job_record> ends_in(const json::object& entry);

/// The record of a job that ended before this time may have been removed on purpose. Unix milliseconds.
std::int64_t records_pruned_at(const storage& place);
void note_records_pruned(const storage& place);

}  // namespace whilst

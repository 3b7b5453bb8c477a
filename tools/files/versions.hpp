#pragma once

#include "files/input_file.hpp"

#include <whilst/tool.hpp>

/// Which version of each file a conversation has seen, so that it does not overwrite one that it has not.
namespace whilst::tools::files {

/// Notes that the conversation knows `file` as it is now.
awaitable<void> note_seen(tool_context& context, const input_file& file);

/// What `note_written` needs to know of `content`. It is worked out beforehand, so that no cancellation can come
/// between a write and its note.
awaitable<std::string> digest(std::string_view content);

/// Notes that the conversation has written content with this `digest`, which gave a file with these `facts`.
void note_written(tool_context& context, const location& place, const std::string& digest, const file_facts& facts);

/// False if the conversation has never read or written the file.
awaitable<bool> has_unseen_change(const tool_context& context, const input_file& file);

}  // namespace whilst::tools::files

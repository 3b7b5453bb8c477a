#pragma once

#include "tools/files/input_file.hpp"

#include <whilst/async.hpp>

namespace whilst::tools::files {

/// Opens a file that is to be replaced, and keeps other agents from replacing it until it is closed.
awaitable<input_file> open_for_change(const location& where, clock& time);

/// Puts `content` at `where` in one step, making the folders on the way, and returns the new file's facts.
///
/// `replaced` is the file that the caller found there, if any. Its mode, owner and attributes are kept, or nothing is
/// written. If it is no longer what is there, the error is `file_changed`. A failure, a cancellation or a kill leaves
/// no file, and a power cut leaves the old content or the new.
awaitable<file_facts> write_atomically(const storage& place, const location& where, std::string_view content,
                                       const input_file* replaced);

}  // namespace whilst::tools::files

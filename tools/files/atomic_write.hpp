#pragma once

#include "files/input_file.hpp"

#include <whilst/async.hpp>

namespace whilst::tools::files {

/// Puts `content` at `place` in one step, making the folders on the way, and returns the new file's facts.
///
/// `replaced` describes the file that the caller found there, if any: its mode and owner are kept, and if it is no
/// longer what is there, nothing is written and the error is `file_changed`. Failure or cancellation leaves no file.
awaitable<file_facts> write_atomically(const std::filesystem::path& workspace, const location& place,
                                       std::string_view content, const file_facts* replaced);

}  // namespace whilst::tools::files

#pragma once

#include <whilst/async.hpp>

#include <optional>
#include <string>

/// Reading descriptors that other processes share, whose flags must therefore stay as they are, and tidying what was
/// typed. The readers throw a `usage_error` that speaks of `name`.
namespace whilst::cli {

enum class ready_to { read, write };

/// Also true at the end of input and after a failure, since the call would not block then either.
bool is_ready(int descriptor, ready_to what);
/// Cancellable. It always lets other work run, even if the descriptor is ready.
awaitable<void> until_ready(int descriptor, ready_to what);

/// One read that does not block. Nothing if no bytes have come yet, and empty at the end.
std::optional<std::string> read_if_ready(int descriptor, std::string_view name);
/// Adds one such read to `bytes`, which may not pass `limit_mib`. False at the end.
bool append_if_ready(std::string& bytes, int descriptor, std::string_view name, std::size_t limit_mib);
/// Takes UTF-8, or UTF-16 with its mark, and gives it unmarked. Binary data is refused.
std::string as_text(std::string_view bytes, std::string_view name);
/// Reads text to its end. It blocks, so call it before the loop runs.
std::string read_text(int descriptor, std::string_view name, std::size_t limit_mib);

/// `text` without the white space at either end, no-break spaces included.
std::string_view trimmed(std::string_view text);

/// An id or a handle as it is stored, from one that was typed or pasted.
std::string typed_id(std::string_view text);

}  // namespace whilst::cli

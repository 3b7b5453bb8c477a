#pragma once

#include <whilst/async.hpp>

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace whilst::cli {

/// Reads UTF-8, or UTF-16 with its mark, to the end, and gives it unmarked. It blocks, so call it before the loop runs.
/// Throws `usage_error`, which speaks of `name`, if the text is unreadable, binary or over `limit_mib`.
std::string read_text(int descriptor, std::string_view name, std::size_t limit_mib);

/// The same, whilst the loop runs. Cancellable.
awaitable<std::string> async_read_text(int descriptor, std::string_view name, std::size_t limit_mib);

/// One read that does not block. Nothing if no bytes have come yet, and empty at the end. Throws `usage_error`.
std::optional<std::string> read_if_ready(int descriptor, std::string_view name);

std::string_view without_byte_order_mark(std::string_view text);

/// Without the white space at either end, no-break spaces included.
std::string_view trimmed(std::string_view text);

/// An id or a handle as it is stored, from one that was typed or pasted.
std::string typed_id(std::string_view text);

}  // namespace whilst::cli

#pragma once

#include "runtime/net/base64.hpp"

#include <whilst/model.hpp>
#include <whilst/storage.hpp>

namespace whilst {

/// In base64 that is 5 MB, the least that the large providers take.
inline constexpr std::size_t largest_picture = 3'750'000;

/// Such as `image/png`, from a file's first 12 bytes. Empty unless it is PNG, JPEG, GIF or WebP.
std::string_view picture_type_of(std::string_view bytes);

enum class picture_format { chat, anthropic, responses };

/// A part for each picture of `item`, each followed by a comma. One whose file has gone is a note.
std::string picture_parts(const message& item, picture_format format);

bool has_pictures(std::span<const message_ptr> history);

/// `history` with a note in place of its oldest pictures, so that no more than `most` and 15 MB are left.
std::vector<message_ptr> with_fewer_pictures(std::span<const message_ptr> history, std::size_t most);

}  // namespace whilst

#pragma once

#include <whilst/model.hpp>

namespace whilst {

enum class picture_format { chat, anthropic, responses };

/// A part for each picture of `item`, each followed by a comma. One whose file has gone is a note.
std::string picture_parts(const message& item, picture_format format);

bool has_pictures(std::span<const message_ptr> history);

/// `history` with a note in place of all but its last `most` pictures, and of those past 15 MB in all.
std::vector<message_ptr> with_fewer_pictures(std::span<const message_ptr> history, std::size_t most);

}  // namespace whilst

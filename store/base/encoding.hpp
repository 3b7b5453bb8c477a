#pragma once

#include <string>
#include <string_view>

/// Text files. Only a byte order mark tells their encoding: nothing is guessed.
namespace whilst::text {

enum class encoding {
    unmarked,  ///< Taken for UTF-8, and never converted.
    utf8,
    utf16_little,
    utf16_big,
};

encoding encoding_of(std::string_view first_bytes);
std::string_view mark_of(encoding kind);

/// Some of what follows the mark, as UTF-8. Throws `file_error`, which speaks of `name`, for broken UTF-16.
std::string decode(std::string_view bytes, encoding kind, std::string_view name);
/// The longest start of `bytes` that can be decoded before the rest has been read.
std::string_view decodable_start(std::string_view bytes, encoding kind);

/// A whole file without its mark, and the reverse.
std::string decode_file(std::string_view bytes, std::string_view name);
std::string encode_file(std::string_view text, encoding kind);

}  // namespace whilst::text

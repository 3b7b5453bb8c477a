#pragma once

#include <whilst/model.hpp>
#include <whilst/storage.hpp>

namespace whilst {

/// In base64 that is 5 MB, the least that the large providers take.
inline constexpr std::size_t largest_picture = 3'750'000;

/// Such as `image/png`, from a file's first 12 bytes. Empty unless it is PNG, JPEG, GIF or WebP.
std::string_view picture_type_of(std::string_view bytes);

std::string to_base64(std::string_view bytes);
/// Throws `invalid_arguments`.
std::string from_base64(std::string_view text);

}  // namespace whilst

#pragma once

#include "runtime/net/base64.hpp"

#include <whilst/model.hpp>
#include <whilst/storage.hpp>

namespace whilst {

/// In base64 that is 5 MB, the least that the large providers take.
inline constexpr std::size_t largest_picture = 3'750'000;

/// Such as `image/png`, from a file's first 12 bytes. Empty unless it is PNG, JPEG, GIF or WebP.
std::string_view picture_type_of(std::string_view bytes);

}  // namespace whilst

#pragma once

#include <string_view>

namespace whilst::test {

/// Throws unless `bytes` parse the same whole and in pieces, and any reply can go back in a valid request.
void check_stream(std::string_view format, std::string_view bytes);

}  // namespace whilst::test

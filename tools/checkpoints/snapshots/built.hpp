#pragma once

#include <string_view>

namespace whilst::tools::checkpointing {

/// The start of `path` up to the end of the first name in it that a build or a package manager makes again, or nothing.
/// A name such as `build` may hold sources, so it counts only if git ignores it.
std::string_view built_part(std::string_view path, bool is_ignored);

}  // namespace whilst::tools::checkpointing

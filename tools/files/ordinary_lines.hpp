#pragma once

#include <string_view>

namespace whilst::tools::files {

/// The lines before the first that none of grep's shortcuts can judge. Such a line is not UTF-8, and so may match only
/// as the model sees it, or has one of the two letters that `prefilter` must not be given.
std::string_view ordinary_start(std::string_view lines);

}  // namespace whilst::tools::files

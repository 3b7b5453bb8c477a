#pragma once

#include <string_view>

namespace whilst::tools::files {

/// All of `lines`, unless there is one that none of grep's shortcuts can judge: then it ends before that, or a little
/// sooner. Such a line is not UTF-8, and so may match only as the model sees it, or has one of the two letters that
/// `prefilter` must not be given.
std::string_view ordinary_start(std::string_view lines);
/// What `ordinary_start` does on a processor without AVX2.
std::string_view ordinary_start_portably(std::string_view lines);

}  // namespace whilst::tools::files

#pragma once

#include <whilst/tools/checkpoints.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace whilst::tools::checkpointing {

/// Such as `a, 12 files in b/, and 3 more`.
inline std::string listed(std::vector<std::string> names, std::size_t most) {
    std::ranges::sort(names);
    return text::spelled_utf8(fmt::format("{}", fmt::join(summarise_paths(names, most), ", ")));
}

}  // namespace whilst::tools::checkpointing

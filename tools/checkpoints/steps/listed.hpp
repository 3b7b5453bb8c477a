#pragma once

#include <whilst/text.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace whilst::tools::checkpointing {

/// Such as `a, b and 3 more`.
inline std::string listed(std::span<const std::string> names, std::size_t most) {
    const auto first = names.first(std::min(names.size(), most));
    const std::string more = first.size() < names.size() ? fmt::format(" and {} more", names.size() - most) : "";
    return text::spelled_utf8(fmt::format("{}{}", fmt::join(first, ", "), more));
}

}  // namespace whilst::tools::checkpointing

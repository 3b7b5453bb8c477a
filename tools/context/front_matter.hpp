#pragma once

#include <string>
#include <string_view>

namespace whilst::tools {

/// Front matter must end within this many bytes, which also bounds what parsing it can cost.
inline constexpr std::size_t front_matter_limit = 8192;

struct skill_text {
    std::string description;
    std::string_view body;
    bool is_for_user_only = false;
    std::string guard;  ///< The key of a restriction that it asks for, if it has one.
};

/// Splits a SKILL.md with LF line endings. Throws `skill_invalid`, with the cause.
skill_text parse_skill(std::string_view text);

}  // namespace whilst::tools

#pragma once

#include <whilst/policy.hpp>

namespace whilst {

/// The strictest that `rules` say of reading any file that the command names. They are asked about reads that belong
/// to no tool, and so have no `tool_name`. The work is bounded: a command that names too much to check is asked about.
ruling judge_named_files(const action& command, const policy& rules, const std::filesystem::path& workspace,
                         const std::filesystem::path& home);

}  // namespace whilst

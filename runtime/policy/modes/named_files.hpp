#pragma once

#include <whilst/policy.hpp>

namespace whilst {

/// The strictest that the rules say of reading any file that the command names.
ruling judge_named_files(const action& command, const policy& rules, const std::filesystem::path& workspace,
                         const std::filesystem::path& home);

}  // namespace whilst

#pragma once

#include "apps/cli/settings/configuration.hpp"

#include <whilst/policy.hpp>

namespace whilst::cli {

/// Throws `usage_error`.
mode mode_of_setting(const setting& given);

/// What a person should know of a mode, in a line.
std::string_view meaning_of(mode chosen);

/// The mode that the user chose for the terminal in this workspace.
std::optional<mode> remembered_mode(const storage& place);
void remember_mode(const storage& place, mode chosen);

/// For the prompt.
briefing mode_briefing(bool says_yes);

}  // namespace whilst::cli

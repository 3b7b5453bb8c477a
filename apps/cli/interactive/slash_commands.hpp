#pragma once

#include <string_view>

namespace whilst::cli {

class session;

/// Carries out `line` if it is a command, and says whether it was. A path such as `/etc/hosts` is not one.
/// Throws `whilst::error` for a command that is unknown or misused.
bool obey_slash_command(session& current, std::string_view line);

}  // namespace whilst::cli

#pragma once

#include <string_view>

namespace whilst {

/// Whether a host's event with this `kind` could pass for a job's, now or in a later release.
bool is_reserved_event_kind(std::string_view name);

}  // namespace whilst

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace whilst::store {

std::string random_uuid();

/// The same UUID for the same `name`, so that an id can be worked out again after a crash.
std::string derived_uuid(std::string_view name);

/// True only for the canonical form: lower case, with hyphens.
bool is_uuid(std::string_view text);

/// 1 gives `bg_0001`.
std::string format_handle(std::uint64_t number);
std::optional<std::uint64_t> parse_handle(std::string_view text);

}  // namespace whilst::store

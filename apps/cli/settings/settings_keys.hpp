#pragma once

#include "apps/cli/settings/configuration.hpp"

/// What the keys of a settings file mean.
namespace whilst::cli {

/// The file's plain values, under the names of the flags or variables that they stand for. Throws `usage_error` for a
/// key that is unknown or has a value of the wrong type.
layer layer_of(const settings_file& file);

/// The flags that a settings file can stand in for with one value.
std::vector<std::string_view> plain_setting_flags();

/// Empty if it names none.
std::string api_named_in(const settings_file& file);

/// The file's `headers`, with names in lower case.
named_values headers_of(const settings_file& file);

/// The part of a header's value that looks like a credential. Empty if none does.
std::string credential_in(std::string_view name, std::string_view value);

}  // namespace whilst::cli

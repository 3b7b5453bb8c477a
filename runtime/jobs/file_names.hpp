#pragma once

#include <whilst/store/file_system.hpp>
#include <whilst/store/ids.hpp>

#include <optional>
#include <string>

namespace whilst {

/// The id in a file name that is a UUID and then `ending`.
inline std::optional<std::string> id_in_name(std::string_view name, std::string_view ending) {
    if (!name.ends_with(ending)) return std::nullopt;
    name.remove_suffix(ending.size());
    return store::is_uuid(name) ? std::optional(std::string(name)) : std::nullopt;
}

/// What to report of a file that whilst does not read.
inline std::string stray_file_problem(const store::path& name) {
    const bool set_aside = name.extension() == ".damaged" || name.extension() == ".torn";
    return "ignoring " + name.native() + (set_aside ? ": it was damaged and set aside" : ": whilst did not write it");
}

}  // namespace whilst

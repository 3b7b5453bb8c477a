#pragma once

#include "tools/files/location.hpp"

#include <whilst/tool.hpp>

/// What to suggest when a name or a text is not there.
namespace whilst::tools::files {

/// A sentence that names what looks like the missing `where`, after a space. Empty if nothing does.
std::string similar_name_hint(const tool_context& context, const location& where);

/// `locate`, but a place that does not exist is `file_not_found`, with that hint.
location locate_existing(const tool_context& context, std::string_view path);

/// The lines of `content` that are most like `wanted`, under a heading. Empty if none is close.
std::string nearest_lines(std::string_view content, std::string_view wanted);

}  // namespace whilst::tools::files

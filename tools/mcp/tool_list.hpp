#pragma once

#include "store/base/json_fields.hpp"

#include <whilst/tool.hpp>

#include <map>

/// Turns what a server lists and answers into what a model can be sent.
namespace whilst::mcp {

/// Its name is `mcp__SERVER__TOOL`, with `_` for what providers refuse, and a hash if it had to be shortened.
tool_spec spec_of(std::string_view server, const json::value& listed);

/// The properties that are marked `x-mcp-header`: a JSON pointer, and a name. Nothing if a mark is invalid.
std::optional<std::map<std::string, std::string>> header_arguments_of(const json::value& schema);

/// The text of a call's result. Its pictures go to `keep_picture`, which gives the words that stand for them.
/// Throws `tool_failed` for a result that is an error.
std::string text_of_result(const json::value& result,
                           const std::function<std::string(std::string_view base64)>& keep_picture);

}  // namespace whilst::mcp

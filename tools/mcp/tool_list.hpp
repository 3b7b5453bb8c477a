#pragma once

#include "store/base/json_fields.hpp"

#include <whilst/tool.hpp>

#include <set>

/// Turns what a server lists and answers into what a model can be sent.
namespace whilst::mcp {

/// The member with that key, which is made an object unless it is one.
json::object& object_in(json::object& holder, std::string_view key);

tool_spec spec_of(std::string name, const json::value& listed);

/// Adds the `arguments` that `schema` marks `x-mcp-header`, with null for a missing one. False if a mark is invalid.
bool add_headers(const json::value& schema, const json::value& arguments, json::object& headers);

/// `keep_picture` is given base64, and may throw. Without it, as for a job, a note stands for each picture.
tool_result result_of(const json::value& answer, const std::function<picture(std::string_view)>& keep_picture);

}  // namespace whilst::mcp

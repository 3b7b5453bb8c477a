#pragma once

#include "runtime/workspace/calls/schema/document.hpp"

namespace whilst::json_schema {

/// The first thing that is wrong with `arguments`, in words for a model. Nothing if they fit.
std::optional<std::string> first_problem(const json::value& arguments, const json::object& schema, document& whole);

/// Checks the keywords that hold no further schema. Gives what the first to fail wants, such as `must be at least 1`.
std::optional<std::string> unmet_assertion(const json::value& value, const json::object& schema, document& whole);

}  // namespace whilst::json_schema

#pragma once

#include <boost/json/object.hpp>

#include <optional>
#include <string>

/// What the records and conversation entries of earlier releases mean today. Their files are read through this, and
/// never rewritten for it.
namespace whilst::store::upgrade {

/// The `executor` of a record in format 1, whose keeper stores its files in the workspace.
inline constexpr const char* format_1_executor = "process-1";

/// These give a field of a job's record, or what stood for it before it existed.
std::string executor_of(const boost::json::object& record);
bool lives_by_claim(const boost::json::object& record);

/// The entry that replaces one of a type that is no longer written. Nothing for any other.
std::optional<boost::json::object> conversation_entry(const boost::json::object& entry);

}  // namespace whilst::store::upgrade

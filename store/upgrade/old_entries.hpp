#pragma once

#include <boost/json/object.hpp>

#include <optional>
#include <string>

/// What the records and conversation entries of earlier releases mean today. Their files are read through this, and
/// never rewritten for it.
namespace whilst::store::upgrade {

/// The `executor` of a record in format 1, whose keeper stores its files in the workspace.
inline constexpr const char* format_1_executor = "process-1";

/// In the workspace. Format 1 kept jobs here.
inline constexpr const char* format_1_folder = ".whilst";

/// A job's record with the fields that it predates. Nothing if it has them all.
std::optional<boost::json::object> job_record(const boost::json::object& record);

/// The entry that replaces one of a type that is no longer written. Nothing for any other.
std::optional<boost::json::object> conversation_entry(const boost::json::object& entry);

/// Each format of a conversation only adds to the last, so a header of an earlier one needs only its digit raised.
/// Gives the `start` of a file with that done, if it is the start of such a header.
std::string conversation_start(std::string start, std::string_view current_header);

}  // namespace whilst::store::upgrade

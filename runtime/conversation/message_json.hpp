#pragma once

#include <whilst/job.hpp>
#include <whilst/model.hpp>

#include <span>
#include <string>

/// A message as the conversation log holds it.
namespace whilst {

/// Who a user-role message is from.
enum class origin { person, event, runtime };

/// Its text is made valid UTF-8, and `secrets` are masked.
json::object encode_message(const message& content, origin from, std::span<const std::string> secrets);

/// These throw `damaged_file`.
message decode_message(const json::object& stored);
origin decode_origin(const json::object& stored);

/// No fewer bytes than any provider's API takes for it.
std::size_t wire_size(const message& content);
/// The length of `text` as a JSON string.
std::size_t wire_size(std::string_view text);

}  // namespace whilst

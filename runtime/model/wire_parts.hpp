#pragma once

#include "runtime/model/wire.hpp"

#include <string>
#include <string_view>

/// What the formats have in common.
namespace whilst {

/// Stands for a reply that has neither text nor calls, which providers refuse.
inline constexpr std::string_view empty_reply_text = "(no reply)";

/// The start of a request, left open: the model, `stream`, `fields` and the user's own fields, which prevail.
std::string open_request(const wire_setup& setup, json::object fields);

/// `reason` for `model_reply::unknown_ending`, or nothing if it is an ordinary one.
std::string unknown_ending(std::string_view reason);
/// For a reply's reason for ending.
void throw_if_refusal(std::string_view reason, std::string_view explanation = {});

/// Ends an array or object, each of whose elements was followed by a comma.
void close_list(std::string& body, char bracket);
/// Adds the request's `tools`, if it has any. Each is `opening`, its name and description, its schema and `closing`.
void append_tools(std::string& body, std::span<const tool_spec> tools, std::string_view opening,
                  std::string_view schema_key, std::string_view closing);

/// A JSON string, in valid UTF-8 whatever `bytes` are.
std::string json_string(std::string_view bytes);
/// Servers parse the arguments in a history, and one call that is not an object would fail every later request.
std::string acceptable_arguments(std::string_view written);
/// Likewise for a name that the model made up.
std::string acceptable_name(std::string_view written);
std::string made_up_call_id();

/// What a provider said in refusing a request.
class complaint {
public:
    explicit complaint(const model_failure& failure);

    /// False if the cause is known to lie elsewhere: in the connection, the key, the load or the request's length.
    bool may_concern_encoding() const { return may_concern_encoding_; }
    /// `lower_case` is looked for in the message, the code and the name of the parameter.
    bool mentions(std::string_view lower_case) const { return words_.find(lower_case) != std::string::npos; }
    /// The same, but not inside a longer word.
    bool mentions_word(std::string_view lower_case) const;

private:
    std::string words_;
    bool may_concern_encoding_;
};

/// Parses an event's data. Throws `model_failure` unless it is an object within the limit of nesting.
json::value parse_event_object(std::string_view data, json::storage_ptr storage);

}  // namespace whilst

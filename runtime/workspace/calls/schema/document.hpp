#pragma once

#include <whilst/job.hpp>

#include <boost/json/value.hpp>
#include <re2/re2.h>

#include <functional>
#include <map>
#include <optional>
#include <span>

/// Whatever here meets a malformed schema throws a `std::exception` that is not a `whilst::error`.
namespace whilst::json_schema {

/// Empty if `schema` lacks the keyword.
const json::object& object_at(const json::object& schema, std::string_view keyword);
/// A value that is not an array counts as a list of one.
std::span<const json::value> list_at(const json::object& schema, std::string_view keyword);
/// The schema of an array's item, in the spelling of draft 7 or of 2020. Null if there is none.
const json::value* item_schema(const json::object& schema, std::size_t index);

/// A whole schema whilst one call is checked against it. It bounds the work that references can cause.
class document {
public:
    explicit document(const json::object& root) : root_(root) {}

    /// Gives `visit` the schema that a `$ref` names.
    void follow(const json::value& reference, const std::function<void(const json::value&)>& visit);
    /// Nothing if RE2 cannot compile the pattern.
    std::optional<bool> matches(std::string_view pattern, std::string_view text);

    bool converts_text = false;  ///< Whether tidying may read `"30"` as 30.

private:
    const json::object& root_;
    json::value searchable_root_;  ///< Made for the first reference.
    std::map<std::string, RE2> patterns_;
    int depth_ = 0;
    int followed_ = 0;
};

}  // namespace whilst::json_schema

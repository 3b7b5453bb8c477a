#pragma once

#include <whilst/job.hpp>

/// Lays out stored state for stdout. Whatever text these are given, what they return cannot drive a terminal.
namespace whilst::cli {

using table_row = std::vector<std::string>;

/// Aligned columns, one line a row. The last column is cut to fit `width`, unless that is 0.
std::string layout_table(std::span<const table_row> rows, std::size_t width);

/// Every line of `text`, behind a margin that sets it apart from ours.
std::string layout_quote(std::string_view text);

/// On one line, with no newline after it.
std::string layout_json(const json::value& value);

/// Such as `$1.25`, with more digits for less than ten cents.
std::string layout_cost(double dollars);

/// How long ago, in the largest unit that fits, such as `5m`. `then` is in milliseconds since the Unix epoch.
std::string layout_age(std::int64_t then);

}  // namespace whilst::cli

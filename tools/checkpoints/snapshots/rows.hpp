#pragma once

#include "tools/checkpoints/snapshots/entry.hpp"

#include <vector>

/// The lists that packs hold. They are binary because names are bytes, and because a checkpoint reads one for each
/// folder. A list is its rows end to end: a number is a varint, and a name or a hash has its length first.
namespace whilst::tools::checkpointing {

/// A row of a folder's listing, which is sorted by name.
struct named_entry {
    std::string name;
    entry facts;

    bool operator==(const named_entry&) const = default;
};

/// A row of a snapshot's table, which is sorted by path.
struct folder_row {
    std::string path;  ///< With a final slash, or empty for the workspace.
    /// How much of `path` names the ignored folder, the repository or the added folder that holds it. 0 if none does.
    std::size_t top = 0;
    object listing{};  ///< Nowhere if the folder was not read.

    bool operator==(const folder_row&) const = default;
};

/// `Row` is one of those, or a `change`. Decoding throws `damaged_file`.
template <typename Row>
std::string encode_rows(const std::vector<Row>& rows);
template <typename Row>
std::vector<Row> decode_rows(std::string_view bytes);

}  // namespace whilst::tools::checkpointing

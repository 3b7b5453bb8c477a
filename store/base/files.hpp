#pragma once

#include "store/base/file_system.hpp"

#include <boost/json/object.hpp>
#include <boost/json/parse_options.hpp>

#include <functional>
#include <optional>
#include <string>
#include <string_view>

/// What the stored formats share.
namespace whilst::store {

/// A power cut loses whole sectors.
inline constexpr std::size_t smallest_sector = 512;

/// The whole file, or nothing if it is missing. Throws `damaged_file` if it is larger than `limit`.
std::optional<std::string> read_file(file_system& files, const path& name, std::size_t limit);

/// Whether `text`, all of a file that was not synced, is what a power cut left of it. A lost sector reads as zeros, or
/// is not there. In a file written since the last boot, that is damage.
bool is_lost_write(file_system& files, const path& name, std::string_view text);

/// Opens a file for writing, and makes it if it is missing. A missing folder is a `storage_error`.
std::unique_ptr<file> create_file(file_system& files, const path& name);

/// Where the next version of a file is written.
path draft_of(const path& name);

enum class durability {
    lazy,    ///< Whole after a kill. A power cut may leave the file missing, blank or as it was.
    whole,   ///< Whole after a power cut too, but perhaps as it was.
    synced,  ///< Whole and up to date after a power cut.
};

/// Replaces a file, all or nothing. The new name is durable once the caller has synced the folder. Only one process may
/// use a given `draft` at a time, which by default is `draft_of(name)`. False if the folder does not exist.
[[nodiscard]] bool try_replace_file(file_system& files, const path& name, std::string_view bytes,
                                    durability how = durability::synced, path draft = {});
/// The same, but a missing folder is a `storage_error`.
void replace_file(file_system& files, const path& name, std::string_view bytes, durability how = durability::synced,
                  path draft = {});

/// `replace_file` for a file that several processes may write at once: each has a draft of its own. It makes the
/// folders on the way and, if `how` is `synced`, syncs them. Throws `storage_error`.
void publish_file(file_system& files, const path& name, std::string_view bytes, durability how);

/// The id in a file name that is a UUID and then `ending`.
std::optional<std::string> id_in_name(std::string_view name, std::string_view ending);

/// What to report of a file that whilst does not read.
std::string stray_file_problem(const path& name);

/// Copies in small pieces, from the start. The two may be one file if the bytes move towards its start.
void copy_bytes(file& from, std::uint64_t source, file& to, std::uint64_t target, std::uint64_t size);

/// Makes a folder and its parents. Returns the highest folder that gained an entry, or else `folder`.
path make_folders(file_system& files, const path& folder);

/// Syncs `folder` and its parents up to `top`.
void sync_folders(file_system& files, path folder, const path& top);

/// Parses a stored JSON object. Throws `damaged_file` if it is not one.
boost::json::object parse_object(std::string_view text);
/// The two halves of `parse_object`, for text that is parsed in pieces.
boost::json::parse_options stored_json_options();
boost::json::object checked_object(boost::json::value parsed, const boost::system::error_code& flaw);

/// Throws `newer_format` if `stored` is of a later version than `known`, and `damaged_file` if it has no version.
void check_format(const boost::json::object& stored, int known);

/// Rethrows the exception in flight with the name of the file that caused it. Call it in a catch block.
[[noreturn]] void blame(const std::string& name);

/// A kind of file that holds one JSON object with a `format`.
struct json_file {
    int format = 1;  ///< The latest, which is the one that is written.
    std::size_t largest = std::size_t{16} << 20U;
    bool may_be_unsynced = false;
    std::string_view remedy{};  ///< For an error's message, such as ` (remove it)`.

    /// What `decode` makes of the object. Nothing if the file is missing, or a power cut kept its bytes from the disk.
    /// Throws `damaged_file`, `newer_format` or `storage_error`, which name the file.
    template <typename Decode = std::identity>
    auto load(file_system& files, const path& name, Decode decode = {}) const
        -> std::optional<std::decay_t<decltype(decode(boost::json::object()))>> {
        try {
            const auto text = read_file(files, name, largest);
            if (!text || (may_be_unsynced && is_lost_write(files, name, *text))) return std::nullopt;
            boost::json::object stored = parse_object(*text);
            check_format(stored, format);
            return decode(std::move(stored));
        } catch (const std::exception&) {
            blame(name.native() + std::string(remedy));
        }
    }

    /// The file's bytes.
    std::string encode(boost::json::object stored) const;
};

}  // namespace whilst::store

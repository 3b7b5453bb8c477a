#include "store/base/files.hpp"

#include "store/base/ids.hpp"

#include <whilst/error.hpp>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

namespace whilst::store {

std::optional<std::string> read_file(file_system& files, const path& name, std::size_t limit) {
    const auto opened = files.open(name, open_mode::read);
    if (!opened) return std::nullopt;
    const auto size = opened->size();
    if (size > limit) throw error(errc::damaged_file, "it is larger than " + std::to_string(limit) + " bytes");
    return opened->read(0, size);
}

bool is_lost_write(file_system& files, const path& name, std::string_view text) {
    const bool is_cut = text.size() % smallest_sector == 0 && !text.ends_with('\n');
    return (is_cut || text.find('\0') != std::string_view::npos) &&
           files.status(name).value_or(file_status{}).predates_boot;
}

std::unique_ptr<file> create_file(file_system& files, const path& name) {
    auto opened = files.open(name, open_mode::create);
    if (!opened) throw error(errc::storage_error, name.parent_path().native() + " was removed");
    return opened;
}

path draft_of(const path& name) {
    return name.native() + ".tmp";
}

bool try_replace_file(file_system& files, const path& name, std::string_view bytes, durability how, path draft) {
    if (draft.empty()) draft = draft_of(name);
    const auto opened = files.open(draft, open_mode::create);
    if (!opened) return false;
    if (opened->size() > 0) opened->truncate(0);
    opened->write(0, bytes);
    if (how != durability::lazy) opened->sync();
    files.rename(draft, name);
    return true;
}

void replace_file(file_system& files, const path& name, std::string_view bytes, durability how, path draft) {
    if (!try_replace_file(files, name, bytes, how, std::move(draft)))
        throw error(errc::storage_error, name.parent_path().native() + " was removed");
}

void publish_file(file_system& files, const path& name, std::string_view bytes, durability how) {
    const path folder = name.parent_path();
    // Whoever tidies up may remove an empty folder just after we have made it.
    for (int tries = 0; tries < 2; ++tries) {
        const path top = make_folders(files, folder);
        if (!try_replace_file(files, name, bytes, how, folder / (random_uuid() + ".write.tmp"))) continue;
        if (how == durability::synced) sync_folders(files, folder, top);
        return;
    }
    throw error(errc::storage_error, folder.native() + " was removed");
}

std::optional<std::string> id_in_name(std::string_view name, std::string_view ending) {
    if (!name.ends_with(ending)) return std::nullopt;
    name.remove_suffix(ending.size());
    return is_uuid(name) ? std::optional(std::string(name)) : std::nullopt;
}

std::string stray_file_problem(const path& name) {
    const bool set_aside = name.extension() == ".damaged" || name.extension() == ".torn";
    return "ignoring " + name.native() + (set_aside ? ": it was damaged and set aside" : ": whilst did not write it");
}

void copy_bytes(file& from, std::uint64_t source, file& to, std::uint64_t target, std::uint64_t size) {
    constexpr std::uint64_t copy_chunk = std::uint64_t{64} * 1024;
    for (std::uint64_t done = 0; done < size; done += copy_chunk) {
        to.write(target + done, from.read(source + done, std::min(copy_chunk, size - done)));
    }
}

path make_folders(file_system& files, const path& folder) {
    if (files.status(folder)) return folder;
    path highest = make_folders(files, folder.parent_path());
    files.make_folder(folder);
    return highest;
}

void sync_folders(file_system& files, path folder, const path& top) {
    for (; folder.native().size() > top.native().size(); folder = folder.parent_path()) files.sync_folder(folder);
    files.sync_folder(folder);
}

boost::json::parse_options stored_json_options() {
    boost::json::parse_options options;
    options.max_depth = 256;
    return options;
}

boost::json::object checked_object(boost::json::value parsed, const boost::system::error_code& flaw) {
    if (flaw) throw error(errc::damaged_file, "it is not JSON (" + flaw.message() + ")");
    if (!parsed.is_object()) throw error(errc::damaged_file, "it is not a JSON object");
    return std::move(parsed.get_object());
}

boost::json::object parse_object(std::string_view text) {
    boost::system::error_code flaw;
    auto parsed = boost::json::parse(text, flaw, {}, stored_json_options());
    return checked_object(std::move(parsed), flaw);
}

void check_format(const boost::json::object& stored, int known) {
    const auto* format = stored.if_contains("format");
    if (format == nullptr || !format->is_int64() || format->get_int64() < 1) {
        throw error(errc::damaged_file, "it has no format version");
    }
    if (format->get_int64() > known) {
        throw error(errc::newer_format, "it has format " + std::to_string(format->get_int64()) +
                                            ", from a newer whilst; this one reads up to " + std::to_string(known));
    }
}

std::string json_file::encode(boost::json::object stored) const {
    stored["format"] = format;
    return boost::json::serialize(stored) + '\n';
}

void blame(const std::string& name) {
    try {
        throw;
    } catch (const error& cause) {
        if (cause.code() == errc::storage_error) throw;
        throw error(cause.code(), "cannot use " + name + ": " + cause.what());
    } catch (const std::exception& cause) {
        throw error(errc::damaged_file, "cannot use " + name + ": " + cause.what());
    }
}

}  // namespace whilst::store

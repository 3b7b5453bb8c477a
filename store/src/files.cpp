#include <whilst/error.hpp>
#include <whilst/store/files.hpp>

#include <boost/json/parse.hpp>

namespace whilst::store {

std::optional<std::string> read_file(file_system& files, const path& name, std::size_t limit) {
    const auto opened = files.open(name, open_mode::read);
    if (!opened) return std::nullopt;
    const auto size = opened->size();
    if (size > limit) throw error(errc::damaged_file, "it is larger than " + std::to_string(limit) + " bytes");
    return opened->read(0, size);
}

path draft_of(const path& name) {
    return name.native() + ".tmp";
}

bool write_draft(file_system& files, const path& name, std::string_view bytes) {
    const auto opened = files.open(draft_of(name), open_mode::create);
    if (!opened) return false;
    if (opened->size() > 0) opened->truncate(0);
    opened->write(0, bytes);
    opened->sync();
    return true;
}

bool replace_file(file_system& files, const path& name, std::string_view bytes) {
    if (!write_draft(files, name, bytes)) return false;
    files.rename(draft_of(name), name);
    return true;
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

boost::json::object parse_object(std::string_view text) {
    boost::json::parse_options options;
    options.max_depth = 256;
    boost::system::error_code failure;
    auto parsed = boost::json::parse(text, failure, {}, options);
    if (failure) throw error(errc::damaged_file, "it is not JSON (" + failure.message() + ")");
    if (!parsed.is_object()) throw error(errc::damaged_file, "it is not a JSON object");
    return std::move(parsed.get_object());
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

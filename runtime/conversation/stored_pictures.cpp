#include "runtime/conversation/stored_pictures.hpp"

#include "runtime/model/pictures.hpp"
#include "store/base/files.hpp"
#include "store/base/ids.hpp"
#include "store/records/job_store.hpp"

#include <whilst/error.hpp>

#include <fmt/format.h>

#include <set>

namespace whilst {
namespace {

using picture_names = std::set<std::string, std::less<>>;

/// Moves the names that `source` has from `unused` to `used`. It reads bytes, so a damaged file keeps its pictures too.
awaitable<void> find_mentions(store::file& source, picture_names& unused, picture_names& used, pacer& pace) {
    constexpr std::string_view folder = "/pictures/";
    constexpr std::size_t piece_size = std::size_t{256} << 10U;
    constexpr std::size_t overlap = 128;
    for (std::uint64_t offset = 0; !unused.empty() && offset < source.size(); offset += piece_size) {
        const std::string piece = source.read(offset, piece_size + overlap);
        for (std::size_t at = 0; (at = piece.find(folder, at)) != std::string::npos;) {
            at += folder.size();
            const std::string name = piece.substr(at, std::min(piece.find('"', at) - at, overlap));
            used.insert(unused.extract(name));
        }
        if (pace.due()) co_await pace.rest();
    }
}

}  // namespace

awaitable<std::size_t> expire_pictures(const storage& place, duration max_age) {
    store::file_system& files = *place.files;
    const store::path folder = place.state_folder() / "pictures";
    const duration stored_by = duration(unix_time()) - max_age;
    const auto is_old = [&](const std::string& name) {
        const auto file = files.status(folder / name);
        return file && duration(file->modified_at()) <= stored_by;
    };
    pacer pace;
    picture_names unused;
    picture_names used;
    for (const std::string& name : files.list(folder)) {
        if (is_old(name)) unused.insert(name);
        if (pace.due()) co_await pace.rest();
    }
    if (unused.empty()) co_return 0;

    // Inboxes come first, since a message moves from there to its conversation.
    std::vector<store::path> holders;
    for (const std::string& id : files.list(place.state_folder() / "inbox"))
        holders.push_back(place.state_folder() / "inbox" / id);
    holders.push_back(place.state_folder() / "conversations");
    holders.push_back(place.jobs().subagents_folder() / "conversations");
    for (const store::path& holder : holders) {
        for (const std::string& name : files.list(holder)) {
            const auto source = files.open(holder / name, store::open_mode::read);
            if (source) co_await find_mentions(*source, unused, used, pace);
        }
    }
    std::size_t removed = 0;
    for (const std::string& name : unused) {
        // The same picture may have been stored again meanwhile.
        if (!is_old(name)) continue;
        files.remove(folder / name);
        ++removed;
        if (pace.due()) co_await pace.rest();
    }
    // Writing a byte again makes a picture young, which spares the next passes this reading of every conversation.
    for (const std::string& name : used) {
        if (const auto file = files.open(folder / name, store::open_mode::update)) file->write(0, file->read(0, 1));
        if (pace.due()) co_await pace.rest();
    }
    co_return removed;
}

picture store_picture(const storage& place, std::string_view bytes) {
    const std::string_view type = picture_type_of(bytes);
    if (type.empty()) throw error(errc::invalid_arguments, "a picture must be PNG, JPEG, GIF or WebP");
    if (bytes.size() > largest_picture)
        throw error(errc::invalid_arguments, "a picture may take 3.75 MB; scale it down");
    const auto folder = place.state_folder() / "pictures";
    const auto file = folder / fmt::format("{}.{}", store::derived_uuid(bytes), type.substr(type.find('/') + 1));
    place.make_state_folder();
    store::publish_file(*place.files, file, bytes, store::durability::lazy);
    return {std::string(type), file};
}

}  // namespace whilst

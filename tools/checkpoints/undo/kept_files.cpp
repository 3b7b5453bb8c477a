#include "tools/checkpoints/undo/kept_files.hpp"

#include "runtime/linux/system.hpp"
#include "store/base/files.hpp"
#include "store/base/strings.hpp"
#include "tools/checkpoints/snapshots/snapshot_store.hpp"
#include "tools/checkpoints/undo/draft.hpp"

#include <whilst/error.hpp>
#include <whilst/job.hpp>

#include <fmt/format.h>

#include <fcntl.h>

namespace whilst::tools::checkpointing {
namespace {

/// Gives whether the file had to be copied to another disk, and so is still at `from`.
awaitable<bool> rename_or_copy(const spot& from, const spot& to, entry facts, pacer& pace) {
    if (::renameat(from.folder, from.name.c_str(), to.folder, to.name.c_str()) == 0) co_return false;
    if (errno != EXDEV) fail_on_file("move", from.path);
    const store::descriptor source(::openat(from.folder, from.name.c_str(), O_RDONLY | O_NOFOLLOW | O_CLOEXEC));
    if (!source) fail_on_file("save", from.path);
    draft copy(to);
    copy.make_file();
    std::size_t chunks = 0;
    for (std::uint64_t done = 0;; done += packs::chunk) {
        const auto data = ::lseek(source.get(), static_cast<off_t>(done), SEEK_DATA);
        const std::uint64_t hole_end = data >= 0        ? static_cast<std::uint64_t>(data)
                                       : errno == ENXIO ? facts.size
                                                        : done;
        const std::uint64_t hole = (std::max(hole_end, done) - done) / packs::chunk * packs::chunk;
        copy.skip(hole);
        done += hole;
        const auto bytes = os::read_at(source.get(), done, packs::chunk);
        if (!bytes) fail_on_file("read", from.path);
        copy.write(*bytes);
        if (bytes->size() < packs::chunk) break;
        // One sync of it all would hold the loop for all of its length.
        if (++chunks % 32 == 0) copy.sync();
        if (pace.due()) co_await pace.rest();
    }
    copy.finish_as(facts);
    copy.date(facts.modified_ns);
    copy.sync();
    copy.publish();
    co_return true;
}

}  // namespace

kept_files::kept_files(const storage& place)
    : files_(*place.files), folder_(undo_folder(place.state_folder()) / "kept") {
    for (const std::string& name : files_.list(folder_)) {
        if (name != draft::name) names_[name.substr(name.find('.') + 1)] = name;
    }
}

awaitable<void> kept_files::take_from(const spot& at, entry facts, pacer& pace) {
    const store::path top = store::make_folders(files_, folder_);
    const std::string name = fmt::format("{}.{}", unix_time(), facts.stamp());
    live_tree shelf(folder_);
    spot kept = shelf.find(name);
    kept.path = fmt::format("a copy of {} in {}", at.path, folder_.native());
    co_await rename_or_copy(at, kept, facts, pace);
    store::sync_folders(files_, folder_, top);
    if (const std::string older = std::exchange(names_[facts.stamp()], name); !older.empty() && older != name)
        files_.remove(folder_ / older);
    // It is still there after a copy, and after a rename onto another link to the same file.
    if (::unlinkat(at.folder, at.name.c_str(), 0) < 0 && errno != ENOENT) fail_on_file("remove", at.path);
}

awaitable<void> kept_files::put_at(const spot& at, entry wanted, bool has_more_names, pacer& pace) {
    const auto found = names_.find(wanted.stamp());
    if (found == names_.end()) throw error(errc::file_error, "there is no copy of " + text::spelled_utf8(at.path));
    live_tree shelf(folder_);
    spot kept = shelf.find(found->second);
    kept.path = at.path;
    if (has_more_names) {
        const draft spare(kept);
        if (::linkat(kept.folder, kept.name.c_str(), kept.folder, draft::name, 0) < 0) fail_on_file("link", at.path);
        const spot linked{kept.folder, draft::name, at.path};
        co_await rename_or_copy(linked, at, wanted, pace);
        co_return;
    }
    const bool is_still_kept = co_await rename_or_copy(kept, at, wanted, pace);
    if (!is_still_kept) names_.erase(found);
}

std::size_t kept_files::expire(std::int64_t before) {
    std::size_t removed = 0;
    for (const std::string& name : files_.list(folder_)) {
        if (text::parse_number<std::int64_t>(name.substr(0, name.find('.'))).value_or(0) >= before) continue;
        files_.remove(folder_ / name);
        ++removed;
    }
    return removed;
}

}  // namespace whilst::tools::checkpointing

#include "store/conversations/inbox_folder.hpp"

#include "store/base/masked_json.hpp"

#include <whilst/error.hpp>

namespace whilst::store {
namespace {

constexpr json_file item_file{.largest = inbox_folder::largest_item, .may_be_unsynced = true};

}  // namespace

inbox_folder::inbox_folder(std::shared_ptr<file_system> files, const path& state_folder,
                           const std::string& conversation_id)
    : files_(std::move(files)), folder_(state_folder / "inbox" / conversation_id) {}

void inbox_folder::put(const std::string& name, const boost::json::object& item, durability how,
                       std::span<const std::string> secrets) const {
    const auto waiting = files_->open(file_of(name), open_mode::read);
    if (!waiting || is_lost_write(*files_, file_of(name),
                                  waiting->read(0, std::min<std::uint64_t>(waiting->size(), largest_item)))) {
        const std::string bytes = item_file.encode(std::move(masked(item, secrets).get_object()));
        if (bytes.size() > largest_item) throw error(errc::invalid_arguments, "a message may take 64 MiB");
        publish_file(*files_, file_of(name), bytes, std::min(how, durability::whole));
    } else if (how == durability::synced) {
        // Whoever posted it first may not have synced it.
        waiting->sync();
    }
    // The agent may have taken the item, and closed, by now.
    if (how == durability::synced && files_->status(file_of(name)))
        sync_folders(*files_, folder_, folder_.parent_path().parent_path());
}

std::vector<std::string> inbox_folder::names() const {
    std::vector<std::string> found;
    // Most conversations have no folder, and finding that out takes no descriptor.
    if (!files_->status(folder_)) return found;
    for (const std::string& entry : files_->list(folder_)) {
        if (auto name = id_in_name(entry, ".json")) found.push_back(std::move(*name));
    }
    return found;
}

std::optional<boost::json::object> inbox_folder::load(const std::string& name) const {
    return item_file.load(*files_, file_of(name));
}

}  // namespace whilst::store

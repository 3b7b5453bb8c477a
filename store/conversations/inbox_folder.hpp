#pragma once

#include "store/base/files.hpp"

#include <span>

namespace whilst::store {

/// What is waiting for one conversation, in `inbox/<conversation>/<name>.json`.
///
/// An item is a file that is renamed into place, so any process can post one without a lock, and a reader never sees a
/// part of one. A shared file would need a lock that a frozen poster could hold against the agent.
class inbox_folder {
public:
    static constexpr std::size_t largest_item = std::size_t{64} << 20U;

    inbox_folder(std::shared_ptr<file_system> files, const path& state_folder, const std::string& conversation_id);

    /// `name` is a UUID. An item of that name that is already waiting stays as it is.
    /// Throws `storage_error`, or `invalid_arguments` past `largest_item`.
    void put(const std::string& name, const boost::json::object& item, durability how,
             std::span<const std::string> secrets) const;
    /// In no order.
    std::vector<std::string> names() const;
    /// Nothing if the item has gone, or a power cut kept its bytes from the disk. Throws `damaged_file`, `newer_format`
    /// or `storage_error`.
    std::optional<boost::json::object> load(const std::string& name) const;
    void remove(const std::string& name) const { files_->remove(file_of(name)); }
    void remove_if_empty() const { files_->remove_folder(folder_); }

    const path& folder() const { return folder_; }
    path file_of(const std::string& name) const { return folder_ / (name + ".json"); }

private:
    std::shared_ptr<file_system> files_;
    path folder_;
};

}  // namespace whilst::store

#pragma once

#include "store/base/files.hpp"
#include "store/base/strings.hpp"

#include <whilst/error.hpp>

/// Changing files in the state folder that several processes share.
namespace whilst::store {

/// Null if another holds the lock. The folder is made durable by the first to hold it, who then marks the file.
inline std::unique_ptr<file> try_lock_file(file_system& files, const path& name) {
    const path folder = name.parent_path();
    const path highest = make_folders(files, folder);
    auto lock = create_file(files, name);
    if (!lock->try_lock()) return nullptr;
    if (lock->size() == 0) {
        sync_folders(files, folder, std::min(highest, folder.parent_path()));
        lock->write(0, "\n");
    }
    return lock;
}

inline void replace_durably(file_system& files, const path& name, std::string_view bytes) {
    replace_file(files, name, bytes);
    files.sync_folder(name.parent_path());
}

inline void require_within(std::string_view name, std::string_view value, std::size_t limit) {
    if (value.size() <= limit) return;
    throw error(errc::invalid_arguments, std::string(name) + " must have at most " + std::to_string(limit) + " bytes");
}

inline void require_words(std::string_view name, std::string_view value) {
    if (!text::is_blank(value)) return;
    throw error(errc::invalid_arguments, std::string(name) + " is empty");
}

}  // namespace whilst::store

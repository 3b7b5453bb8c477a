#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

namespace whilst {

namespace store {
class file_system;
class job_store;
std::shared_ptr<file_system> native_file_system();
}  // namespace store

/// Told of a stored file that is damaged, foreign or too new. The file is left as it is.
using problem_handler = std::function<void(std::string_view)>;

/// A workspace, and where its state is kept. Nothing is kept in the workspace itself.
struct storage {
    /// Commands run here.
    std::filesystem::path workspace = ".";
    /// Each workspace has a folder under this one. Empty takes `whilst` in the XDG state folder.
    std::filesystem::path state_home{};
    std::shared_ptr<store::file_system> files = store::native_file_system();
    /// Folders that the file tools may reach besides the workspace.
    std::vector<std::filesystem::path> added_folders{};
    /// Folders that they may only read, such as those of skills. Each is absolute and free of links.
    std::vector<std::filesystem::path> read_only_folders{};

    /// Set by `resolved`, after which the other members must not change.
    std::filesystem::path found_folder{};
    /// The folder whose state that is, and what it is known by after a rename. A guest's `workspace` may be another.
    std::filesystem::path found_workspace{};
    std::string found_identity{};

    /// A copy with its paths absolute and free of links, and its state folder found. State follows a workspace that
    /// has been renamed. Throws `invalid_configuration` if there is no such workspace, or `storage_error`.
    storage resolved() const;

    /// Resolves it, and adds it to `added_folders`. Throws `invalid_configuration` if there is no such folder.
    void add_folder(const std::filesystem::path& folder);

    /// These are for a resolved storage.
    const std::filesystem::path& state_folder() const { return found_folder; }
    store::job_store jobs(std::vector<std::string> secrets = {}) const;
    /// Call this before the first write there. Throws `storage_error`.
    void make_state_folder() const;
};

struct picture;

/// Keeps a copy in the state folder for as long as a conversation has it. Throws `invalid_arguments` unless it is a
/// PNG, JPEG, GIF or WebP of up to 3.75 MB.
picture store_picture(const storage& place, std::string_view bytes);

}  // namespace whilst

#pragma once

#include "store/base/file_system.hpp"

namespace whilst::store {

struct memory {
    std::string name;
    std::string description;
    std::string body;
};

/// Whether `name` can name one entry of a folder, and be shown on one line.
bool is_simple_name(std::string_view name);

/// What a workspace's conversations have saved for later ones, in a file each.
class memory_store {
public:
    static constexpr std::size_t most_memories = 200;
    static constexpr std::size_t longest_description = 400;
    static constexpr std::size_t longest_body = 16'000;

    memory_store(std::shared_ptr<file_system> files, const path& state_folder);

    /// The last saved comes first.
    std::vector<std::string> names() const;
    /// Throws `invalid_arguments` for a name that is not simple, `damaged_file` or `newer_format`.
    std::optional<memory> load(const std::string& name) const;
    /// Durably replaces the memory of that name; an empty body removes it. False, at once, if another process is
    /// saving. Throws `memory_capacity`, and as `load` does: a file that cannot be read is not replaced.
    [[nodiscard]] bool try_save(const memory& one) const;

private:
    path file_of(const std::string& name) const;

    std::shared_ptr<file_system> files_;
    path folder_;
};

}  // namespace whilst::store

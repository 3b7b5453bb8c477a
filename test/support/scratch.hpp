#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace whilst::test {

/// A temporary folder, removed with all that it holds. Names are relative to it.
class scratch {
public:
    scratch();
    scratch(const scratch&) = delete;
    scratch& operator=(const scratch&) = delete;
    ~scratch();

    const std::filesystem::path& path() const { return path_; }
    /// Makes the folders on the way.
    std::filesystem::path write(const std::filesystem::path& name, std::string_view content = {}) const;
    /// Empty if there is no such file.
    std::string read(const std::filesystem::path& name) const;
    bool has(const std::filesystem::path& name) const { return std::filesystem::exists(path_ / name); }

private:
    std::filesystem::path path_;
};

inline bool contains(std::string_view text, std::string_view part) {
    return text.find(part) != std::string_view::npos;
}

}  // namespace whilst::test

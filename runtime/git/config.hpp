#pragma once

#include "runtime/git/repository.hpp"

#include <vector>

namespace whilst::git {

struct config_entry {
    std::string section;  ///< As it is written between the brackets.
    std::string key;      ///< In lower case.
    std::string value;
};

/// The entries of one file, without those of the files that it includes.
std::vector<config_entry> read_config(const std::filesystem::path& file);

struct settings {
    std::filesystem::path excludes_file;
    bool ignores_case = false;
    std::size_t hash_size = 20;
};

/// From the system's file, the user's and the repository's, with what they include.
settings settings_of(const repository& found);

}  // namespace whilst::git

#pragma once

#include <whilst/http_model.hpp>

#include <filesystem>
#include <optional>

/// What whilst itself saves about providers, in files that only the user can read.
namespace whilst::cli {

/// The choice that `whilst setup` made. Its key goes to no other address.
struct saved_provider {
    std::string api;
    std::string base_url;
    std::string model;
    std::string api_key;
};

/// Empty if there is no home folder.
std::filesystem::path saved_provider_path();

/// Throws `usage_error` for a file that cannot be used.
std::optional<saved_provider> load_provider();
void save_provider(const saved_provider& chosen);

/// Has the model start from the window that an earlier run learnt for its address and name, and keep any that it
/// learns.
void remember_windows(http_model_options& options, const std::filesystem::path& state_home);

}  // namespace whilst::cli

#include "apps/cli/settings/private_files.hpp"

#include "apps/cli/settings/configuration.hpp"
#include "apps/cli/terminal/exit_status.hpp"
#include "store/base/fields.hpp"
#include "store/base/files.hpp"
#include "store/base/ids.hpp"
#include "store/base/paths.hpp"

#include <whilst/job.hpp>

#include <fmt/format.h>

namespace whilst::cli {

BOOST_DESCRIBE_STRUCT(saved_provider, (), (api, base_url, model, api_key))

namespace {

constexpr store::json_file private_file{.largest = std::size_t{1} << 20U};
// Servers are restarted with other sizes, and one too small for the prompt would stop every later run.
constexpr duration window_lifetime = std::chrono::days(30);
constexpr std::size_t smallest_remembered_window = 8192;

void write_private(const std::filesystem::path& name, json::object stored, store::durability how) {
    store::publish_file(*store::native_file_system(), weakly_canonical(name), private_file.encode(std::move(stored)),
                        how);
}

}  // namespace

std::filesystem::path saved_provider_path() {
    auto path = user_settings_path();
    return path.empty() ? path : path.replace_filename("provider.json");
}

std::optional<saved_provider> load_provider() {
    const auto path = saved_provider_path();
    try {
        const auto decode = [](const json::object& stored) { return store::from_object<saved_provider>(stored); };
        return path.empty() ? std::nullopt
                            : private_file.load(*store::native_file_system(), without_links(path), decode);
    } catch (const error& failure) {
        throw usage_error(fmt::format("{}. whilst setup writes it afresh.", failure.what()));
    }
}

void save_provider(const saved_provider& chosen) {
    write_private(saved_provider_path(), store::to_object(chosen), store::durability::synced);
}

// These files only spare a refused request, so no failure to read or write one matters.
void remember_windows(http_model_options& options, const std::filesystem::path& state_home) {
    const auto file_of = [folder = state_home / "windows",
                          host = origin_of(options.base_url).authority](const std::string& name) {
        return folder / (store::derived_uuid(host + ' ' + name) + ".json");
    };
    options.on_window = [file_of](const std::string& name, std::size_t tokens) {
        try {
            write_private(file_of(name), {{"model", name}, {"tokens", tokens}, {"at", unix_time()}},
                          store::durability::lazy);
        } catch (const std::exception&) {
            return;
        }
    };
    try {
        const auto stored = private_file.load(*store::native_file_system(), without_links(file_of(options.model)));
        if (!stored || duration(unix_time() - store::field<std::int64_t>(*stored, "at")) > window_lifetime) return;
        const auto tokens = store::field<std::size_t>(*stored, "tokens");
        if (tokens >= smallest_remembered_window) options.known_window = tokens;
    } catch (const error&) {
        return;
    }
}

}  // namespace whilst::cli

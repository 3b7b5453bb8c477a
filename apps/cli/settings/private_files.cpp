#include "apps/cli/settings/private_files.hpp"

#include "apps/cli/settings/configuration.hpp"
#include "apps/cli/terminal/exit_status.hpp"
#include "store/base/fields.hpp"
#include "store/base/files.hpp"
#include "store/base/ids.hpp"
#include "store/base/paths.hpp"

#include <whilst/job.hpp>

#include <boost/json/serialize.hpp>
#include <fmt/format.h>

namespace whilst::cli {
namespace {

constexpr int private_format = 1;
constexpr std::size_t largest_private_file = std::size_t{1} << 20U;
// Servers are restarted with other sizes, and one too small for the prompt would stop every later run.
constexpr duration window_lifetime = std::chrono::days(30);
constexpr std::size_t smallest_remembered_window = 8192;

std::optional<json::object> read_private(const std::filesystem::path& name) {
    const auto text = store::read_file(*store::native_file_system(), without_links(name), largest_private_file);
    if (!text) return std::nullopt;
    json::object stored = store::parse_object(*text);
    store::check_format(stored, private_format);
    return stored;
}

void write_private(const std::filesystem::path& name, json::object stored, store::durability how) {
    stored["format"] = private_format;
    const auto files = store::native_file_system();
    const auto target = weakly_canonical(name);
    store::make_folders(*files, target.parent_path());
    const auto draft = target.parent_path() / (store::random_uuid() + ".write.tmp");
    if (!store::replace_file(*files, target, json::serialize(stored) + '\n', how, draft)) {
        throw error(errc::storage_error, "cannot write " + name.native());
    }
}

}  // namespace

std::filesystem::path saved_provider_path() {
    auto path = user_settings_path();
    return path.empty() ? path : path.replace_filename("provider.json");
}

std::optional<saved_provider> load_provider() {
    const auto path = saved_provider_path();
    try {
        const auto stored = path.empty() ? std::nullopt : read_private(path);
        if (!stored) return std::nullopt;
        const auto text = [&](const char* name) { return store::field<std::string>(*stored, name); };
        return saved_provider{text("api"), text("base_url"), text("model"), text("api_key")};
    } catch (const error& failure) {
        throw usage_error(fmt::format("{}: {}. whilst setup writes it afresh.", path.native(), failure.what()));
    }
}

void save_provider(const saved_provider& chosen) {
    write_private(
        saved_provider_path(),
        {{"api", chosen.api}, {"base_url", chosen.base_url}, {"model", chosen.model}, {"api_key", chosen.api_key}},
        store::durability::synced);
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
        const auto stored = read_private(file_of(options.model));
        if (!stored || duration(unix_time() - store::field<std::int64_t>(*stored, "at")) > window_lifetime) return;
        const auto tokens = store::field<std::size_t>(*stored, "tokens");
        if (tokens >= smallest_remembered_window) options.known_window = tokens;
    } catch (const error&) {
        return;
    }
}

}  // namespace whilst::cli

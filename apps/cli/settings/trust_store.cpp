#include "apps/cli/settings/trust_store.hpp"

#include "store/base/fields.hpp"
#include "store/base/files.hpp"
#include "store/base/json_fields.hpp"
#include "store/base/paths.hpp"
#include "store/upgrade/old_trust.hpp"

#include <whilst/error.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/sha.h>

#include <array>

namespace whilst::cli {
namespace {

constexpr const char* trust_name = "trust.json";
constexpr std::size_t largest_trusted = std::size_t{64} << 20U;
constexpr store::json_file trust_file{
    .format = 2, .largest = largest_trusted, .remedy = " (whilst trust writes it afresh)"};

std::string sha256_of(std::string_view bytes) {
    std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
    if (::SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest.data()) == nullptr) {
        throw error(errc::storage_error, "OpenSSL offers no SHA-256");
    }
    return fmt::format("{:02x}", fmt::join(digest, ""));
}

}  // namespace

json::value trust_store::load() const {
    return store::to_value(trust_file.load(*place_.files, place_.state_folder() / trust_name));
}

std::string trust_store::digest_of_script(const std::string& name, const std::filesystem::path& folder) const {
    const auto file = without_links(folder / name);
    try {
        return sha256_of(store::read_file(*place_.files, file, largest_trusted).value_or(""));
    } catch (const std::exception&) {
        store::blame(name);
    }
}

bool trust_store::trusts(const settings_file& file, const std::function<std::set<std::string>()>& scripts) const {
    const json::value stored = load();
    if (!stored.is_null())
        return string_of(field(field(stored, "settings"), file.name_in_workspace)) == sha256_of(file.text);
    if (store::upgrade::old_trust(*place_.files, place_.state_folder(), file.name_in_workspace) != sha256_of(file.text))
        return false;
    replace({&file, 1}, scripts());
    return true;
}

std::string trust_store::changed_among(const std::set<std::string>& scripts,
                                       const std::filesystem::path& folder) const {
    const json::value stored = scripts.empty() ? json::value() : load();
    for (const std::string& name : scripts) {
        if (string_of(field(field(stored, "scripts"), name)) != digest_of_script(name, folder)) return name;
    }
    return {};
}

void trust_store::replace(std::span<const settings_file> files, const std::set<std::string>& scripts) const {
    json::object of_settings;
    json::object of_scripts;
    for (const settings_file& file : files) of_settings[file.name_in_workspace] = sha256_of(file.text);
    for (const std::string& name : scripts) of_scripts[name] = digest_of_script(name, place_.workspace);
    place_.make_state_folder();
    const std::string stored = trust_file.encode({{"settings", of_settings}, {"scripts", of_scripts}});
    store::publish_file(*place_.files, place_.state_folder() / trust_name, stored, store::durability::synced);
    place_.files->sync_folder(place_.state_home);
    store::upgrade::remove_old_trust(*place_.files, place_.state_folder());
}

}  // namespace whilst::cli

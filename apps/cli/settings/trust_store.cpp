#include "apps/cli/settings/trust_store.hpp"

#include "store/base/files.hpp"
#include "store/base/ids.hpp"
#include "store/base/json_fields.hpp"
#include "store/base/paths.hpp"

#include <whilst/error.hpp>

#include <boost/json/serialize.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/sha.h>

#include <array>

namespace whilst::cli {
namespace {

constexpr const char* trust_name = "trust.json";
/// Version 0.1.0 kept only the digest of whilst.json, here.
constexpr const char* first_trust_name = "trusted.sha256";
constexpr int trust_format = 2;
constexpr std::size_t largest_trusted = std::size_t{64} << 20U;

std::string sha256_of(std::string_view bytes) {
    std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
    if (::SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest.data()) == nullptr) {
        throw error(errc::storage_error, "OpenSSL offers no SHA-256");
    }
    return fmt::format("{:02x}", fmt::join(digest, ""));
}

}  // namespace

json::value trust_store::load() const {
    const auto name = place_.state_folder() / trust_name;
    try {
        const auto text = store::read_file(*place_.files, name, largest_trusted);
        if (!text) return nullptr;
        json::object stored = store::parse_object(*text);
        store::check_format(stored, trust_format);
        return stored;
    } catch (const std::exception&) {
        store::blame(name.native() + " (whilst trust writes it afresh)");
    }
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
    const auto first = store::read_file(*place_.files, place_.state_folder() / first_trust_name, largest_trusted);
    if (file.name_in_workspace != "whilst.json" || first != sha256_of(file.text) + '\n') return false;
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
    const json::object stored{{"format", trust_format}, {"settings", of_settings}, {"scripts", of_scripts}};

    const auto& folder = place_.state_folder();
    const auto highest = store::make_folders(*place_.files, folder);
    place_.make_state_folder();
    const auto draft = folder / (store::random_uuid() + ".write.tmp");
    if (!store::replace_file(*place_.files, folder / trust_name, json::serialize(stored) + '\n',
                             store::durability::synced, draft)) {
        throw error(errc::storage_error, folder.native() + " has been removed");
    }
    store::sync_folders(*place_.files, folder, highest);
    place_.files->remove(folder / first_trust_name);
}

}  // namespace whilst::cli

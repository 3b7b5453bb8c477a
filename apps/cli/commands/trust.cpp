#include "commands/trust.hpp"

#include "config/assembly.hpp"
#include "config/policy_settings.hpp"
#include "exit_status.hpp"

#include <whilst/store/files.hpp>
#include <whilst/text.hpp>

#include <boost/algorithm/string/replace.hpp>
#include <fmt/format.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <iostream>

namespace whilst::cli {
namespace {

constexpr const char* trust_file_name = "trusted.sha256";

std::string trust_record(const settings_file& file) {
    std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
    if (::SHA256(reinterpret_cast<const unsigned char*>(file.text.data()), file.text.size(), digest.data()) ==
        nullptr) {
        throw error(errc::storage_error, "OpenSSL offers no SHA-256");
    }
    return fmt::format("{:02x}\n", fmt::join(digest, ""));
}

void store_trust(const settings_file& file, const storage& place) {
    const auto folder = place.state_folder();
    const auto highest = store::make_folders(*place.files, folder);
    place.make_state_folder();
    if (!store::replace_file(*place.files, folder / trust_file_name, trust_record(file))) {
        throw error(errc::storage_error, folder.native() + " has been removed");
    }
    store::sync_folders(*place.files, folder, highest);
}

// Behind a margin, so that a line of the file's cannot pass for one of ours.
std::string trust_entry(std::string_view label, std::string_view given) {
    return fmt::format("  {}: {}\n", label, boost::replace_all_copy(text::printable(given), "\n", "\n    | "));
}

std::string describe_grants(const settings_file& file, const agent_options& options) {
    const auto rules = rules_in(file);
    make_rule_policy(rules, options.tools, options.storage.workspace);
    std::string grants;
    for (const rule& one : rules) {
        if (one.permission == permission::allow) grants += trust_entry("allow", one.text);
    }
    for (const auto& one : hooks_in(file, options.tools)) {
        const auto tools = one.tools.empty() ? "" : fmt::format(" of {}", fmt::join(one.tools, ", "));
        grants += trust_entry(fmt::format("run on {}{}", to_string(one.event), tools), one.command);
    }
    return grants.empty() ? "  no allow rules and no hooks\n" : grants;
}

}  // namespace

bool is_trusted(const settings_file& file, const storage& place) {
    const auto record = trust_record(file);
    const auto stored = place.files->open(place.resolved().state_folder() / trust_file_name, store::open_mode::read);
    return stored && stored->read(0, record.size() + 1) == record;
}

int run_trust_command(const invocation& asked) {
    const auto settings = configuration::load({}, asked.workspace);
    const auto file = std::ranges::find_if(settings.files(), &settings_file::from_workspace);
    if (file == settings.files().end()) throw usage_error("the workspace has no whilst.json to trust");
    const auto options = assemble_agent(settings, asked.workspace);
    const auto grants = describe_grants(*file, options);
    store_trust(*file, options.storage.resolved());
    std::cout << text::printable(file->name) << " is trusted until it changes. It has:\n" << grants;
    return exit_status::done;
}

}  // namespace whilst::cli

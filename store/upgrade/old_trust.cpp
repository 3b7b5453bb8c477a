#include "store/upgrade/old_trust.hpp"

#include "store/base/files.hpp"
#include "store/base/strings.hpp"

namespace whilst::store::upgrade {
namespace {

// Its one line is the digest of whilst.json.
constexpr const char* old_trust_file = "trusted.sha256";

}  // namespace

std::string old_trust(file_system& files, const path& state_folder, std::string_view name) {
    const auto line = name == "whilst.json" ? read_file(files, state_folder / old_trust_file, 4096) : std::nullopt;
    return line ? std::string(text::strip(*line)) : "";
}

void remove_old_trust(file_system& files, const path& state_folder) {
    files.remove(state_folder / old_trust_file);
}

}  // namespace whilst::store::upgrade

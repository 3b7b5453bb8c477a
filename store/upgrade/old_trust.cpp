#include "store/upgrade/old_trust.hpp"

#include "store/base/files.hpp"
#include "store/base/strings.hpp"

namespace whilst::store::upgrade {
namespace {

// Its one line is the digest of whilst.json.
constexpr const char* old_trust_file = "trusted.sha256";

}  // namespace

boost::json::value old_trust(file_system& files, const path& state_folder) {
    const auto line = read_file(files, state_folder / old_trust_file, 4096);
    if (!line) return {};
    return boost::json::object{{"settings", boost::json::object{{"whilst.json", text::strip(*line)}}}};
}

void remove_old_trust(file_system& files, const path& state_folder) {
    files.remove(state_folder / old_trust_file);
}

}  // namespace whilst::store::upgrade

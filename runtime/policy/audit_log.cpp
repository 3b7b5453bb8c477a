#include "store/base/files.hpp"

#include <whilst/audit_log.hpp>
#include <whilst/error.hpp>
#include <whilst/text.hpp>

#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include <algorithm>

namespace whilst {
namespace {

constexpr std::array deciders{"policy", "look", "hook", "approver", "earlier approval"};
constexpr int most_audit_files = 16;
constexpr std::size_t longest_audit_field = 16'000;

std::string audit_line(const decision& made, std::span<const std::string> secrets) {
    const auto kept = [secrets](std::string_view field) {
        return text::keep_ends(text::mask(text::valid_utf8(field), secrets), longest_audit_field);
    };
    const json::object line{{"at", unix_time()},
                            {"conversation_id", made.conversation_id},
                            {"call_id", kept(made.call_id)},
                            {"tool", made.action.tool_name},
                            {"subject", kept(made.action.subject)},
                            {"allowed", made.allowed},
                            {"by", deciders.at(static_cast<std::size_t>(made.by))},
                            {"reason", kept(made.reason)}};
    return json::serialize(line) + '\n';
}

}  // namespace

audit_log::audit_log(const storage& place, std::vector<std::string> secrets, std::uint64_t rotate_at)
    : files_(place.files),
      folder_(place.resolved().state_folder()),
      secrets_(std::move(secrets)),
      rotate_at_(std::max<std::uint64_t>(rotate_at, 1)) {}

void audit_log::operator()(const decision& made) const {
    const std::string line = audit_line(made, secrets_);
    for (int number = 1; number <= most_audit_files; ++number) {
        const std::string name = number == 1 ? "audit.jsonl" : fmt::format("audit-{}.jsonl", number);
        if (try_append(folder_ / name, line)) return;
    }
    throw error(errc::storage_error, "every audit log in " + folder_.native() + " is locked");
}

bool audit_log::try_append(const store::path& name, std::string line) const {
    // Once to make the folder, once to rotate and once to write.
    for (int attempt = 0; attempt < 3; ++attempt) {
        const auto log = files_->open(name, store::open_mode::create);
        if (!log) {
            store::make_folders(*files_, folder_);
            continue;
        }
        if (!log->try_lock()) return false;
        const std::uint64_t size = log->size();
        if (size < rotate_at_) {
            // A crash or a full disk may have torn the last line.
            if (size > 0 && log->read(size - 1, 1) != "\n") line.insert(0, 1, '\n');
            log->write(size, line);
            return true;
        }
        // Another agent may have rotated it between our opening and our lock.
        const auto named = files_->status(name);
        if (named && named->size == size) files_->rename(name, name.native() + ".old");
    }
    return false;
}

}  // namespace whilst

#pragma once

#include <whilst/policy.hpp>
#include <whilst/supervisor.hpp>

#include <cstdint>
#include <string>
#include <vector>

namespace whilst {

/// For `agent_options::audit`: adds a line of JSON for each decision to `audit.jsonl` in the workspace's state folder.
///
/// It never waits, for the disk to sync or for another agent: if one is writing at that instant, the line goes to
/// `audit-2.jsonl`, and so on. A file that has reached `rotate_at` bytes takes the place of its `.old`.
class audit_log {
public:
    audit_log(const storage& place, std::vector<std::string> secrets, std::uint64_t rotate_at = std::uint64_t{8} << 20);

    /// Throws `storage_error`, so that a call which cannot be recorded does not run.
    void operator()(const decision& made) const;

private:
    bool try_append(const std::filesystem::path& name, std::string line) const;

    std::shared_ptr<store::file_system> files_;
    std::filesystem::path folder_;
    std::vector<std::string> secrets_;
    std::uint64_t rotate_at_;
};

}  // namespace whilst

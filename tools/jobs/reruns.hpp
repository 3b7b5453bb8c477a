#pragma once

#include "store/base/ids.hpp"

#include <whilst/tool.hpp>

#include <unordered_map>

namespace whilst::tools {

/// Knows which jobs the model has since started again, so that the failure of an old run does not pass for the new
/// one's.
class reruns {
public:
    /// Give the jobs oldest first.
    void add(const job_record& job) {
        const run latest{job.handle, job.started_at};
        if (!job.spec.name.empty()) by_name_[job.spec.name] = latest;
        by_command_[job.spec.command] = latest;
    }

    /// The handle of the later run of a job that has ended, or nothing.
    std::string of(const job_record& job, const tool_context& context) const {
        if (const auto named = by_name_.find(job.spec.name); named != by_name_.end())
            return is_later(named->second, job) ? named->second.handle : "";
        const auto same = by_command_.find(job.spec.command);
        if (same == by_command_.end() || !is_later(same->second, job)) return {};
        // Copies of one command that run together, on the same files, are all wanted.
        const bool is_repeat = job.end.value().ended_at < same->second.started_at || !context.stale_files(job).empty();
        return is_repeat ? same->second.handle : "";
    }

private:
    struct run {
        std::string handle;
        std::int64_t started_at = 0;
    };

    static bool is_later(const run& other, const job_record& job) {
        return store::parse_handle(other.handle) > store::parse_handle(job.handle);
    }

    std::unordered_map<std::string, run> by_name_;
    std::unordered_map<std::string, run> by_command_;
};

}  // namespace whilst::tools

#pragma once

#include <whilst/job.hpp>

#include <unordered_map>

namespace whilst {

/// Knows which jobs the model has since started again, so that an old run's result does not pass for the new one's.
///
/// Jobs are dated by an *epoch*, which each reply and each write to a file advances. So copies of a command that one
/// reply starts together are all wanted, and none supersedes another.
class reruns {
public:
    void advance() { ++epoch_; }

    /// Returns the job's epoch.
    std::size_t add(const job_record& job) {
        const run latest{job.handle, epoch_};
        if (!job.spec.name.empty()) by_name_[job.spec.name] = latest;
        by_command_[key_of(job)] = latest;
        return epoch_;
    }

    /// The handle of a later job with the same name or command, or nothing.
    std::string of(const job_record& job, std::size_t epoch) const {
        if (const auto named = by_name_.find(job.spec.name); named != by_name_.end() && named->second.epoch > epoch)
            return named->second.handle;
        const auto same = by_command_.find(key_of(job));
        return same != by_command_.end() && same->second.epoch > epoch ? same->second.handle : "";
    }

private:
    struct run {
        std::string handle;
        std::size_t epoch = 0;
    };

    // A command may be long, and its job already holds it.
    static std::size_t key_of(const job_record& job) { return std::hash<std::string>()(job.spec.command); }

    std::size_t epoch_ = 0;
    std::unordered_map<std::string, run> by_name_;
    std::unordered_map<std::size_t, run> by_command_;
};

}  // namespace whilst

#include "runtime/upgrade/format_2_submissions.hpp"

namespace whilst {

bool may_be_starting_in_format_2(store::file_system& files, const store::job_store& jobs,
                                 const store::handle_counter& handles, std::uint64_t number, std::uint64_t last,
                                 const std::multimap<std::uint64_t, std::string>& records) {
    constexpr std::uint64_t most_starting = 1024;
    constexpr duration longest_start = std::chrono::minutes(1);
    if (records.contains(number) || number + most_starting <= last) return false;
    // The handle was taken before any later job's record was written.
    const auto next = records.upper_bound(number);
    const auto witness = files.status(next != records.end() ? jobs.record_path(next->second) : handles.name());
    return witness && std::chrono::abs(duration(unix_time() - witness->modified_at())) < longest_start;
}

}  // namespace whilst

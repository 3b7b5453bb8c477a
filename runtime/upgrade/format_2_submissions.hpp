#pragma once

#include "store/records/handle_counter.hpp"

#include <map>

namespace whilst {

/// Whether release 0.2.0 may be submitting the job with this handle's `number`, of `last` that have been given. It
/// writes no row in the index, and a record only some time after it has taken the handle. `records` has the ids of
/// those that are stored, by number.
bool may_be_starting_in_format_2(store::file_system& files, const store::job_store& jobs,
                                 const store::handle_counter& handles, std::uint64_t number, std::uint64_t last,
                                 const std::multimap<std::uint64_t, std::string>& records);

}  // namespace whilst

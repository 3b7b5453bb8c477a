#pragma once

#include <whilst/job.hpp>

#include <boost/json/serialize.hpp>

namespace whilst::test {

/// A record as format 1 had it, in the workspace.
inline std::string format_1_text(const job_record& job) {
    json::object stored = to_json(job);
    stored["format"] = 1;
    stored["output_file"] = ".whilst/logs/" + job.id() + ".log";
    stored.erase("kind");
    stored.erase("executor");
    return json::serialize(stored) + '\n';
}

}  // namespace whilst::test

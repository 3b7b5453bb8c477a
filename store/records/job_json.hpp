#pragma once

#include "store/base/fields.hpp"

#include <whilst/job.hpp>

/// Lets the parts of a job be members of a described struct.
namespace whilst {

/// Fields are only ever added, because a keeper from an earlier release reads the records of the jobs that it waits
/// for.
inline constexpr int job_format = 2;

BOOST_DESCRIBE_ENUM(job_status, running, completed, failed, timed_out, cancelled, interrupted, queued, skipped)
BOOST_DESCRIBE_ENUM(canceller, model, user, shutdown)
BOOST_DESCRIBE_ENUM(wake_on, end, failure)
BOOST_DESCRIBE_STRUCT(queue_limits, (), (max_jobs, max_queued))

inline void from_json(const json::object& stored, job_record& job) {
    job = parse_job_record(stored);
}
inline void from_json(const json::object& stored, job_end& end) {
    end = parse_job_end(stored);
}

}  // namespace whilst

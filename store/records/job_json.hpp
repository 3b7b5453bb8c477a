#pragma once

#include "store/base/described.hpp"

#include <whilst/job.hpp>

/// Lets the parts of a job be members of a described struct.
namespace whilst {

BOOST_DESCRIBE_ENUM(job_status, running, completed, failed, timed_out, cancelled, interrupted, queued, skipped)
BOOST_DESCRIBE_ENUM(canceller, model, user, shutdown)
BOOST_DESCRIBE_ENUM(wake_on, end, failure)
BOOST_DESCRIBE_STRUCT(queue_limits, (), (max_jobs, max_queued))

inline void tag_invoke(json::value_from_tag /*tag*/, json::value& into, const job_record& job) {
    into = to_json(job);
}

inline void tag_invoke(json::value_from_tag /*tag*/, json::value& into, const job_end& end) {
    into = to_json(end);
}

inline json::result_for<job_record, json::value>::type tag_invoke(json::try_value_to_tag<job_record> /*tag*/,
                                                                  const json::value& stored) {
    if (!stored.is_object()) return json::make_error_code(json::error::not_object);
    return parse_job_record(stored.get_object());
}

inline json::result_for<job_end, json::value>::type tag_invoke(json::try_value_to_tag<job_end> /*tag*/,
                                                               const json::value& stored) {
    if (!stored.is_object()) return json::make_error_code(json::error::not_object);
    return parse_job_end(stored.get_object());
}

}  // namespace whilst

#pragma once

#include "runtime/executors/coroutine/recorded_work.hpp"

namespace whilst {

/// Follows, through its record and its log, work that another process runs or that is paused. Null if it runs out of
/// reach.
std::unique_ptr<durable_execution> visit_work(const asio::any_io_executor& executor, const job_record& job,
                                              recording_tools tools, bool may_be_paused);

}  // namespace whilst

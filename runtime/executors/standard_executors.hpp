#pragma once

#include "runtime/jobs/job_engine.hpp"

namespace whilst {

/// An engine with the executors that `options` give, and those that are built in.
std::shared_ptr<job_engine> make_job_engine(const asio::any_io_executor& executor, supervisor_options options);

}  // namespace whilst

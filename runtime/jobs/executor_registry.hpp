#pragma once

#include <whilst/supervisor.hpp>

namespace whilst {

/// A workspace's executors. Only they know their types, and only whoever fills this in knows which there are.
struct executor_registry {
    std::vector<std::shared_ptr<durable_executor>> all;
    /// By `job_spec::on`. The default has the empty name.
    std::map<std::string, durable_executor*, std::less<>> named;
    /// For a job that has `job_spec::work`.
    durable_executor* for_work = nullptr;
    durable_executor* for_resumable_work = nullptr;

    /// Throws `invalid_arguments`.
    durable_executor& for_spec(const job_spec& spec) const;
    /// One that can find the work of a record with this `executor`. Null if there is none.
    durable_executor* of_type(std::string_view type) const;
};

}  // namespace whilst

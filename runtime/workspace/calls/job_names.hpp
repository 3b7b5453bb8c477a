#pragma once

#include "runtime/jobs/job_scope.hpp"

#include <whilst/tool.hpp>

namespace whilst {

/// The `name` that a call gives its job, even if the call is malformed. Empty if there is none.
std::string job_name_in(const tool* called, const tool_call& call);

/// Resolves names for the calls of one reply, whose jobs the scope may not have yet.
class job_names {
public:
    explicit job_names(const job_scope& scope) : scope_(scope) {}

    /// An empty id says that the call will start no job.
    void foresee(const std::string& name, std::string job_id) { foreseen_[name] = std::move(job_id); }

    /// Puts ids in place of the names and handles in `after`. Throws `background_job_not_found`.
    void resolve_dependencies(json::object& arguments) const;

private:
    const job_scope& scope_;
    std::map<std::string, std::string, std::less<>> foreseen_;
};

}  // namespace whilst

#pragma once

#include "runtime/jobs/job_scope.hpp"

#include <whilst/tool.hpp>

namespace whilst {

/// The `name` that a call gives its job, even if the call is malformed. Empty if there is none.
std::string job_name_in(const tool* called, const tool_call& call);

/// A scope as the calls of one reply see it: with the names that its earlier calls gave, whose results may not be
/// logged yet.
class reply_scope final : public job_scope {
public:
    explicit reply_scope(const job_scope& logged) : logged_(logged) {}

    /// An empty id says that the call will start no job.
    void foresee(const std::string& name, const std::string& job_id) { foreseen_.set(name, {job_id}); }

    /// Puts ids in place of the names and handles in `after`. Throws `background_job_not_found`.
    void resolve_dependencies(json::object& arguments) const;

private:
    job_page latest(std::size_t most) const override { return logged_.latest(most); }
    std::optional<std::string> by_id_or_handle(const std::string& key) const override {
        return logged_.by_id_or_handle(key);
    }
    std::optional<named_job> by_name(std::string_view name, letter_case how) const override;
    std::string_view title() const override { return logged_.title(); }

    const job_scope& logged_;
    name_table foreseen_;
};

}  // namespace whilst

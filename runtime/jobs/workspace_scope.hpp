#pragma once

#include "runtime/jobs/job_scope.hpp"
#include "store/base/descriptor.hpp"
#include "store/records/handle_counter.hpp"
#include "store/records/job_index.hpp"

namespace whilst {

/// All the jobs of a workspace, whichever process started them. It gives out handles and keeps the index, which it
/// reads at each lookup, so that what another process has just done is seen.
class workspace_scope final : public job_scope {
public:
    /// `options.storage` is resolved, and `options` must outlive this.
    workspace_scope(const supervisor_options& options, problem_handler on_problem);

    /// Gives `job` a handle that is durable, and so can never be given again. It takes over its name.
    awaitable<void> enrol(job_record& job);
    /// Hold this from before `enrol` until the job has its record. Its name means the job before it meanwhile.
    static store::descriptor announce(const job_record& job);
    /// Says that a job which was enrolled did not start.
    void withdraw(const job_record& job);
    /// Has the name mean no job.
    awaitable<void> clear_name(std::string name);

    /// Fills in the rows that the index lacks. Await it before a lookup by name, or `latest`.
    awaitable<void> refresh();
    /// The id for a handle, from the records if the index does not lead to one. Throws as `resolve` does.
    awaitable<std::string> find_handle(std::string handle);
    /// The ids of the conversations' jobs whose handles come after this one, latest first.
    awaitable<std::vector<std::string>> conversation_jobs_after(std::uint64_t number);
    /// From the records themselves, in the order of their handles. Unusable files are reported and left out.
    awaitable<std::vector<std::string>> all_ids();

    job_page latest(std::size_t most) const override;

private:
    using numbered_ids = std::multimap<std::uint64_t, std::string>;

    std::optional<std::string> by_id_or_handle(const std::string& key) const override;
    std::optional<named_job> by_name(std::string_view name, letter_case how) const override;
    std::string_view title() const override { return "this workspace"; }

    /// Visits the rows that have this name, latest first. False if there is none.
    bool visit_named(std::string_view name, letter_case how, const store::job_index::row_visitor& visit) const;
    bool is_being_submitted(const std::string& id) const;
    awaitable<numbered_ids> scan_records();
    std::optional<std::uint64_t> handle_number(const std::string& id) const;
    void fill_in(std::uint64_t number, const numbered_ids& records) const;

    const supervisor_options& options_;
    problem_handler on_problem_;
    store::job_store store_;
    store::handle_counter handles_;
    store::job_index index_;
    bool has_folder_ = false;
};

}  // namespace whilst

#pragma once

#include "store/records/job_store.hpp"

#include <whilst/supervisor.hpp>

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace whilst {

/// Every job of a workspace, whoever started it. To wait for one or to cancel it, give its id to a `supervisor`.
///
/// Apart from an import, it writes only the end of a job that is gone. Its coroutines yield about every
/// millisecond, and must finish before it is destroyed.
class job_table {
public:
    /// It starts nothing, so it has no use for the limits, and calls only `on_problem`.
    job_table(const asio::any_io_executor& executor, supervisor_options options);
    ~job_table();

    /// In the order of their handles. Unusable files are reported and left out.
    awaitable<std::vector<std::string>> ids();
    /// The job as it stands: `interrupted` if its executor finds it gone, even where that cannot be stored.
    /// Nothing if its record is gone, or is unusable, which is reported.
    awaitable<std::optional<job_record>> look(std::string id);
    /// As `look`, by id, handle or the latest of a name, but throws `invalid_arguments`, `background_job_not_found` or
    /// the record's flaw.
    awaitable<job_record> find(std::string id_or_handle);
    /// Output of a job that has ended. Nothing if its log has expired.
    std::optional<output_slice> read(const job_record& ended, std::uint64_t offset, std::size_t limit) const;

private:
    struct entry {
        std::uint64_t number = 0;
        std::string id;
    };

    awaitable<std::vector<entry>> scan();
    std::optional<std::uint64_t> handle_number(const std::string& id) const;
    awaitable<std::optional<job_record>> load_current(std::string id);

    struct finder;

    supervisor_options options_;
    store::job_store store_;
    std::unique_ptr<finder> finder_;
};

struct prune_options {
    log_budget budget;
    bool records_too = false;  ///< A job that expires loses its record as well as its log.
    problem_handler on_problem;
};

struct prune_report {
    std::size_t logs = 0;
    std::uint64_t log_bytes = 0;
    std::size_t records = 0;
    std::size_t drafts = 0;
    /// What was kept although it may have been due, by cause.
    std::size_t running = 0;
    std::size_t undelivered = 0;
    std::size_t unreadable = 0;
};

/// Removes the logs that are over the budget, and drafts that a crash left behind. A log is exempt, and does not count,
/// whilst its command runs, until its conversation has been told of the end, and if its record or its conversation
/// is there but cannot be read. It yields about every millisecond, and may be cancelled at any point.
awaitable<prune_report> prune_jobs(storage place, prune_options options);

}  // namespace whilst

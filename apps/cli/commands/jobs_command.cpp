#include "apps/cli/commands/jobs_command.hpp"

#include "apps/cli/commands/job_layout.hpp"
#include "apps/cli/commands/job_logs.hpp"
#include "apps/cli/settings/configuration.hpp"
#include "runtime/jobs/job_table.hpp"

#include <fmt/format.h>

#include <limits>
#include <set>

namespace whilst::cli {
namespace {

log_budget budget_to_prune(const invocation& asked) {
    const configuration flags({{.values = asked.flags}});
    log_budget budget;
    if (asked.all) budget.max_age = {};
    if (const auto age = flags.find({"--older-than"})) budget.max_age = age->age();
    if (const auto bytes = flags.find({"--max-bytes"})) {
        budget.max_bytes = bytes->whole_number(0, std::numeric_limits<std::int64_t>::max());
    }
    return budget;
}

class jobs_command {
public:
    jobs_command(host& program, const invocation& asked)
        : program_(program),
          asked_(asked),
          options_{.storage = {.workspace = asked.workspace},
                   .secrets = configuration::secrets_of(asked.workspace),
                   .on_problem = [this](std::string_view problem) { warn(problem); }},
          table_(program.executor(), options_),
          live_(program.executor(), options_) {}

    awaitable<int> run() {
        const int status = co_await program_.interruptibly(perform());
        // The supervisor only visits jobs, so closing it lets go of them and stops none.
        co_await live_.async_close(close_mode::keep_jobs);
        co_return status;
    }

private:
    awaitable<int> perform() {
        if (asked_.command == command::list_jobs) co_return co_await list();
        if (asked_.command == command::prune_jobs) co_return co_await prune();
        job_record job = co_await table_.find(asked_.id);
        if (asked_.command == command::wait_for_job) co_return co_await wait(std::move(job));
        if (asked_.command == command::cancel_job) co_return co_await cancel(std::move(job));
        if (asked_.command == command::job_logs) {
            co_return co_await print_job_logs(program_, table_, live_, std::move(job), asked_.follow);
        }
        std::string shown = asked_.json ? layout_json(to_json(job)) + '\n' : job_details(job, live_);
        co_await program_.print(std::move(shown));
        co_return exit_status::done;
    }

    // Records are printed as they are read, since all their results together may be large.
    awaitable<int> list() {
        const auto ids = co_await table_.ids();
        std::vector<table_row> rows{job_table_heading()};
        std::size_t count = 0;
        for (const std::string& id : ids) {
            const auto job = co_await table_.look(id);
            if (!job) continue;
            ++count;
            if (asked_.json) {
                std::string element = (count == 1 ? "[" : ",\n") + layout_json(to_json(*job));
                const bool has_reader = co_await program_.print(std::move(element));
                if (!has_reader) break;
            } else {
                rows.push_back(job_table_row(*job, live_));
            }
        }
        std::string rest = count == 0 ? "[]\n" : "]\n";
        if (!asked_.json) rest = layout_table(rows, program_.out().columns());
        co_await program_.print(std::move(rest));
        co_return exit_status::done;
    }

    awaitable<int> wait(job_record job) {
        if (const std::string awaits = what_job_awaits(job, live_); awaits.starts_with("paused"))
            warn(job.handle + " is " + awaits);
        if (!job.end) job = co_await live_.async_wait(job.id());
        co_await tell_end(job);
        co_return job_exit_status(job.end.value());
    }

    awaitable<int> cancel(job_record job) {
        if (job.end) {
            throw error(errc::background_job_state,
                        fmt::format("{} has already ended: {}", job.handle, job_outcome(job)));
        }
        job = co_await live_.async_cancel(job.id());
        co_await tell_end(job);
        co_return exit_status::done;
    }

    awaitable<void> tell_end(const job_record& job) {
        if (asked_.json) {
            co_await program_.print(layout_json(to_json(job)) + '\n');
        } else {
            program_.screen().entry(tone::plain, job.handle, job_outcome(job));
        }
    }

    awaitable<int> prune() {
        const prune_options pruning{
            .budget = budget_to_prune(asked_), .records_too = asked_.all, .on_problem = options_.on_problem};
        // Looking ends the jobs that nobody runs any more.
        const auto ids = co_await table_.ids();
        for (const std::string& id : ids) co_await table_.look(id);
        const prune_report report = co_await whilst::prune_jobs(options_.storage, pruning);
        std::string shown = asked_.json ? layout_json(prune_json(report)) + '\n' : prune_summary(report);
        co_await program_.print(std::move(shown));
        co_return exit_status::done;
    }

    void warn(std::string_view problem) {
        if (warned_.emplace(problem).second) program_.screen().entry(tone::urgent, "whilst:", problem);
    }

    host& program_;
    const invocation& asked_;
    std::set<std::string> warned_;
    supervisor_options options_;
    job_table table_;
    supervisor live_;
};

}  // namespace

int run_jobs_command(const invocation& asked) {
    host program;
    jobs_command jobs(program, asked);
    return program.run(jobs.run());
}

}  // namespace whilst::cli

#include "apps/cli/commands/jobs_command.hpp"

#include "apps/cli/assembly/workspace.hpp"
#include "apps/cli/commands/job_layout.hpp"
#include "apps/cli/commands/job_logs.hpp"
#include "apps/cli/settings/configuration.hpp"

#include <fmt/format.h>

#include <limits>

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
        : program_(program), asked_(asked), home_(open_plain_workspace(program, asked.workspace)) {}

    awaitable<int> run() { return work_and_leave(program_, home_, perform()); }

private:
    awaitable<int> perform() {
        if (asked_.command == command::list_jobs) co_return co_await list();
        if (asked_.command == command::prune_jobs) co_return co_await prune();
        job_record job = co_await live_.async_find(asked_.id);
        if (asked_.command == command::wait_for_job) co_return co_await wait(std::move(job));
        if (asked_.command == command::cancel_job) co_return co_await cancel(std::move(job));
        if (asked_.command == command::job_logs) {
            co_return co_await print_job_logs(program_, live_, std::move(job), asked_.follow);
        }
        std::string shown = asked_.json ? layout_json(to_json(job)) + '\n' : job_details(job, live_);
        co_await program_.print(std::move(shown));
        co_return exit_status::done;
    }

    // Records are printed as they are read, since all their results together may be large.
    awaitable<int> list() {
        const auto ids = co_await live_.async_list();
        std::vector<table_row> rows{job_table_heading()};
        std::size_t count = 0;
        for (const std::string& id : ids) {
            const auto job = co_await look(id);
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
        if (is_paused(job, live_)) warn(job.handle + " is " + what_job_awaits(job, live_));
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
        const prune_options pruning{.budget = budget_to_prune(asked_), .records_too = asked_.all};
        const prune_report report = co_await home_.async_prune(pruning);
        std::string shown = asked_.json ? layout_json(prune_json(report)) + '\n' : prune_summary(report);
        co_await program_.print(std::move(shown));
        co_return exit_status::done;
    }

    /// Nothing if the record has gone, or is unusable, which is reported.
    awaitable<std::optional<job_record>> look(std::string id) {
        try {
            co_return co_await live_.async_find(std::move(id));
        } catch (const error& failure) {
            if (failure.code() != errc::background_job_not_found) warn(failure.what());
            co_return std::nullopt;
        }
    }

    void warn(std::string_view problem) const { home_.options().on_problem(problem); }

    host& program_;
    const invocation& asked_;
    workspace home_;
    supervisor& live_ = home_.jobs();
};

}  // namespace

int run_jobs_command(const invocation& asked) {
    host program;
    jobs_command jobs(program, asked);
    return program.run(jobs.run());
}

}  // namespace whilst::cli

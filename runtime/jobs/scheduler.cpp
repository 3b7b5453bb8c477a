#include "runtime/jobs/scheduler.hpp"

#include <whilst/error.hpp>

#include <fmt/format.h>

namespace whilst {

std::optional<duration> scheduler::deadline_of(const job_spec& spec) const {
    return spec.timeout || spec.service ? spec.timeout : engine_.options.limits.job_timeout;
}

bool scheduler::needs_held_slot(const job_record& job) const {
    const durable_executor* runner = engine_.executors.of_type(job.executor);
    return runner != nullptr && !runner->has_queue() && runner->takes_slots();
}

awaitable<void> scheduler::enrol(job_record& job) {
    // Looking first spares a refusal its handle.
    if (!needs_held_slot(job) || has_room(job)) co_await engine_.scope.enrol(job);
    if (!job.handle.empty() && hold_slot(job)) co_return;
    throw error(
        errc::background_capacity,
        fmt::format("{} jobs are running, which is the limit. Wait for one to end, or cancel one.", limits().max_jobs));
}

void scheduler::withdraw(const job_record& job) {
    free_slot(job.id());
    engine_.scope.withdraw(job);
}

bool scheduler::hold_slot(job_record job) {
    if (!needs_held_slot(job)) return true;
    job.limits = limits();
    admission ticket(engine_.store, job);
    return ticket.advance() == admission::state::admitted && held_.emplace(job.id(), std::move(ticket)).second;
}

void scheduler::check_dependencies(const job_spec& spec) const {
    constexpr std::size_t most_dependencies = 256;
    if (spec.after.size() > most_dependencies) {
        throw error(errc::invalid_arguments, fmt::format("a job can wait for at most {} others", most_dependencies));
    }
    for (const std::string& id : spec.after) {
        const auto earlier = id == spec.id ? std::nullopt : engine_.store.load(id);
        if (!earlier)
            throw error(errc::background_job_not_found,
                        "one of the jobs to wait for was not started, or its record has gone");
        const durable_executor* runner = engine_.executors.of_type(earlier->executor);
        if (earlier->spec.service && runner != nullptr && !runner->has_queue()) {
            throw error(errc::invalid_arguments,
                        earlier->handle + " is a service whose executor cannot say when it is ready");
        }
        if (earlier->spec.service && earlier->spec.bash.notify_on.empty()) {
            throw error(errc::invalid_arguments,
                        earlier->handle + " is a service with no notify_on, so nothing would say that it is ready");
        }
    }
}

}  // namespace whilst

#include "runtime/executors/slurm/keeper/verdicts.hpp"

#include "store/base/strings.hpp"

#include <whilst/error.hpp>

#include <algorithm>
#include <array>

namespace whilst::slurm {
namespace {

// NFS may hide another machine's write for this long.
constexpr duration longest_cache = std::chrono::minutes(1);

job_end unstarted_end(const job_facts& facts, const std::string& state) {
    if (state == "CANCELLED" || facts.cancelled_by)
        return {.status = job_status::cancelled, .cancelled_by = facts.cancelled_by.value_or(canceller::user)};
    if (state.empty()) return {.status = job_status::interrupted, .content = "Slurm does not have the job"};
    return {.status = job_status::failed,
            .content = "Slurm ended it as " + state +
                       " before its command began. The node must see the state folder, and be able to run this "
                       "machine's programs from there.\n" +
                       std::string(text::tail(facts.messages, 2000)),
            .error_code = to_string(errc::shell_start_failed)};
}

}  // namespace

bool listed_job::is_over() const {
    constexpr std::array<std::string_view, 9> ends{"COMPLETED", "FAILED",    "CANCELLED", "TIMEOUT",      "NODE_FAIL",
                                                   "PREEMPTED", "BOOT_FAIL", "DEADLINE",  "OUT_OF_MEMORY"};
    return std::ranges::count(ends, state) > 0;
}

std::string queue_view::reason_for(const job_record& job) const {
    const listed_job listed = listing_of(job.id());
    return listed.state == "PENDING" && job.queued ? listed.reason : problem;
}

queue_view parse_queue(std::string_view stored) {
    std::string_view line = text::take_field(stored, '\n');
    queue_view read{text::parse_number<std::int64_t>(text::take_field(line, ' ')).value_or(0), text::one_line(line)};
    while (!stored.empty()) {
        line = text::take_field(stored, '\n');
        const std::string_view name = text::take_field(line, ' ');
        const listed_job one{std::string(text::take_field(line, ' ')), text::one_line(line)};
        const auto known = read.jobs.emplace(name.substr(name.find('-') + 1), one).first;
        // Of duplicates, the one that may yet run counts.
        if (known->second.is_over()) known->second = one;
    }
    return read;
}

verdict judge(const std::string& id, const job_facts& facts, const queue_view& queue, std::int64_t now) {
    using action = verdict::action;
    const listed_job listed = queue.listing_of(id);
    const bool is_dropped = listed.state.empty() ? queue.asked_at >= facts.sent_at : listed.is_over();
    if (!queue.problem.empty() || !is_dropped) return {action::wait};
    if (!facts.has_begun) return {action::try_claim};
    if (facts.has_begun == false) return {action::end, unstarted_end(facts, listed.state)};
    // A keeper that Slurm has forgotten may still run, and then its heartbeat changes.
    if (facts.missing.at == 0 || facts.missing.beat != facts.heartbeat) return {action::note_absence};
    if (duration(now - facts.missing.at) < longest_cache) return {action::wait};
    const std::string fate = listed.state.empty() ? "has forgotten it" : "says " + listed.state;
    job_end end{.status = job_status::interrupted, .content = "[it left no end, and Slurm " + fate + "]\n"};
    apply_stop_reason(end, facts.messages, facts.cancelled_by);
    return {action::end, std::move(end)};
}

void apply_stop_reason(job_end& end, std::string_view messages, std::optional<canceller> cancelled_by) {
    const auto says = [messages](const char* part) { return messages.find(part) != std::string::npos; };
    if (!says("*** JOB") || end.status == job_status::cancelled || end.status == job_status::timed_out) return;
    end.status = says("TIME LIMIT") ? job_status::timed_out
                 : says("DUE TO")   ? job_status::interrupted
                                    : job_status::cancelled;
    if (end.status == job_status::cancelled) end.cancelled_by = cancelled_by.value_or(canceller::user);
}

}  // namespace whilst::slurm

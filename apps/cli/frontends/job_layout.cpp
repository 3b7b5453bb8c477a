#include "apps/cli/frontends/job_layout.hpp"

#include "apps/cli/terminal/console.hpp"
#include "store/base/json_fields.hpp"
#include "store/base/strings.hpp"

#include <whilst/error.hpp>

#include <fmt/format.h>

namespace whilst::cli {
namespace {

std::string exit_cell(const job_record& job) {
    if (job.end && job.end->exit_code) return std::to_string(*job.end->exit_code);
    if (job.end && job.end->signal) return fmt::format("signal {}", *job.end->signal);
    return "-";
}

/// Such as `on gpu at n1`. Empty for a local job.
std::string site_of_job(const job_record& job, const job_placement& placed) {
    return job.spec.on.empty() ? ""
                               : "on " + job.spec.on + (placed.machine.empty() ? "" : " at " + excerpt(placed.machine));
}

}  // namespace

std::string what_job_awaits(const job_record& job, const job_placement& placed, const supervisor& jobs) {
    constexpr std::size_t most_named = 3;
    if (placed.is_paused) return "paused until --continue";
    if (job.status() != job_status::queued) return {};
    std::vector<std::string> names;
    for (const std::string& id : job.spec.after) {
        try {
            const auto earlier = jobs.find(id);
            if (earlier && !earlier->end && !earlier->ready)
                names.push_back(earlier->spec.name.empty() ? earlier->handle : earlier->spec.name);
        } catch (const error&) {
            names.push_back(id);
        }
    }
    if (names.empty()) return placed.awaited.empty() ? "for a slot" : "for " + excerpt(placed.awaited);
    if (names.size() <= most_named) return fmt::format("after {}", fmt::join(names, ", "));
    return fmt::format("after {} and {} more", names.front(), names.size() - 1);
}

table_row job_table_row(const job_record& job, const supervisor& jobs) {
    const job_placement placed = jobs.placement_of(job);
    std::vector<std::string> remarks{job.spec.name, site_of_job(job, placed), what_job_awaits(job, placed, jobs)};
    std::erase(remarks, "");
    const std::string remark = fmt::to_string(fmt::join(remarks, ", "));
    return {job.handle, std::string(to_string(job.status())), layout_age(job.started_at), exit_cell(job),
            (remark.empty() ? "" : '[' + remark + "] ") + excerpt(job.spec.command)};
}

std::string job_details(const job_record& job, const supervisor& jobs) {
    const auto in_seconds = [](duration span) {
        return fmt::format("{:.1f} s", std::chrono::duration<double>(span).count());
    };
    std::vector<table_row> facts{{"handle", job.handle + (job.spec.service ? " (a service)" : "")}};
    if (!job.spec.name.empty()) facts.push_back({"name", job.spec.name});
    if (!job.spec.label.empty()) facts.push_back({"description", excerpt(job.spec.label)});
    facts.insert(facts.end(), {{"id", job.id()}, {"state", job_outcome(job)}});
    if (job.end ? !job.end->never_started && job.status() != job_status::skipped : !job.queued)
        facts.insert(facts.end(),
                     {{"started", layout_age(job.started_at) + " ago"}, {"ran for", in_seconds(job.elapsed())}});
    facts.insert(facts.end(), {{"time limit", job.spec.timeout ? in_seconds(*job.spec.timeout) : "none"},
                               {"conversation", job.spec.conversation_id.empty() ? "none" : job.spec.conversation_id},
                               {"log", job.output_file()}});
    const job_placement placed = jobs.placement_of(job);
    if (const std::string awaited = what_job_awaits(job, placed, jobs); !awaited.empty())
        facts.push_back({"waits", awaited});
    if (!job.spec.on.empty()) facts.push_back({"runs", site_of_job(job, placed)});
    for (const auto& [label, value] : placed.facts) facts.push_back({excerpt(label), excerpt(value)});
    if (job.end) facts.push_back({"output", text::counted(job.end->output_bytes, "byte")});
    std::string details = layout_table(facts, 0) + "command\n" + layout_quote(job.spec.command);
    if (job.end && !job.end->content.empty()) details += "result\n" + layout_quote(job.end->content);
    return details;
}

}  // namespace whilst::cli

#include "apps/cli/frontends/timeline.hpp"

#include "apps/cli/frontends/gists.hpp"
#include "apps/cli/terminal/layout.hpp"

#include <whilst/tools/subagent.hpp>

#include <fmt/format.h>

namespace whilst::cli {
namespace {

constexpr std::string_view background_label = "[BACKGROUND]";

}  // namespace

void timeline::show(const session_event& event) {
    const auto known = subagents_.find(event.subagent);
    actor_ = known != subagents_.end() ? known->second + ' ' : event.subagent.empty() ? "" : "subagent ";
    if (concerns_user(event)) std::visit([this](const auto& one) { this->on(one); }, event.what);
}

void timeline::on(const events::request& /*event*/) {
    streamed_ = false;
    job_calls_.clear();
}

void timeline::on(const events::text& event) {
    const std::string& piece = event.piece;
    streamed_ = streamed_ || !piece.empty();
    screen_.stream(piece);
}

void timeline::on(const events::reply& event) {
    if (!streamed_) screen_.stream(event.message.text);
    screen_.end_line();
}

void timeline::on(const events::call& event) {
    const tool_call& call = event.made;
    screen_.entry(tone::busy, "[TOOL]", fmt::format("{}{}: {}", actor_, excerpt(call.name), gist_of(call)));
}

void timeline::on(const events::result& event) {
    const auto& [call, result] = event;
    if (actor_.empty() && job_calls_.erase(call.id) > 0 && !result.is_error) return;
    screen_.entry(result.is_error ? tone::bad : tone::quiet, "[RESULT]",
                  fmt::format("{}{}: {}", actor_, excerpt(call.name), gist_of_result(result.text)));
}

void timeline::on(const events::job_started& event) {
    const job_record& job = event.job;
    job_calls_.insert(job.spec.source_tool_call_id);
    if (job.spec.kind == tools::subagent_kind) subagents_[job.id()] = job.handle;
    screen_.entry(tone::busy, background_label,
                  fmt::format("{} {}: {}", job.queued ? "queued" : "started", job.handle, excerpt(job.spec.command)));
}

void timeline::on(const events::job_dequeued& event) {
    screen_.entry(tone::busy, background_label,
                  fmt::format("started {}: {}", event.job.handle, excerpt(event.job.spec.command)));
}

void timeline::on(const events::job_ended& event) {
    const job_record& job = event.job;
    if (!job.end) return;
    subagents_.erase(job.id());
    screen_.entry(job.status() == job_status::completed ? tone::good : tone::bad, background_label,
                  gist_of_end(job, job.handle));
}

void timeline::on(const events::delivered& event) {
    const json::array& batch = event.events;
    for (const auto& one : batch) {
        if (const std::string news = gist_of_news(one); !news.empty())
            screen_.entry(tone::urgent, background_label, news);
    }
    screen_.entry(tone::quiet, background_label, fmt::format("injected notifications={}", batch.size()));
}

void timeline::on(const events::waiting& event) {
    screen_.entry(tone::quiet, background_label, "waiting for " + layout_count(event.jobs, "job"));
}

void timeline::on(const events::notice& event) {
    screen_.entry(tone::urgent, "[NOTICE]", event.line);
}

}  // namespace whilst::cli

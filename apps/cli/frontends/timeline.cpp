#include "apps/cli/frontends/timeline.hpp"

#include "apps/cli/frontends/gists.hpp"
#include "apps/cli/terminal/layout.hpp"
#include "store/base/strings.hpp"

#include <fmt/format.h>

namespace whilst::cli {

void timeline::show(const session_event& event) {
    tasks_.follow(event);
    if (!concerns_user(event)) return;
    const auto known = handles_.find(event.subagent);
    std::string actor = known != handles_.end() ? known->second + ' ' : event.subagent.empty() ? "" : "subagent ";
    if (const std::string label = tasks_.label_of(event.subagent); !label.empty()) actor += '(' + label + ") ";
    const auto background = [this](tone colour, std::string_view text) { screen_.entry(colour, "[BACKGROUND]", text); };
    visit_event(
        event, [&](const events::text& text) { screen_.stream(text.piece); },
        [&](const events::reply&) { screen_.end_line(); },
        [&](const events::call& call) {
            screen_.entry(tone::busy, "[TOOL]",
                          fmt::format("{}{}: {}", actor, excerpt(call.made.name), gist_of(call.made)));
        },
        [&](const events::result& result) {
            if (result.is_placeholder) return;
            screen_.entry(result.message.is_error ? tone::bad : tone::quiet, "[RESULT]",
                          fmt::format("{}{}: {}", actor, excerpt(result.call.name), gist_of(result)));
        },
        [&](const events::job_started& started) {
            handles_[started.job.id()] = started.job.handle;
            background(tone::busy, gist_of_start(started.job, started.job.handle));
        },
        [&](const events::job_dequeued& began) { background(tone::busy, gist_of_start(began.job, began.job.handle)); },
        [&](const events::job_ended& ended) {
            const job_record& job = ended.job;
            handles_.erase(job.id());
            background(job.status() == job_status::completed ? tone::good : tone::bad, gist_of_end(job, job.handle));
        },
        [&](const events::delivered& batch) {
            for (const std::string& news : gists_of_news(batch)) background(tone::urgent, news);
            background(tone::quiet, fmt::format("injected notifications={}", batch.events.size()));
        },
        [&](const events::waiting& waiting) {
            background(tone::quiet, "waiting for " + text::counted(waiting.jobs, "job"));
        },
        [&](const events::notice& notice) { screen_.entry(tone::urgent, "[NOTICE]", notice.line); },
        [&](const events::unsent& unsent) {
            // The message is shown whole, since stdin cannot give it again.
            screen_.warn("not sent:");
            screen_.quote(text::mask(unsent.text, secrets_));
        });
}

}  // namespace whilst::cli

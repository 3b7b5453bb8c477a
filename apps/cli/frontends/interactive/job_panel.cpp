#include "frontends/interactive/job_panel.hpp"

#include "commands/job_layout.hpp"
#include "exit_status.hpp"
#include "terminal/input.hpp"

#include <whilst/text.hpp>

#include <fmt/format.h>

namespace whilst::cli {

job_panel::job_panel(agent& worker, live_screen& screen, storage place, std::vector<std::string> secrets)
    : worker_(worker),
      screen_(screen),
      place_(std::move(place)),
      secrets_(std::move(secrets)),
      changed_(worker.get_executor()) {}

awaitable<void> job_panel::keep_status() {
    constexpr std::size_t most_read = 32;
    const auto time = real_clock();
    for (;;) {
        woken_ = false;
        const auto jobs = worker_.jobs().running();
        std::vector<std::string> lines;
        for (const auto& job : jobs) {
            lines.push_back(job.handle);
            if (lines.size() <= most_read) lines.back() = co_await status_of(job);
        }
        screen_.set_status(std::move(lines));
        if (jobs.empty()) {
            co_await until_woken();
        } else {
            co_await first_of(until_woken(), time->sleep(std::chrono::milliseconds(500)));
        }
    }
}

void job_panel::wake() {
    woken_ = true;
    changed_.notify_all();
}

void job_panel::list() {
    std::vector<table_row> rows{job_table_heading()};
    for (const auto& job : worker_.jobs().running()) rows.push_back(job_table_row(job, worker_.jobs()));
    if (rows.size() == 1) return screen_.log().entry(tone::quiet, "whilst:", "no job is running");
    screen_.log().lines(text::mask(layout_table(rows, 0), secrets_));
}

awaitable<void> job_panel::show_log(std::string name) {
    constexpr std::size_t limit = 4096;
    const auto job = co_await find(std::move(name));
    const auto latest = co_await latest_output(job, limit);
    screen_.log().entry(tone::busy, job.handle, fmt::format("{}, log in {}", job_outcome(job), job.output_file()));
    screen_.log().quote(latest.empty() ? "(no output)" : latest);
}

awaitable<void> job_panel::cancel(std::string name) {
    const auto job = co_await find(std::move(name));
    co_await worker_.jobs().async_cancel(job.id());
}

awaitable<job_record> job_panel::find(std::string name) {
    if (name.empty()) {
        const auto jobs = worker_.jobs().running();
        if (jobs.size() != 1) throw usage_error("name a job, such as bg_0001; /jobs lists them");
        co_return jobs.front();
    }
    const supervisor_options options{.storage = place_, .secrets = secrets_};
    job_table table(worker_.get_executor(), options);
    co_return co_await table.find(typed_id(name));
}

awaitable<std::string> job_panel::latest_output(job_record job, std::size_t limit) {
    const auto slice = co_await worker_.jobs().async_read(job.id(), std::nullopt, limit);
    co_return text::mask(text::plain(slice.bytes, job.output_source()), secrets_);
}

awaitable<std::string> job_panel::status_of(job_record job) {
    constexpr std::size_t limit = 1024;
    if (job.queued) {
        co_return fmt::format("{} queued {}: {}", job.handle, what_job_awaits(job, worker_.jobs()),
                              excerpt(text::mask(job.spec.command, secrets_)));
    }
    std::string latest;
    try {
        latest = co_await latest_output(job, limit);
    } catch (const error& failure) {
        latest = failure.what();
    }
    auto line = trimmed(latest);
    line.remove_prefix(line.rfind('\n') + 1);
    const auto shown = line.empty() ? "$ " + excerpt(text::mask(job.spec.command, secrets_)) : std::string(line);
    const std::string label = job.spec.label.empty() ? "" : excerpt(text::mask(job.spec.label, secrets_)) + ": ";
    co_return fmt::format("{} {:>3}  {}{}", job.handle, layout_age(job.started_at), label, shown);
}

awaitable<void> job_panel::until_woken() {
    while (!woken_) co_await changed_.wait();
}

}  // namespace whilst::cli

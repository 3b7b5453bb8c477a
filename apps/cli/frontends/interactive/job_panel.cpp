#include "apps/cli/frontends/interactive/job_panel.hpp"

#include "apps/cli/frontends/gists.hpp"
#include "apps/cli/frontends/job_layout.hpp"
#include "apps/cli/terminal/exit_status.hpp"

#include <fmt/format.h>

namespace whilst::cli {

job_panel::job_panel(session& current, live_screen& screen, std::vector<std::string> secrets)
    : session_(current), screen_(screen), secrets_(std::move(secrets)), changed_(jobs_.get_executor()) {
    screen.set_source(live_screen::part::jobs, [this](std::size_t, std::size_t most) { return rows(most); });
}

awaitable<void> job_panel::keep_status() {
    const auto time = real_clock();
    for (;;) {
        woken_ = false;
        co_await look();
        if (running_ + queued_ == 0 && ended_.empty()) {
            co_await until_woken();
        } else {
            // However fast jobs come and go, the panel looks at most ten times a second.
            co_await time->sleep(std::chrono::milliseconds(100));
            co_await first_of(until_woken(), time->sleep(std::chrono::milliseconds(400)));
        }
    }
}

awaitable<void> job_panel::look() {
    constexpr std::size_t most_read = 20;
    constexpr std::int64_t shown_for_ms = 4000;
    auto jobs = jobs_.running();
    const auto first_queued =
        std::stable_partition(jobs.begin(), jobs.end(), [](const job_record& job) { return !job.queued; });
    std::vector<styled_text> fresh;
    for (const job_record& job : std::span(jobs).first(std::min(jobs.size(), most_read))) {
        styled_text row = co_await status_of(job);
        fresh.push_back(std::move(row));
    }
    if (followed_) followed_output_ = co_await latest_output(*followed_, 4096);
    const bool was_blank = rows_.empty() && ended_.empty();
    rows_ = std::move(fresh);
    running_ = static_cast<std::size_t>(first_queued - jobs.begin());
    queued_ = jobs.size() - running_;
    while (!ended_.empty() && unix_time() > ended_.front().first + shown_for_ms) ended_.pop_front();
    if (!was_blank || !rows_.empty()) screen_.touch();
}

std::vector<styled_text> job_panel::rows(std::size_t most) const {
    std::vector<styled_text> shown;
    if (followed_) {
        shown.push_back({{tone::busy, fmt::format("following {} (Esc goes back{})", followed_->handle,
                                                  followed_->spec.bash.interactive ? "; /type types into it" : "")}});
        const auto lines = lines_of(followed_output_);
        for (const std::string_view line : std::span(lines).last(std::min(lines.size(), most - 1)))
            shown.push_back({{tone::quiet, "  | "}, {tone::plain, std::string(line)}});
        return shown;
    }
    shown = rows_;
    if (running_ + queued_ > std::min(most, rows_.size())) {
        shown.resize(std::min(most - 1, shown.size()));
        shown.push_back({{tone::busy, fmt::format("{} running, {} queued: Ctrl-T lists all", running_, queued_)}});
    }
    for (auto one = ended_.rbegin(); one != ended_.rend() && shown.size() < most; ++one) shown.push_back(one->second);
    return shown;
}

void job_panel::note_end(const job_record& job) {
    constexpr std::size_t most_kept = 3;
    if (followed_ && followed_->id() == job.id()) followed_.reset();
    const styled_text row{{job.status() == job_status::completed ? tone::good : tone::bad, job.handle},
                          {tone::quiet, ' ' + job_outcome(job)}};
    ended_.emplace_back(unix_time(), row);
    if (ended_.size() > most_kept) ended_.pop_front();
}

awaitable<void> job_panel::open_menu(input_area& input) {
    const auto jobs = jobs_.running();
    if (jobs.empty()) co_return list();
    std::vector<std::string> labels;
    labels.reserve(jobs.size());
    for (const job_record& job : jobs) {
        labels.push_back(
            fmt::format("{} {}: {}", title_of(job),
                        job.queued ? "queued " + what_job_awaits(job, jobs_.placement_of(job), jobs_) : "running",
                        excerpt(text::mask(job.spec.command, secrets_))));
    }
    std::string title = "Which job? Type to narrow the list.";
    const auto index = co_await input.choose(std::move(title), labels);
    if (!index) co_return;
    const job_record& job = jobs[*index];
    std::vector<std::string> actions{"follow it", "print its latest output", "cancel it"};
    if (job.spec.bash.interactive) actions.emplace_back("type into it");
    const auto action = co_await input.choose(labels[*index], std::move(actions));
    if (action == 0U || action == 3U) co_await follow(job.id());
    if (action == 1U) co_await show_log(job.id());
    if (action == 2U) co_await cancel(job.id());
    if (action != 3U) co_return;
    if (!input.editor().empty()) input.editor().remember(input.editor().take());
    input.editor().insert(fmt::format("/type {} ", job.handle));
    input.refresh();
}

awaitable<void> job_panel::follow(std::string name) {
    job_record job = co_await find(std::move(name));
    if (job.end) co_return co_await show_log(job.id());
    followed_ = std::move(job);
    followed_output_.clear();
    wake();
}

bool job_panel::stop_following() {
    screen_.touch();
    return std::exchange(followed_, std::nullopt).has_value();
}

awaitable<void> job_panel::type(std::string argument) {
    const std::size_t end = std::min(argument.find(' '), argument.size());
    const job_record job = co_await find(argument.substr(0, end));
    std::string line = argument.substr(std::min(end + 1, argument.size())) + '\n';
    co_await session_.async_type(job.id(), std::move(line));
    co_await follow(job.id());
}

void job_panel::wake() {
    woken_ = true;
    changed_.notify_all();
}

void job_panel::list() {
    std::vector<table_row> rows{job_table_heading};
    for (const auto& job : jobs_.running()) rows.push_back(job_table_row(job, jobs_));
    if (rows.size() == 1) return screen_.log().note("no job is running in this conversation");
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
    // The ends of the conversation's own jobs come as events.
    const bool is_ours = std::ranges::count(jobs_.running(), job.id(), &job_record::id) > 0;
    const job_record ended = co_await session_.async_cancel_job(job.id());
    if (!is_ours) screen_.log().note(text::mask(gist_of_end(ended, title_of(ended)), secrets_));
}

awaitable<job_record> job_panel::find(std::string name) {
    if (name.empty()) {
        const auto jobs = jobs_.running();
        if (jobs.size() != 1) throw usage_error("name a job, such as bg_0001; /jobs lists them");
        co_return jobs.front();
    }
    co_return co_await jobs_.async_find(std::move(name));
}

awaitable<std::string> job_panel::latest_output(job_record job, std::size_t limit) {
    try {
        const auto slice = co_await jobs_.async_read(job.id(), std::nullopt, limit);
        co_return text::mask(text::plain(slice.bytes, job.output_source()), secrets_);
    } catch (const error& failure) {
        co_return failure.what();
    }
}

awaitable<styled_text> job_panel::status_of(job_record job) {
    constexpr std::size_t limit = 1024;
    const std::string command = excerpt(text::mask(job.spec.command, secrets_));
    styled_text row;
    if (job.queued) {
        append(row, tone::quiet,
               fmt::format("{} queued {}: {}", title_of(job), what_job_awaits(job, jobs_.placement_of(job), jobs_),
                           command));
        co_return row;
    }
    const std::string latest = co_await latest_output(job, limit);
    const std::string_view line = last_line_of(latest);
    const std::string label = job.spec.label.empty() ? "" : excerpt(text::mask(job.spec.label, secrets_)) + ": ";
    append(row, tone::busy,
           fmt::format("{} {:>3}  {}{}", title_of(job), layout_age(job.started_at), label,
                       line.empty() ? "$ " + command : std::string(line)));
    co_return row;
}

}  // namespace whilst::cli

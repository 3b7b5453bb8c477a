#include "apps/cli/terminal/shutdown_report.hpp"

#include "apps/cli/terminal/layout.hpp"

#include <whilst/error.hpp>
#include <whilst/rules.hpp>
#include <whilst/text.hpp>
#include <whilst/tools/subagent.hpp>
#include <whilst/workspace.hpp>

#include <fmt/format.h>

namespace whilst::cli {
namespace {

// Ready to paste into a shell.
std::string workspace_option(const std::filesystem::path& workspace) {
    if (workspace == ".") return "";
    return " -C " + shell_word(workspace.native());
}

void show_token_usage(console& screen, const token_usage& used) {
    // Some servers report none.
    if (used.input == 0 && used.output == 0) return;
    screen.entry(tone::quiet, "[USAGE]",
                 fmt::format("{} tokens in ({} read from cache, {} written to it), {} out", used.input, used.cache_read,
                             used.cache_write, used.output));
}

}  // namespace

awaitable<void> shutdown_report::close(close_mode mode) {
    if (!running_before_) {
        running_before_ = worker_.jobs().running();
        if (mode != close_mode::detach) leftovers_stopped_ = worker_.jobs().leftovers();
    }
    co_await worker_.async_close(mode);
}

void shutdown_report::say(console& screen, std::string_view command, bool failed,
                          std::span<const std::string> secrets) {
    show_token_usage(screen, worker_.usage());
    const auto& jobs = running_before_.value();
    bool left_jobs = false;
    std::vector<std::string> stopped = leftovers_stopped_;
    for (const job_record& job : jobs) {
        if (!runs_on(job)) {
            if (job.spec.service) stopped.push_back(fmt::format("{} ({})", job.spec.command, job.handle));
            continue;
        }
        left_jobs = true;
        screen.entry(tone::busy, "[BACKGROUND]",
                     fmt::format("{} {}: {}",
                                 job.spec.kind == tools::subagent_kind ? "paused"
                                 : job.queued                          ? "still queued"
                                                                       : "still running",
                                 job.handle, excerpt(text::mask(job.spec.command, secrets))));
    }
    for (const std::string& name : stopped) {
        screen.entry(
            tone::urgent, "whilst:",
            fmt::format("stopped at exit: {}. With --detach it would run on.", excerpt(text::mask(name, secrets))));
    }
    if (!left_jobs && !(failed && can_go_on())) return;
    const std::string where = workspace_option(place_.workspace);
    if (left_jobs) screen.entry(tone::urgent, "whilst:", fmt::format("to see the jobs: whilst jobs list{}", where));
    screen.entry(
        tone::urgent, "whilst:",
        fmt::format("to go on: {}{} --continue (or --conversation {})", command, where, worker_.conversation_id()));
}

bool shutdown_report::runs_on(const job_record& job) {
    try {
        return !worker_.jobs().find(job.id()).value_or(job).end;
    } catch (const error&) {
        // An end would have been remembered, so only the record is lost.
        return true;
    }
}

bool shutdown_report::can_go_on() const {
    try {
        return has_conversation(place_, worker_.conversation_id());
    } catch (const error&) {
        return false;
    }
}

awaitable<void> name_other_conversations(console& screen, const agent_options& options, std::string chosen_id) {
    if (options.conversation != newest_conversation) co_return;
    problem_handler ignore = [](std::string_view) {};
    const auto others = co_await list_conversations(options.storage, std::move(ignore), std::move(chosen_id));
    for (const conversation_summary& one : others) {
        if (one.in_use || one.undelivered_jobs.empty()) continue;
        screen.entry(tone::urgent, "whilst:",
                     fmt::format("another conversation has {} ({}); to go on with that one: --conversation {}",
                                 layout_count(one.undelivered_jobs.size(), "undelivered job"),
                                 excerpt(one.first_prompt), one.id));
    }
}

}  // namespace whilst::cli

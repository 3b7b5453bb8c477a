#include "apps/cli/assembly/assembly.hpp"
#include "apps/cli/assembly/workspace.hpp"
#include "apps/cli/commands/commands.hpp"
#include "apps/cli/frontends/job_layout.hpp"
#include "apps/cli/terminal/input.hpp"
#include "store/base/strings.hpp"

#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>
#include <fmt/format.h>

namespace whilst::cli {
namespace {

/// Only a job that completed gives 0.
int job_exit_status(const job_end& end) {
    constexpr int highest = 255;
    if (end.status == job_status::completed) return exit_status::done;
    const int status =
        end.signal ? exit_status::after_signal(std::min(*end.signal, highest)) : end.exit_code.value_or(0);
    return status > 0 && status <= highest ? status : exit_status::failed;
}

awaitable<int> act_on_job(host& program, const invocation& asked, supervisor& jobs) {
    job_record job = co_await jobs.async_find(asked.id);
    if (asked.command == command::job_logs) co_return co_await print_job_logs(program, jobs, job, asked.follow);
    if (asked.command == command::cancel_job) {
        if (job.end) throw error(errc::background_job_state, job.handle + " has already ended: " + job_outcome(job));
        job = co_await jobs.async_cancel(job.id());
    } else if (asked.command == command::wait_for_job && !job.end) {
        if (const job_placement placed = jobs.placement_of(job); placed.is_paused)
            program.screen().warn(job.handle + " is " + what_job_awaits(job, placed, jobs));
        job = co_await jobs.async_wait(job.id());
    }
    if (asked.json || asked.command == command::show_job) {
        std::string shown = asked.json ? layout_json(to_json(job)) + '\n' : job_details(job, jobs);
        co_await program.print(std::move(shown));
    } else {
        program.screen().entry(tone::plain, job.handle, job_outcome(job));
    }
    co_return asked.command == command::wait_for_job ? job_exit_status(job.end.value()) : exit_status::done;
}

// Records are printed as they are read, since all their results together may be large.
awaitable<int> list_jobs(host& program, const invocation& asked, const workspace& home) {
    const auto ids = co_await home.jobs().async_list();
    std::vector<table_row> rows{job_table_heading};
    bool has_printed = false;
    for (const std::string& id : ids) {
        try {
            const job_record job = co_await home.jobs().async_find(id);
            if (!asked.json) {
                rows.push_back(job_table_row(job, home.jobs()));
                continue;
            }
            std::string element = (std::exchange(has_printed, true) ? ",\n" : "[") + layout_json(to_json(job));
            const bool has_reader = co_await program.print(std::move(element));
            if (!has_reader) break;
        } catch (const error& failure) {
            // A record that was pruned meanwhile is no problem.
            if (failure.code() != errc::background_job_not_found) home.options().on_problem(failure.what());
        }
    }
    std::string rest = !asked.json ? layout_table(rows, program.out().columns()) : has_printed ? "]\n" : "[]\n";
    co_await program.print(std::move(rest));
    co_return exit_status::done;
}

std::string prune_summary(const prune_report& report) {
    std::string summary = fmt::format("Removed {} ({}), {} and {}.\n", text::counted(report.logs, "log"),
                                      text::counted(report.log_bytes, "byte"), text::counted(report.records, "record"),
                                      text::counted(report.drafts, "draft"));
    if (report.other_files > 0) {
        summary += fmt::format("Removed {}, such as pictures and temporary files.\n",
                               text::counted(report.other_files, "other file"));
    }
    const auto add_kept = [&](std::size_t count, std::string_view cause) {
        if (count > 0) summary += fmt::format("Kept {} {}.\n", count, cause);
    };
    add_kept(report.running, "still running");
    add_kept(report.undelivered, "whose end the model has yet to hear of");
    add_kept(report.unreadable, "whose record or conversation cannot be read");
    return summary;
}

json::object prune_json(const prune_report& report) {
    return {{"removed_logs", report.logs},          {"removed_log_bytes", report.log_bytes},
            {"removed_records", report.records},    {"removed_drafts", report.drafts},
            {"kept_running", report.running},       {"kept_undelivered", report.undelivered},
            {"kept_unreadable", report.unreadable}, {"removed_other_files", report.other_files}};
}

awaitable<int> prune_jobs(host& program, const invocation& asked, const workspace& home) {
    const configuration flags({{.values = asked.flags}});
    prune_options pruning{.records_too = asked.all};
    if (asked.all) pruning.budget.max_age = {};
    if (const auto age = flags.find({"--older-than"})) pruning.budget.max_age = age->age();
    if (const auto bytes = flags.find({"--max-bytes"}))
        pruning.budget.max_bytes = bytes->whole_number(0, std::numeric_limits<std::int64_t>::max());
    const prune_report report = co_await home.async_prune(pruning);
    std::string shown = asked.json ? layout_json(prune_json(report)) + '\n' : prune_summary(report);
    co_await program.print(std::move(shown));
    co_return exit_status::done;
}

/// One word is a script. Several are a program and its arguments, which stay as they were typed.
std::string script_of(std::span<const std::string> words) {
    if (words.size() == 1) return words.front();
    std::string script;
    for (const std::string& word : words) {
        const bool is_plain = !word.empty() && std::ranges::all_of(word, boost::is_alnum(std::locale::classic()) ||
                                                                             boost::is_any_of("_-./=:,+@%"));
        script += (script.empty() ? "" : " ") + (is_plain ? word : shell_word(word));
    }
    return script;
}

awaitable<job_spec> spec_of(const invocation& asked, const configuration& settings, supervisor& jobs) {
    job_spec spec{.command = script_of(asked.words), .on = asked.on, .name = asked.job_name};
    if (trimmed(spec.command).empty()) throw usage_error("give a command, as in: whilst jobs run -- make test");
    if (const auto timeout = settings.find({"--timeout"})) spec.timeout = timeout->seconds();
    for (const std::string& list : asked.after) {
        std::vector<std::string> names;
        for (const std::string& name : boost::split(names, list, boost::is_any_of(","))) {
            const job_record earlier = co_await jobs.async_find(name);
            spec.after.push_back(earlier.id());
        }
    }
    co_return spec;
}

awaitable<int> submit_job(host& program, const invocation& asked, const configuration& settings, supervisor& jobs) {
    job_spec spec;
    co_await on_failure(assign(spec, spec_of(asked, settings, jobs)), jobs.async_clear_name(asked.job_name));
    const job_record job = co_await jobs.async_submit(std::move(spec));
    std::string line = (asked.json ? layout_json(to_json(job)) : job.handle) + '\n';
    co_await program.print(std::move(line));
    co_return exit_status::done;
}

awaitable<int> configure_and_submit(host& program, const invocation& asked) {
    const auto settings = configuration::load(asked.flags, asked.workspace);
    agent_options options = assemble_agent(settings, asked.workspace);
    if (!asked.on.empty()) {
        const policy_in_force in_force = apply_policy_settings(options, settings, asked);
        for (const auto& warning : in_force.warnings) program.screen().warn(warning);
        add_executors(program.executor(), options, in_force);
    }
    const workspace home = open_workspace(program, options, problems_to_stderr(program));
    co_return co_await work_and_leave(program, home, submit_job(program, asked, settings, home.jobs()));
}

}  // namespace

awaitable<int> clear_job_name(host& program, const invocation& asked) {
    if (asked.job_name.empty() || !exists(asked.workspace)) co_return exit_status::done;
    const workspace home = open_plain_workspace(program, asked.workspace);
    co_await finally(home.jobs().async_clear_name(asked.job_name), leave_workspace(program, home));
    co_return exit_status::done;
}

awaitable<int> run_jobs_command(host& program, const invocation& asked) {
    if (asked.command == command::run_job) {
        int status = exit_status::failed;
        co_await on_failure(assign(status, configure_and_submit(program, asked)),
                            assign(status, clear_job_name(program, asked)));
        co_return status;
    }
    const workspace home = open_plain_workspace(program, asked.workspace);
    auto work = asked.command == command::list_jobs    ? list_jobs(program, asked, home)
                : asked.command == command::prune_jobs ? prune_jobs(program, asked, home)
                                                       : act_on_job(program, asked, home.jobs());
    co_return co_await work_and_leave(program, home, std::move(work));
}

}  // namespace whilst::cli

#include "runtime/workspace/calls/call_context.hpp"

#include <whilst/text.hpp>

#include <boost/json/serialize.hpp>
#include <fmt/format.h>

namespace whilst {
namespace {

// Small enough that the placeholder is within the result limit however much JSON has to escape.
constexpr std::size_t promoted_output_limit = 4000;

tool_result foreground_result(const job_record& command) {
    const job_end& end = command.end.value();
    const auto failure = [&](errc code, const std::string& heading) {
        return tool_result{end.content.empty() ? heading : heading + "\n" + end.content, to_string(code)};
    };
    switch (end.status) {
        case job_status::completed: return {end.content};
        case job_status::timed_out: {
            const std::chrono::duration<double> limit = command.spec.timeout.value_or(duration{});
            return failure(errc::shell_timeout, fmt::format("stopped after {} s.", limit.count()));
        }
        case job_status::failed:
            if (end.signal) return failure(errc::shell_failed, fmt::format("killed by signal {}", *end.signal));
            if (end.exit_code) return failure(errc::shell_failed, fmt::format("exit code {}", *end.exit_code));
            return {end.content, end.error_code.empty() ? to_string(errc::shell_failed) : end.error_code};
        default: return failure(errc::interrupted, "the command was stopped before it finished");
    }
}

}  // namespace

tool_result placeholder_for(const job_record& job, const supervisor& jobs, const std::optional<std::string>& output) {
    json::object placeholder{{"job_id", job.id()},
                             {"handle", job.handle},
                             {"status", job.queued ? "queued" : "running"},
                             {"tool_name", job.spec.tool_name},
                             {"note", "No result yet; a wait or an event brings it."}};
    if (const std::string first = jobs.same_as(job); !first.empty()) placeholder["same_as"] = first;
    if (output) placeholder["output"] = *output;
    return {.content = json::serialize(placeholder), .started = job, .is_json = true};
}

bool call_context::may_read(std::string_view path) const {
    return guest_.rule_on({tool_.spec.name, effect::reads, std::string(path)}).permission == permission::allow;
}

void call_context::report_write(std::string path) {
    own().record_write(path);
    if (!guest_.is_root()) guest_.root().past().record_write(path);
}

void call_context::tell(std::string key, std::string text) {
    const auto known = own().pins().find(key);
    if (known == own().pins().end() || known->second.text != text) own().pin(key, text, 0, true);
}

job_spec call_context::as_this_call(job_spec spec) const {
    spec.id = call_.job_id;
    spec.tool_name = tool_.spec.name;
    spec.remote = tool_.remote;
    spec.source_tool_call_id = call_.call.id;
    spec.conversation_id = own().id();
    spec.call_arguments = arguments_;
    if (confined_ != confined::no && spec.kind == shell_kind)
        spec.bash.sandbox = guest_.sandbox().rules_for(confined_, guest_.jobs().storage().workspace);
    return spec;
}

/// Submits a job or, given `how`, runs a foreground command.
awaitable<job_record> call_context::start(job_spec spec, std::optional<foreground_options> how) {
    try {
        job_spec ours = as_this_call(std::move(spec));
        if (how) co_return co_await jobs().async_run(std::move(ours), *how);
        has_submitted_ = true;
        co_return co_await jobs().async_submit(std::move(ours));
    } catch (const error& failure) {
        guest_.sandbox().throw_if_unavailable(failure);
        throw;
    }
}

awaitable<tool_result> call_context::submit(job_spec spec) {
    if (!tool_.can_become_job) throw error(errc::invalid_arguments, tool_.spec.name + " cannot run in the background");
    const job_record job = co_await start(std::move(spec), std::nullopt);
    co_return placeholder_for(job, jobs());
}

awaitable<tool_result> call_context::run_command(job_spec spec, std::optional<duration> promote_after) {
    const foreground_options how{.may_promote = tool_.can_become_job, .promote_after = promote_after};
    job_record job = co_await start(std::move(spec), how);
    if (job.end) guest_.sandbox().on_end(job);
    if (job.end) guest_.count_log(*job.end);
    if (job.end) co_return foreground_result(job);

    promoted_ = true;
    std::string output;
    try {
        const auto latest = co_await jobs().async_read(job.id(), std::nullopt, 2 * promoted_output_limit);
        output = text::mask(text::plain(text::whole_characters(latest.bytes), job.output_source()), secrets());
    } catch (const error&) {
        // The job exists, so its call must get the placeholder, with or without output.
    }
    output = co_await filter_output(job, std::string(text::tail_lines(output, promoted_output_limit)));
    co_return placeholder_for(job, jobs(), text::keep_ends(output, promoted_output_limit));
}

awaitable<bool> call_context::pause(duration longest, std::span<const std::string> watched) {
    bool is_time_limit = true;
    auto limit =
        longest == duration::max() ? assign(is_time_limit, guest_.until_worth_waking(watched)) : clock().sleep(longest);
    const std::size_t first = co_await first_of(std::move(limit), guest_.until_needed(watched));
    co_return first == 0 && is_time_limit;
}

}  // namespace whilst

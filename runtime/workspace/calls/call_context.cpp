#include "runtime/workspace/calls/call_context.hpp"

#include "store/base/ids.hpp"

#include <whilst/text.hpp>

#include <boost/json/serialize.hpp>
#include <fmt/format.h>

namespace whilst {
namespace {

// Small enough that the placeholder is within the result limit however much JSON has to escape.
constexpr std::size_t promoted_output_limit = 4000;

tool_result foreground_result(const job_record& command) {
    const job_end& end = command.end.value();
    const auto failure = [&](std::string code, const std::string& heading) {
        return tool_result{end.content.empty() ? heading : heading + "\n" + end.content, std::move(code)};
    };
    switch (end.status) {
        case job_status::completed: return {end.content};
        case job_status::timed_out: {
            const std::chrono::duration<double> limit = command.spec.timeout.value_or(duration{});
            return failure(errc::shell_timeout, fmt::format("stopped after {} s. For longer, set timeout_s or "
                                                            "run_in_background.",
                                                            limit.count()));
        }
        case job_status::failed:
            if (end.signal) return failure(errc::shell_failed, fmt::format("killed by signal {}", *end.signal));
            if (end.exit_code) return failure(errc::shell_failed, fmt::format("exit code {}", *end.exit_code));
            return {end.content, end.error_code.empty() ? errc::shell_failed : end.error_code};
        default: return failure(errc::interrupted, "the command was stopped before it finished");
    }
}

}  // namespace

tool_result placeholder_for(const job_record& job, const supervisor& jobs, const std::optional<std::string>& output) {
    json::object placeholder{{"job_id", job.id()},
                             {"handle", job.handle},
                             {"status", job.queued ? "queued" : "running"},
                             {"tool_name", job.spec.tool_name},
                             {"note", "No result yet; an event will bring it. Do other work or end your turn."}};
    if (const std::string first = jobs.same_as(job); !first.empty()) placeholder["same_as"] = first;
    if (output) placeholder["output"] = *output;
    return {.content = json::serialize(placeholder), .started = job, .is_json = true};
}

bool call_context::may_read(std::string_view path) const {
    return shared_.permissions.allows_unasked({tool_.spec.name, effect::reads, std::string(path)});
}

void call_context::tell(std::string key, std::string text) {
    const auto known = own().pins().find(key);
    if (known == own().pins().end() || known->second.text != text) own().pin(key, text, 0, true);
}

job_spec call_context::as_this_call(job_spec spec) const {
    spec.id = call_.job_id;
    spec.tool_name = tool_.spec.name;
    spec.source_tool_call_id = call_.call.id;
    spec.conversation_id = own().id();
    if (confined_ != confined::no && spec.kind == shell_kind)
        spec.bash.sandbox = shared_.prepare_sandbox(confined_, caller_.root_history());
    return spec;
}

awaitable<tool_result> call_context::submit(job_spec spec) {
    if (!tool_.can_become_job) throw error(errc::invalid_arguments, tool_.spec.name + " cannot run in the background");
    const job_record job = co_await shared_.jobs.async_submit(as_this_call(std::move(spec)));
    co_return placeholder_for(job, shared_.jobs);
}

awaitable<tool_result> call_context::run_command(job_spec spec, std::optional<duration> promote_after) {
    const foreground_options how{.may_promote = tool_.can_become_job, .promote_after = promote_after};
    job_record job = co_await shared_.jobs.async_run(as_this_call(std::move(spec)), how);
    if (job.end && confined_ == confined::to_work) shared_.check_protected_paths();
    if (job.end) shared_.count_log(*job.end);
    if (job.end) co_return foreground_result(job);

    promoted_ = true;
    std::string output;
    try {
        const auto latest = co_await shared_.jobs.async_read(job.id(), std::nullopt, 2 * promoted_output_limit);
        output = text::mask(text::plain(text::whole_characters(latest.bytes), job.output_source()), secrets());
    } catch (const error&) {
        // The job exists, so its call must get the placeholder, with or without output.
    }
    output = co_await filter_output(job, std::string(text::tail_lines(output, promoted_output_limit)));
    co_return placeholder_for(job, shared_.jobs, text::keep_ends(output, promoted_output_limit));
}

awaitable<void> call_context::pause(duration longest, std::span<const std::string> watched) {
    co_await first_of(shared_.timer->sleep(longest), caller_.until_needed(watched));
}

job_record call_context::find_job(std::string_view id_or_handle) {
    if (!store::is_uuid(id_or_handle) && !store::parse_handle(id_or_handle) && !is_job_name(id_or_handle)) {
        throw error(errc::invalid_arguments, "job_id must be a job's UUID, its name, or its handle such as bg_0001");
    }
    const std::string* id = own().job_id(std::string(id_or_handle));
    if (id == nullptr) {
        throw error(errc::background_job_not_found, fmt::format("this conversation has no job {}", id_or_handle));
    }
    std::optional<job_record> job;
    try {
        job = shared_.jobs.find(*id);
    } catch (const error& failure) {
        throw error(errc::background_storage_error, failure.what());
    }
    if (!job)
        throw error(errc::background_job_not_found, fmt::format("the record of {} has been removed", id_or_handle));
    return std::move(*job);
}

}  // namespace whilst

#include "apps/cli/frontends/gists.hpp"

#include "apps/cli/terminal/console.hpp"
#include "apps/cli/terminal/input.hpp"
#include "store/base/strings.hpp"

#include <boost/json/parse.hpp>
#include <fmt/format.h>

namespace whilst::cli {
namespace {

std::string how_it_ended(const job_end& end, duration elapsed) {
    if (end.status == job_status::skipped) return excerpt(trimmed(end.content));
    if (end.never_started) return "never started";
    const double seconds = std::chrono::duration<double>(elapsed).count();
    if (end.exit_code) return fmt::format("exit {}, {:.1f} s", *end.exit_code, seconds);
    if (end.signal) return fmt::format("signal {}, {:.1f} s", *end.signal, seconds);
    return fmt::format("{:.1f} s", seconds);
}

}  // namespace

json::value arguments_of(const tool_call& call) {
    boost::system::error_code malformed;
    json::value arguments = json::parse(call.arguments, malformed);
    if (!arguments.is_object()) arguments = call.arguments;
    return arguments;
}

std::vector<tool_call> calls_in(const json::value& stored) {
    std::vector<tool_call> calls;
    for (const json::value& call : items_of(field(stored, "calls"))) {
        const auto part = [&call](const char* name) { return std::string(string_of(field(call, name))); };
        calls.push_back({part("id"), part("name"), part("arguments")});
    }
    return calls;
}

std::string gist_of(const tool_call& call) {
    const json::value arguments = arguments_of(call);
    for (const char* name : {"command", "pattern", "path", "job_id", "subject", "name", "description", "task_id"}) {
        if (field(arguments, name).is_string()) return excerpt(string_of(field(arguments, name)));
    }
    return arguments == json::object() ? "" : excerpt(call.arguments);
}

std::string gist_of_text(std::string_view text) {
    text = trimmed(text);
    if (text.empty()) return "(no output)";
    const auto more = std::ranges::count(text, '\n');
    const auto first = excerpt(text.substr(0, text.find('\n')));
    return more == 0 ? first : fmt::format("{} (+{})", first, text::counted(static_cast<std::uint64_t>(more), "line"));
}

// The job tools reply in JSON, of which a person wants each job's handle and status. A hook may have replaced that.
std::string gist_of(const events::result& result) {
    boost::system::error_code not_json;
    const json::value reply =
        result.call.display == tool_display::jobs ? json::parse(result.message.text, not_json) : json::value();
    if (!reply.is_object()) return gist_of_text(result.message.text);
    std::string gist;
    for (const json::value& job :
         field(reply, "jobs").is_array() ? items_of(field(reply, "jobs")) : std::span(&reply, 1)) {
        const std::string_view output = last_line_of(string_of(field(job, "output")));
        gist += fmt::format("{}{} {}{}{}", gist.empty() ? "" : "; ", string_of(field(job, "handle")),
                            string_of(field(job, "status")), output.empty() ? "" : ": ", output);
    }
    return gist.empty() ? "no jobs" : excerpt(gist);
}

std::string title_of(const job_record& job) {
    return job.spec.name.empty() ? job.handle : job.handle + ' ' + job.spec.name;
}

std::string gist_of_start(const job_record& job, std::string_view title) {
    return fmt::format("{} {}: {}", job.queued ? "queued" : "started", title, excerpt(job.spec.command));
}

std::string gist_of_end(const job_record& job, std::string_view title) {
    return fmt::format("{} {}: {} ({})", to_string(job.status()), title, excerpt(job.spec.command),
                       how_it_ended(job.end.value(), job.elapsed()));
}

std::vector<std::string> gists_of_news(const events::delivered& batch) {
    std::vector<std::string> gists;
    for (const json::value& event : batch.events) {
        const event_kind kind = kind_of_event(event.as_object());
        if (kind == event_kind::host || kind == event_kind::job_ended) continue;
        const std::string_view line =
            last_line_of(string_of(field(event, kind == event_kind::job_output ? "line" : "output")));
        const char* verb = kind == event_kind::job_output      ? "says"
                           : kind == event_kind::job_asks      ? "asks"
                           : kind == event_kind::job_not_ready ? "is not ready after"
                                                               : "is silent after";
        gists.push_back(fmt::format("{} {}: {}", string_of(field(event, "handle")), verb,
                                    line.empty() ? "(no output)" : excerpt(line)));
    }
    return gists;
}

}  // namespace whilst::cli

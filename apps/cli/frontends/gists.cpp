#include "apps/cli/frontends/gists.hpp"

#include "apps/cli/terminal/console.hpp"
#include "apps/cli/terminal/input.hpp"

#include <boost/json/parse.hpp>
#include <fmt/format.h>

#include <algorithm>

namespace whilst::cli {
namespace {

std::string first_line_and_count(std::string_view text) {
    text = trimmed(text);
    if (text.empty()) return "(no output)";
    const auto more = std::ranges::count(text, '\n');
    const auto first = excerpt(text.substr(0, text.find('\n')));
    return more == 0 ? first : fmt::format("{} (+{} line{})", first, more, more == 1 ? "" : "s");
}

std::string how_it_ended(const job_end& end, duration elapsed) {
    if (end.status == job_status::skipped) return excerpt(trimmed(end.content));
    const double seconds = std::chrono::duration<double>(elapsed).count();
    if (end.exit_code) return fmt::format("exit {}, {:.1f} s", *end.exit_code, seconds);
    if (end.signal) return fmt::format("signal {}, {:.1f} s", *end.signal, seconds);
    return fmt::format("{:.1f} s", seconds);
}

}  // namespace

json::object arguments_of(const tool_call& call) {
    boost::system::error_code malformed;
    json::value arguments = json::parse(call.arguments, malformed);
    return arguments.is_object() ? std::move(arguments.get_object()) : json::object();
}

std::string gist_of(const tool_call& call) {
    const json::object arguments = arguments_of(call);
    for (const char* name : {"command", "pattern", "path", "job_id", "subject", "name", "description", "task_id"}) {
        const auto* field = arguments.if_contains(name);
        if (field != nullptr && field->is_string()) return excerpt(field->get_string());
    }
    return excerpt(call.arguments);
}

// The job tools reply in JSON, of which a person wants each job's handle and status.
std::string gist_of_result(const std::string& text) {
    boost::system::error_code not_json;
    const auto reply = text.starts_with(R"({"job)") ? json::parse(text, not_json) : json::value();
    if (!reply.is_object()) return first_line_and_count(text);
    const auto* listed = reply.get_object().if_contains("jobs");
    std::string gist;
    for (const auto& job : listed != nullptr && listed->is_array() ? listed->get_array() : json::array(1, reply)) {
        const auto* fields = job.if_object();
        if (fields == nullptr) continue;
        const auto piece = [&](const char* name) {
            const auto* found = fields->if_contains(name);
            return found != nullptr && found->is_string() ? trimmed(found->get_string()) : std::string_view();
        };
        const auto output = piece("output");
        gist += fmt::format("{}{} {}{}{}", gist.empty() ? "" : "; ", piece("handle"), piece("status"),
                            output.empty() ? "" : ": ", output.substr(output.rfind('\n') + 1));
    }
    return gist.empty() ? "no jobs" : excerpt(gist);
}

std::string title_of(const job_record& job) {
    return job.spec.name.empty() ? job.handle : job.handle + ' ' + job.spec.name;
}

std::string gist_of_end(const job_record& job, std::string_view title) {
    return fmt::format("{} {}: {} ({})", to_string(job.status()), title, excerpt(job.spec.command),
                       how_it_ended(job.end.value(), job.elapsed()));
}

std::string gist_of_news(const json::value& event) {
    const bool stalled = event.at("kind") == "job_stalled";
    if (!stalled && event.at("kind") != "job_output") return {};
    const auto shown = trimmed(event.at(stalled ? "output" : "line").as_string());
    const char* verb = !stalled ? "says" : event.at("reason") == "prompt" ? "asks" : "is silent after";
    return fmt::format("{} {}: {}", event.at("handle").as_string().c_str(), verb,
                       shown.empty() ? "(no output)" : excerpt(shown.substr(shown.rfind('\n') + 1)));
}

}  // namespace whilst::cli

#include "frontends/timeline.hpp"

#include "terminal/input.hpp"
#include "terminal/layout.hpp"

#include <boost/json/parse.hpp>
#include <fmt/format.h>

#include <algorithm>

namespace whilst::cli {
namespace {

constexpr std::string_view background_label = "[BACKGROUND]";

// The argument that tells a person most about a call.
std::string gist_of(const tool_call& call) {
    boost::system::error_code malformed;
    const auto arguments = json::parse(call.arguments, malformed);
    if (const auto* fields = arguments.if_object()) {
        for (const char* name : {"command", "pattern", "path", "job_id", "subject", "name", "description", "task_id"}) {
            const auto* field = fields->if_contains(name);
            if (field != nullptr && field->is_string()) return excerpt(field->get_string());
        }
    }
    return excerpt(call.arguments);
}

std::string first_line_and_count(std::string_view text) {
    text = trimmed(text);
    if (text.empty()) return "(no output)";
    const auto more = std::ranges::count(text, '\n');
    const auto first = excerpt(text.substr(0, text.find('\n')));
    return more == 0 ? first : fmt::format("{} (+{} line{})", first, more, more == 1 ? "" : "s");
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

std::string how_it_ended(const job_end& end, duration elapsed) {
    if (end.status == job_status::skipped) return excerpt(trimmed(end.content));
    const double seconds = std::chrono::duration<double>(elapsed).count();
    if (end.exit_code) return fmt::format("exit {}, {:.1f} s", *end.exit_code, seconds);
    if (end.signal) return fmt::format("signal {}, {:.1f} s", *end.signal, seconds);
    return fmt::format("{:.1f} s", seconds);
}

}  // namespace

bool concerns_user(const session_event& event) {
    return event.subagent.empty() || std::holds_alternative<events::call>(event.what) ||
           std::holds_alternative<events::result>(event.what) || std::holds_alternative<events::notice>(event.what);
}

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
    if (job.spec.kind == agent_kind) subagents_[job.id()] = job.handle;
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
                  fmt::format("{} {}: {} ({})", to_string(job.status()), job.handle, excerpt(job.spec.command),
                              how_it_ended(*job.end, job.elapsed())));
}

void timeline::on(const events::delivered& event) {
    const json::array& batch = event.events;
    for (const auto& one : batch) {
        const bool stalled = one.at("kind") == "job_stalled";
        if (!stalled && one.at("kind") != "job_output") continue;
        const auto shown = trimmed(one.at(stalled ? "output" : "line").as_string());
        const char* verb = !stalled ? "says" : one.at("reason") == "prompt" ? "asks" : "is silent after";
        screen_.entry(tone::urgent, background_label,
                      fmt::format("{} {}: {}", one.at("handle").as_string().c_str(), verb,
                                  shown.empty() ? "(no output)" : excerpt(shown.substr(shown.rfind('\n') + 1))));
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

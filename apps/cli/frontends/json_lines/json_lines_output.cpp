#include "apps/cli/frontends/json_lines/json_lines_output.hpp"

#include "apps/cli/frontends/timeline.hpp"
#include "store/base/fields.hpp"

#include <boost/json/parse.hpp>

namespace whilst::cli {
namespace {

json::object line_about(std::string_view type, const job_record& job) {
    return {{"type", type},
            {"job_id", job.id()},
            {"handle", job.handle},
            {"source_tool_call_id", job.spec.source_tool_call_id},
            {"tool_name", job.spec.tool_name},
            {"command", job.spec.command},
            {"output_file", job.output_file()}};
}

json::object line_of(std::string_view type, const json::object& fields) {
    json::object line;
    line["type"] = type;
    line.insert(fields.begin(), fields.end());
    return line;
}

}  // namespace

session_view& json_lines_output::attach(std::vector<std::string> secrets, std::string conversation_id) {
    secrets_ = std::move(secrets);
    conversation_id_ = std::move(conversation_id);
    return *this;
}

void json_lines_output::show(const session_event& event) {
    if (concerns_user(event)) std::visit([this](const auto& one) { this->on(one); }, event.what);
}

awaitable<void> json_lines_output::room() {
    if (to_.backlog() >= output::backlog_limit) co_await to_.drain();
}

void json_lines_output::write(const json::object& line) {
    to_.write_always(json_line(line, secrets_));
}

void json_lines_output::finish(const run_outcome& outcome) {
    discard_text();
    write_held_ends();
    write(outcome.to_line());
}

void json_lines_output::on(const events::request& /*event*/) {
    write_held_ends();
}

void json_lines_output::on(const events::text& event) {
    const std::string& piece = event.piece;
    streamed_ = streamed_ || !piece.empty();
    write_text(mask_.pass(piece, secrets_));
}

void json_lines_output::on(const events::reply& event) {
    const auto& [reply, usage] = event;
    write_text(std::exchange(streamed_, false) ? mask_.finish() : reply.text);
    write(line_of("usage", usage_fields(usage)));
}

void json_lines_output::on(const events::call& event) {
    const tool_call& call = event.made;
    boost::system::error_code malformed;
    auto arguments = json::parse(call.arguments, malformed);
    if (!arguments.is_object()) arguments = call.arguments;
    write({{"type", "tool_call"}, {"id", call.id}, {"name", call.name}, {"arguments", arguments}});
}

void json_lines_output::on(const events::result& event) {
    const auto& [call, result] = event;
    write({{"type", "tool_result"},
           {"id", call.id},
           {"name", call.name},
           {"content", result.text},
           {"is_error", result.is_error}});
}

void json_lines_output::on(const events::job_started& event) {
    const job_record& job = event.job;
    auto line = line_about("job_started", job);
    line["service"] = job.spec.service;
    if (job.queued) line["status"] = "queued";
    write(line);
}

void json_lines_output::on(const events::job_dequeued& event) {
    write(line_about("job_dequeued", event.job));
}

void json_lines_output::on(const events::job_ended& event) {
    const job_record& job = event.job;
    if (!job.end) return;
    auto line = line_about("job_event", job);
    line["event_id"] = job.event_id();
    line["kind"] = "background_job";
    add_outcome(line, job);
    if (job.spec.bash.notify_on.empty()) {
        ended_.insert(job.id());
        write(line);
    } else {
        held_ends_.push_back(std::move(line));
    }
}

void json_lines_output::on(const events::delivered& batch) {
    for (const auto& event : batch.events) {
        const auto& fields = event.as_object();
        const auto* id = fields.if_contains("job_id");
        if (id == nullptr || !id->is_string()) continue;
        const auto ended = ended_.find(std::string_view(id->get_string()));
        if (fields.at("kind") == "background_job") {
            if (ended != ended_.end()) ended_.erase(ended);
        } else if (ended == ended_.end()) {
            write(line_of("job_event", fields));
        }
    }
    write_held_ends();
}

void json_lines_output::on(const events::waiting& event) {
    ended_.clear();
    write({{"type", "waiting"}, {"jobs", event.jobs}});
}

void json_lines_output::on(const events::notice& event) {
    write({{"type", "notice"}, {"message", event.line}});
}

void json_lines_output::on(const events::idle& event) {
    write({{"type", "idle"}, {"text", event.text}, {"conversation_id", conversation_id_}});
}

void json_lines_output::write_text(const std::string& piece) {
    if (!piece.empty()) write({{"type", "text"}, {"text", piece}});
}

void json_lines_output::discard_text() {
    mask_ = {};
    if (std::exchange(streamed_, false)) write(line_of("text_discarded", {}));
}

void json_lines_output::write_held_ends() {
    for (const auto& line : std::exchange(held_ends_, {})) write(line);
}

}  // namespace whilst::cli

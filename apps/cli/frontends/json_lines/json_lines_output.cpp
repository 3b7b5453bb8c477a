#include "frontends/json_lines/json_lines_output.hpp"

#include <whilst/store/fields.hpp>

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

// An observer can neither wait nor tell a retry from another notice. A model can do both.
class json_lines_output::paced_model : public model {
public:
    paced_model(std::shared_ptr<model> inner, json_lines_output& lines) : inner_(std::move(inner)), lines_(lines) {}

    awaitable<model_reply> complete(const model_request& request) override {
        co_await lines_.room();
        model_request watched = request;
        watched.on_retry = [this, &request](std::string_view line) {
            lines_.discard_text();
            request.on_retry(line);
        };
        try {
            co_return co_await inner_->complete(watched);
        } catch (...) {
            lines_.discard_text();
            throw;
        }
    }

private:
    std::shared_ptr<model> inner_;
    json_lines_output& lines_;
};

void json_lines_output::attach(agent_options& options) {
    secrets_ = options.secrets;
    options.model = std::make_shared<paced_model>(std::move(options.model), *this);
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

void json_lines_output::on_request() {
    write_held_ends();
}

void json_lines_output::on_text(std::string_view piece) {
    streamed_ = streamed_ || !piece.empty();
    write_text(mask_.pass(piece, secrets_));
}

void json_lines_output::on_reply(const message& reply, const token_usage& usage) {
    write_text(std::exchange(streamed_, false) ? mask_.finish() : reply.text);
    write(line_of("usage", usage_fields(usage)));
}

void json_lines_output::on_tool_call(const tool_call& call) {
    boost::system::error_code malformed;
    auto arguments = json::parse(call.arguments, malformed);
    if (!arguments.is_object()) arguments = call.arguments;
    write({{"type", "tool_call"}, {"id", call.id}, {"name", call.name}, {"arguments", arguments}});
}

void json_lines_output::on_tool_result(const tool_call& call, const message& result) {
    write({{"type", "tool_result"},
           {"id", call.id},
           {"name", call.name},
           {"content", result.text},
           {"is_error", result.is_error}});
}

void json_lines_output::on_job_started(const job_record& job) {
    auto line = line_about("job_started", job);
    line["service"] = job.spec.service;
    write(line);
}

void json_lines_output::on_job_ended(const job_record& job) {
    if (!job.end) return;
    auto line = line_about("job_event", job);
    line["event_id"] = job.event_id();
    line["kind"] = "background_job";
    line["status"] = to_string(job.status());
    line["exit_code"] = store::or_null(job.end->exit_code);
    line["signal"] = store::or_null(job.end->signal);
    line["duration_ms"] = job.elapsed().count();
    line["output_bytes"] = job.end->output_bytes;
    line["result"] = result_json(*job.end);
    if (job.spec.notify_on.empty()) {
        ended_.insert(job.id());
        write(line);
    } else {
        held_ends_.push_back(std::move(line));
    }
}

void json_lines_output::on_events(const json::array& events) {
    for (const auto& event : events) {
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

void json_lines_output::on_waiting(std::size_t jobs) {
    ended_.clear();
    write({{"type", "waiting"}, {"jobs", jobs}});
}

void json_lines_output::on_notice(std::string_view line) {
    write({{"type", "notice"}, {"message", line}});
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

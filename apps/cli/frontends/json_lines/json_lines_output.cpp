#include "apps/cli/frontends/gists.hpp"
#include "apps/cli/frontends/json_lines/json_lines.hpp"
#include "apps/cli/terminal/layout.hpp"
#include "store/base/fields.hpp"
#include "store/base/masked_json.hpp"

namespace whilst::cli {
namespace {

json::object usage_fields(const token_usage& usage) {
    json::object fields{{"input_tokens", usage.input},
                        {"output_tokens", usage.output},
                        {"cache_read_tokens", usage.cache_read},
                        {"cache_write_tokens", usage.cache_write}};
    if (usage.cost_usd) fields["cost_usd"] = *usage.cost_usd;
    return fields;
}

/// Subagents work side by side, and their models may give calls the same ids.
json::object with_maker(json::object fields, const session_event& event) {
    if (!event.subagent.empty()) fields["subagent"] = event.subagent;
    return fields;
}

json::object job_fields(const job_record& job) {
    json::object fields = identity_json(job);
    fields["output_file"] = job.output_file();
    return fields;
}

}  // namespace

std::string json_line(const json::object& fields, std::span<const std::string> secrets) {
    return layout_json(masked(fields, secrets)) + '\n';
}

void run_outcome::fail(const std::exception& cause) {
    if (!failure) failure.emplace(code_of(cause, "failed"), cause.what());
}

json::object run_outcome::to_line() const {
    json::object line{{"type", "result"}, {"status", status}, {"text", text}};
    line["conversation_id"] = store::to_value(conversation_id);
    line["usage"] = usage_fields(usage);
    if (unread_messages > 0) line["unread_messages"] = unread_messages;
    if (failure) line["error"] = json::object{{"code", failure->code()}, {"message", failure->what()}};
    return line;
}

void json_lines_output::show(const session_event& event) {
    if (!concerns_user(event)) return;
    visit_event(
        event, [&](const events::request&) { write_held_ends(); },
        [&](const events::text& text) { write_text(text.piece); },
        [&](const events::text_discarded&) { write("text_discarded", {}); },
        [&](const events::reply& reply) { write("usage", usage_fields(reply.usage)); },
        [&](const events::delegated& begun) {
            write("subagent_started", with_maker({{"source_tool_call_id", begun.call_id}}, event));
        },
        [&](const events::call& call) {
            write("tool_call",
                  with_maker({{"id", call.made.id}, {"name", call.made.name}, {"arguments", arguments_of(call.made)}},
                             event));
        },
        [&](const events::result& result) {
            write("tool_result", with_maker({{"id", result.call.id},
                                             {"name", result.call.name},
                                             {"content", result.message.text},
                                             {"is_error", result.message.is_error}},
                                            event));
        },
        [&](const events::job_started& started) {
            json::object fields = job_fields(started.job);
            fields["service"] = started.job.spec.service;
            if (started.job.queued) fields["status"] = "queued";
            write("job_started", fields);
        },
        [&](const events::job_dequeued& began) { write("job_dequeued", job_fields(began.job)); },
        [&](const events::job_ended& ended) { write_end(ended.job); },
        [&](const events::delivered& batch) { write_news(batch); },
        [&](const events::waiting& waiting) {
            ended_.clear();
            write({{"type", "waiting"}, {"jobs", waiting.jobs}});
        },
        [&](const events::notice& notice) {
            write({{"type", "notice"}, {"message", notice.line}});
        },
        [&](const events::unsent& unsent) {
            write({{"type", "unsent"}, {"text", unsent.text}});
        },
        [&](const events::idle& idle) {
            write("idle", {{"text", idle.text}, {"conversation_id", conversation_id}});
        });
}

void json_lines_output::finish(const run_outcome& outcome) {
    write_held_ends();
    write(outcome.to_line());
}

void json_lines_output::write(std::string_view type, const json::object& fields) {
    json::object line;
    line["type"] = type;
    line.insert(fields.begin(), fields.end());
    write(line);
}

void json_lines_output::write_text(const std::string& piece) {
    if (!piece.empty()) write({{"type", "text"}, {"text", piece}});
}

void json_lines_output::write_end(const job_record& job) {
    json::object fields = job_fields(job);
    fields["event_id"] = job.event_id();
    set_event_kind(fields, event_kind::job_ended);
    add_outcome(fields, job);
    if (!job.spec.bash.notify_on.empty()) return held_ends_.push_back(std::move(fields));
    ended_.insert(job.id());
    write("job_event", fields);
}

void json_lines_output::write_news(const events::delivered& batch) {
    for (const json::value& event : batch.events) {
        const std::string id(string_of(field(event, "job_id")));
        if (kind_of_event(event.as_object()) == event_kind::job_ended) {
            ended_.erase(id);
        } else if (!id.empty() && !ended_.contains(id)) {
            write("job_event", event.as_object());
        }
    }
    write_held_ends();
}

void json_lines_output::write_held_ends() {
    for (const json::object& fields : std::exchange(held_ends_, {})) write("job_event", fields);
}

}  // namespace whilst::cli

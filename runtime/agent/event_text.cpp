#include "runtime/agent/event_text.hpp"

#include <whilst/text.hpp>

#include <boost/json/serialize.hpp>
#include <fmt/format.h>

namespace whilst {
namespace {

// The model wrote the command, and has it whole in its own call.
constexpr std::size_t longest_quoted_command = 4000;

constexpr const char* unready_note =
    "This service is not ready: no line has matched notify_on. The run no longer waits for it, nor for the jobs after "
    "it. ";

const char* advice_on_unready(const job_news& news) {
    if (news.notice.what != job_notice::kind::prompt) return "To give it longer, call wait_background_jobs on it.";
    if (news.job.spec.bash.interactive) return "It seems to await an answer, which send_job_input can give.";
    return "It seems to await an answer: cancel it, and start it with interactive: true or so that it does not ask.";
}

event_kind kind_of_news(job_notice::kind what) {
    if (what == job_notice::kind::matched) return event_kind::job_output;
    if (what == job_notice::kind::prompt) return event_kind::job_asks;
    return what == job_notice::kind::silent ? event_kind::job_silent : event_kind::job_not_ready;
}

json::object job_event_fields(const std::string& event_id, event_kind kind, const job_record& job) {
    json::object fields{{"event_id", event_id}};
    set_event_kind(fields, kind);
    for (auto& [key, value] : identity_json(job, longest_quoted_command)) fields[key] = value;
    return fields;
}

std::string xml_escaped(std::string_view raw) {
    const std::string text = text::printable(raw);
    std::string escaped;
    for (std::string_view rest = text; !rest.empty(); rest.remove_prefix(1)) {
        // XML has no way to write U+FFFE or U+FFFF.
        if (rest.starts_with("\xEF\xBF\xBE") || rest.starts_with("\xEF\xBF\xBF")) {
            escaped += "\uFFFD";
            rest.remove_prefix(2);
            continue;
        }
        switch (rest.front()) {
            case '&': escaped += "&amp;"; break;
            case '<': escaped += "&lt;"; break;
            case '>': escaped += "&gt;"; break;
            default: escaped += rest.front();
        }
    }
    return escaped;
}

std::string task_notification(const json::object& fields) {
    std::string xml = "<task_notification>\n";
    const auto element = [&](std::string_view name, const json::value& value) {
        const std::string text = value.is_string() ? xml_escaped(value.get_string())
                                 : value.is_null() ? ""
                                                   : json::serialize(value);
        xml += fmt::format("<{0}>{1}</{0}>\n", name, text);
    };
    element("task_id", fields.at("handle"));
    element("status", fields.at("status"));
    element("command", fields.at("command"));
    element("exit_code", fields.at("exit_code"));
    if (!fields.at("signal").is_null()) element("signal", fields.at("signal"));
    if (const auto* who = fields.if_contains("cancelled_by")) element("cancelled_by", *who);
    element("output_chars", fields.at("output_bytes"));
    element("output_file", fields.at("output_file"));
    for (const auto& path : fields.at("stale_files").as_array()) element("stale_file", path);
    element("summary", fields.at("result").at("content"));
    return xml + "</task_notification>";
}

}  // namespace

json::object event_fields(const runtime_event& event, std::string_view output, const std::vector<std::string>& stale) {
    if (const auto* posted = std::get_if<host_event>(&event.what)) {
        json::object fields{{"event_id", event.id}, {"kind", posted->kind}};
        fields.insert(posted->fields.begin(), posted->fields.end());
        return fields;
    }
    if (const auto* news = std::get_if<job_news>(&event.what)) {
        const bool matched = news->notice.what == job_notice::kind::matched;
        auto fields = job_event_fields(event.id, kind_of_news(news->notice.what), news->job);
        fields["status"] = "running";
        if (news->is_unready_service) fields["note"] = std::string(unready_note) + advice_on_unready(*news);
        fields[matched ? "line" : "output"] = output;
        return fields;
    }
    const job_record& job = std::get<job_ended>(event.what).job;
    auto fields = job_event_fields(event.id, event_kind::job_ended, job);
    add_outcome(fields, job);
    fields["stale_files"] = json::array(stale.begin(), stale.end());
    fields["result"].get_object()["content"] = output;
    return fields;
}

std::string event_text(const json::object& fields, std::size_t index, std::size_t total, event_format format) {
    if (format == event_format::xml && kind_of_event(fields) == event_kind::job_ended) return task_notification(fields);
    return fmt::format(R"({{"runtime_event":{},"batch":{{"index":{},"total":{}}}}})", json::serialize(fields), index,
                       total);
}

}  // namespace whilst

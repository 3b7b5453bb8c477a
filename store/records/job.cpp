#include "store/base/fields.hpp"
#include "store/base/files.hpp"
#include "store/base/ids.hpp"
#include "store/base/strings.hpp"
#include "store/records/job_json.hpp"
#include "store/upgrade/old_entries.hpp"

#include <whilst/job.hpp>

#include <algorithm>

namespace whilst {
namespace {

using store::field;
using store::optional_field;
using store::or_null;

// Fields are only ever added, because a keeper from an earlier release reads the records of the jobs that it waits for.
constexpr int job_format = 2;

const char* error_code_of(job_status status) {
    switch (status) {
        case job_status::timed_out: return errc::background_timeout;
        case job_status::cancelled: return errc::background_cancelled;
        case job_status::interrupted: return errc::background_interrupted;
        case job_status::skipped: return errc::background_skipped;
        default: return errc::shell_failed;
    }
}

void require_of_record(bool holds, const char* otherwise) {
    if (!holds) throw error(errc::damaged_file, otherwise);
}

job_status parse_status(const json::object& stored) {
    job_status status{};
    const bool is_known = boost::describe::enum_from_string(field<std::string>(stored, "status").c_str(), status);
    require_of_record(is_known, "its status is unknown");
    return status;
}

bool is_end(job_status status) {
    return status != job_status::running && status != job_status::queued;
}

json::object object_field(const json::object& stored, std::string_view name) {
    return optional_field<json::object>(stored, name).value_or(json::object());
}

job_spec parse_spec(const json::object& stored) {
    job_spec spec;
    spec.id = field<std::string>(stored, "id");
    require_of_record(store::is_uuid(spec.id), "its id is not a UUID");
    spec.command = field<std::string>(stored, "command");
    spec.tool_name = field<std::string>(stored, "tool_name");
    spec.source_tool_call_id = field<std::string>(stored, "source_tool_call_id");
    spec.conversation_id = field<std::string>(stored, "conversation_id");
    if (const auto timeout = optional_field<std::int64_t>(stored, "timeout_ms")) spec.timeout = duration(*timeout);
    spec.service = field<bool>(stored, "service");
    spec.kind = optional_field<std::string>(stored, "kind").value_or(shell_kind);
    if (spec.kind == shell_kind) {
        spec.bash.interactive = field<bool>(stored, "interactive");
        spec.bash.notify_on = field<std::vector<std::string>>(stored, "notify_on");
        spec.bash.notify_limit = field<int>(stored, "notify_limit");
        spec.bash.is_confined = optional_field<bool>(stored, "confined").value_or(false);
    }
    spec.arguments = object_field(stored, "arguments");
    spec.label = optional_field<std::string>(stored, "label").value_or("");
    spec.on = optional_field<std::string>(stored, "on").value_or("");
    spec.name = optional_field<std::string>(stored, "name").value_or("");
    spec.after = optional_field<std::vector<std::string>>(stored, "after").value_or(std::vector<std::string>());
    require_of_record(std::ranges::all_of(spec.after, store::is_uuid), "it waits for something that is not a job");
    spec.wake = optional_field<wake_on>(stored, "wake");
    spec.call_arguments = optional_field<json::object>(stored, "call_arguments");
    spec.folder = optional_field<std::string>(stored, "folder").value_or("");
    return spec;
}

// Most jobs have none of these, and their records leave them out.
void add_optional_fields(json::object& stored, const job_record& record) {
    const job_spec& spec = record.spec;
    if (!spec.arguments.empty()) stored["arguments"] = spec.arguments;
    if (!spec.label.empty()) stored["label"] = spec.label;
    if (!spec.on.empty()) stored["on"] = spec.on;
    if (!spec.name.empty()) stored["name"] = spec.name;
    if (!spec.after.empty()) stored["after"] = json::array(spec.after.begin(), spec.after.end());
    if (spec.wake) stored["wake"] = boost::describe::enum_to_string(*spec.wake, "");
    if (spec.call_arguments) stored["call_arguments"] = *spec.call_arguments;
    if (!spec.folder.empty()) stored["folder"] = spec.folder;
    if (!record.locator.empty()) stored["locator"] = record.locator;
    if (record.ready) stored["ready"] = true;
    if (spec.bash.is_confined) stored["confined"] = true;
}

}  // namespace

std::string_view to_string(job_status status) {
    return boost::describe::enum_to_string(status, "");
}

std::string_view to_string(canceller who) {
    return boost::describe::enum_to_string(who, "");
}

bool is_job_name(std::string_view text) {
    constexpr std::size_t longest = 64;
    const std::string lower = text::lower_case(text);
    const bool is_like_handle =
        lower.starts_with("bg_") && lower.find_first_not_of("0123456789", 3) == std::string::npos;
    return !text.empty() && text.size() <= longest && !is_like_handle && !store::is_uuid(lower) &&
           lower.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_") == std::string::npos;
}

std::int64_t unix_time() {
    return std::chrono::duration_cast<duration>(std::chrono::system_clock::now().time_since_epoch()).count();
}

std::string job_record::event_id() const {
    return store::derived_uuid(id() + "/end");
}

duration job_record::elapsed() const {
    return duration(std::max<std::int64_t>((end ? end->ended_at : unix_time()) - started_at, 0));
}

void job_record::conclude(job_end how) {
    if (how.ended_at == 0) how.ended_at = unix_time();
    if (queued) {
        started_at = how.ended_at;
        how.never_started = true;
        if (!how.content.empty() && !how.content.ends_with('\n')) how.content += '\n';
        if (how.status != job_status::skipped) how.content += "[the job was still queued, and never started]\n";
    }
    end = std::move(how);
}

json::object result_json(const job_end& end) {
    const bool is_error = end.status != job_status::completed;
    json::value code;
    if (is_error) {
        code = end.error_code.empty() ? error_code_of(end.status) : end.error_code;
    }
    return {{"content", end.content}, {"error_code", std::move(code)}, {"is_error", is_error}};
}

void add_outcome(json::object& report, const job_record& ended) {
    const job_end& end = ended.end.value();
    report["status"] = to_string(end.status);
    report["exit_code"] = or_null(end.exit_code);
    report["signal"] = or_null(end.signal);
    if (end.cancelled_by) report["cancelled_by"] = to_string(*end.cancelled_by);
    if (end.never_started) report["never_started"] = true;
    report["duration_ms"] = ended.elapsed().count();
    report["output_bytes"] = end.output_bytes;
    report["output_file"] = ended.output_file();
    report["result"] = result_json(end);
}

json::object to_json(const job_end& end) {
    json::object stored(9);
    stored["status"] = to_string(end.status);
    stored["exit_code"] = or_null(end.exit_code);
    stored["signal"] = or_null(end.signal);
    if (end.cancelled_by) stored["cancelled_by"] = to_string(*end.cancelled_by);
    if (end.never_started) stored["never_started"] = true;
    stored["ended_at"] = end.ended_at;
    stored["output_bytes"] = end.output_bytes;
    stored["gap_at"] = end.gap.at;
    stored["gap_bytes"] = end.gap.dropped;
    stored["result"] = result_json(end);
    return stored;
}

json::object to_json(const job_record& record) {
    const job_spec& spec = record.spec;
    json::object stored{{"format", job_format},
                        {"id", spec.id},
                        {"handle", record.handle},
                        {"status", to_string(record.status())},
                        {"kind", spec.kind},
                        {"command", spec.command},
                        {"executor", record.executor},
                        {"lives_by_claim", record.lives_by_claim},
                        {"tool_name", spec.tool_name},
                        {"source_tool_call_id", spec.source_tool_call_id},
                        {"conversation_id", spec.conversation_id},
                        {"event_id", record.event_id()},
                        {"output_file", record.output_file()},
                        {"timeout_ms", spec.timeout ? json::value(spec.timeout->count()) : json::value()},
                        {"service", spec.service},
                        {"started_at", record.started_at},
                        {"result", nullptr}};
    if (spec.kind == shell_kind) {
        stored["interactive"] = spec.bash.interactive;
        stored["notify_on"] = json::array(spec.bash.notify_on.begin(), spec.bash.notify_on.end());
        stored["notify_limit"] = spec.bash.notify_limit;
    }
    add_optional_fields(stored, record);
    if (record.end) {
        for (auto& member : to_json(*record.end)) stored[member.key()] = std::move(member.value());
    }
    return stored;
}

job_end parse_job_end(const json::object& stored) {
    job_end end;
    end.status = parse_status(stored);
    const auto* found = stored.if_contains("result");
    require_of_record(found != nullptr && found->is_object(), "it has ended without a result");
    const json::object& result = found->get_object();
    end.content = field<std::string>(result, "content");
    end.error_code = optional_field<std::string>(result, "error_code").value_or("");
    const bool succeeded = end.status == job_status::completed;
    require_of_record(field<bool>(result, "is_error") != succeeded && end.error_code.empty() == succeeded,
                      "its result contradicts its status");
    end.exit_code = optional_field<int>(stored, "exit_code");
    end.signal = optional_field<int>(stored, "signal");
    end.cancelled_by = optional_field<canceller>(stored, "cancelled_by");
    end.never_started = optional_field<bool>(stored, "never_started").value_or(false);
    end.ended_at = field<std::int64_t>(stored, "ended_at");
    end.output_bytes = field<std::uint64_t>(stored, "output_bytes");
    end.gap = {field<std::uint64_t>(stored, "gap_at"), field<std::uint64_t>(stored, "gap_bytes")};
    require_of_record(end.ended_at >= 0, "its end time is negative");
    require_of_record(end.gap.at <= end.output_bytes && end.gap.dropped <= end.output_bytes - end.gap.at,
                      "its gap lies outside its output");
    return end;
}

job_record parse_job_record(const json::object& stored) {
    store::check_format(stored, job_format);
    job_record record{parse_spec(stored), field<std::string>(stored, "handle"),
                      field<std::int64_t>(stored, "started_at")};
    require_of_record(record.started_at >= 0, "its start time is negative");
    record.executor = store::upgrade::executor_of(stored);
    record.lives_by_claim = store::upgrade::lives_by_claim(stored);
    record.locator = object_field(stored, "locator");
    record.log_path = field<std::string>(stored, "output_file");
    record.queued = parse_status(stored) == job_status::queued;
    record.ready = optional_field<bool>(stored, "ready").value_or(false);
    if (!is_end(parse_status(stored))) {
        const auto* result = stored.if_contains("result");
        require_of_record(result == nullptr || result->is_null(), "it is running, yet has a result");
    } else {
        record.end = parse_job_end(stored);
    }
    return record;
}

}  // namespace whilst

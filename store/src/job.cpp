#include <whilst/job.hpp>
#include <whilst/store/fields.hpp>
#include <whilst/store/files.hpp>
#include <whilst/store/ids.hpp>

#include <algorithm>
#include <array>

namespace whilst {
namespace {

using store::field;
using store::optional_field;
using store::or_null;

constexpr int job_format = 1;

struct status_names {
    std::string_view name;
    std::string_view error_code;
};

// In the order of job_status.
constexpr std::array<status_names, 6> statuses{{{"running", ""},
                                                {"completed", ""},
                                                {"failed", errc::shell_failed},
                                                {"timed_out", errc::background_timeout},
                                                {"cancelled", errc::background_cancelled},
                                                {"interrupted", errc::background_interrupted}}};

void require_of_record(bool holds, const char* otherwise) {
    if (!holds) throw error(errc::damaged_file, otherwise);
}

job_status parse_status(const json::object& stored) {
    const auto* found = std::ranges::find(statuses, field<std::string>(stored, "status"), &status_names::name);
    require_of_record(found != statuses.end(), "its status is unknown");
    return static_cast<job_status>(found - statuses.begin());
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
    spec.interactive = field<bool>(stored, "interactive");
    spec.notify_on = field<std::vector<std::string>>(stored, "notify_on");
    spec.notify_limit = field<int>(stored, "notify_limit");
    return spec;
}

}  // namespace

std::string_view to_string(job_status status) {
    return statuses.at(static_cast<std::size_t>(status)).name;
}

std::int64_t unix_time() {
    return std::chrono::duration_cast<duration>(std::chrono::system_clock::now().time_since_epoch()).count();
}

std::string job_record::event_id() const {
    return store::derived_uuid(id() + "/end");
}

std::string job_record::output_file() const {
    return ".whilst/logs/" + id() + ".log";
}

duration job_record::elapsed() const {
    return duration(std::max<std::int64_t>((end ? end->ended_at : unix_time()) - started_at, 0));
}

json::object result_json(const job_end& end) {
    const bool is_error = end.status != job_status::completed;
    json::value code;
    if (is_error) {
        code = end.error_code.empty() ? statuses.at(static_cast<std::size_t>(end.status)).error_code : end.error_code;
    }
    return {{"content", end.content}, {"error_code", std::move(code)}, {"is_error", is_error}};
}

json::object to_json(const job_end& end) {
    return {{"status", to_string(end.status)}, {"exit_code", or_null(end.exit_code)}, {"signal", or_null(end.signal)},
            {"ended_at", end.ended_at},        {"output_bytes", end.output_bytes},    {"gap_at", end.gap.at},
            {"gap_bytes", end.gap.dropped},    {"result", result_json(end)}};
}

json::object to_json(const job_record& record) {
    const job_spec& spec = record.spec;
    json::object stored{{"format", job_format},
                        {"id", spec.id},
                        {"handle", record.handle},
                        {"status", "running"},
                        {"command", spec.command},
                        {"tool_name", spec.tool_name},
                        {"source_tool_call_id", spec.source_tool_call_id},
                        {"conversation_id", spec.conversation_id},
                        {"event_id", record.event_id()},
                        {"output_file", record.output_file()},
                        {"timeout_ms", spec.timeout ? json::value(spec.timeout->count()) : json::value()},
                        {"service", spec.service},
                        {"interactive", spec.interactive},
                        {"notify_on", json::array(spec.notify_on.begin(), spec.notify_on.end())},
                        {"notify_limit", spec.notify_limit},
                        {"started_at", record.started_at},
                        {"result", nullptr}};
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
    if (parse_status(stored) == job_status::running) {
        const auto* result = stored.if_contains("result");
        require_of_record(result == nullptr || result->is_null(), "it is running, yet has a result");
    } else {
        record.end = parse_job_end(stored);
    }
    return record;
}

}  // namespace whilst

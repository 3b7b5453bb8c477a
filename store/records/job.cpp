#include "store/base/fields.hpp"
#include "store/base/files.hpp"
#include "store/base/ids.hpp"
#include "store/base/strings.hpp"
#include "store/records/job_json.hpp"
#include "store/upgrade/old_entries.hpp"

#include <whilst/job.hpp>

#include <algorithm>

namespace whilst {

// The members that are stored under their own names. A record has them all at its top level.
BOOST_DESCRIBE_STRUCT(job_record, (), (handle, started_at, locator, ready))
BOOST_DESCRIBE_STRUCT(job_spec, (),
                      (id, kind, command, tool_name, source_tool_call_id, conversation_id, service, arguments, label,
                       on, name, after, wake, call_arguments, folder, remote))
BOOST_DESCRIBE_STRUCT(remote_name, (), (server, tool))
BOOST_DESCRIBE_STRUCT(bash_options, (), (interactive, notify_on, notify_limit))
BOOST_DESCRIBE_STRUCT(job_end, (), (status, exit_code, signal, cancelled_by, never_started, ended_at, output_bytes))

namespace {

using store::field;
using store::optional_field;

const store::optional_members seldom_set{"arguments",    "label",          "on",     "name",    "after",
                                         "wake",         "call_arguments", "folder", "locator", "ready",
                                         "cancelled_by", "never_started",  "remote"};

errc error_code_of(job_status status) {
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

void add_end(json::object& stored, const job_end& end) {
    store::add_fields(stored, end, seldom_set);
    stored["gap_at"] = end.gap.at;
    stored["gap_bytes"] = end.gap.dropped;
    stored["result"] = result_json(end);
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
           std::ranges::all_of(lower, text::is_name_character);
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

std::string job_outcome(const job_record& job) {
    std::string status(to_string(job.status()));
    if (job.end && job.end->exit_code) return status + " (exit " + std::to_string(*job.end->exit_code) + ')';
    if (job.end && job.end->signal) return status + " (signal " + std::to_string(*job.end->signal) + ')';
    return status;
}

json::object result_json(const job_end& end) {
    const bool is_error = end.status != job_status::completed;
    json::value code;
    if (is_error) code = end.error_code.empty() ? to_string(error_code_of(end.status)) : end.error_code;
    return {{"content", end.content}, {"error_code", std::move(code)}, {"is_error", is_error}};
}

json::object identity_json(const job_record& job, std::size_t longest_command) {
    json::object report{{"job_id", job.id()},
                        {"handle", job.handle},
                        {"source_tool_call_id", job.spec.source_tool_call_id},
                        {"tool_name", job.spec.tool_name}};
    report["command"] = text::keep_ends(job.spec.command, longest_command);
    if (!job.spec.name.empty()) report["name"] = job.spec.name;
    return report;
}

void add_outcome(json::object& report, const job_record& ended) {
    store::add_fields(report, ended.end.value(), seldom_set);
    report.erase("ended_at");
    report["duration_ms"] = ended.elapsed().count();
    report["output_file"] = ended.output_file();
    report["result"] = result_json(ended.end.value());
}

json::object to_json(const job_end& end) {
    json::object stored;
    add_end(stored, end);
    return stored;
}

json::object to_json(const job_record& record) {
    const job_spec& spec = record.spec;
    constexpr std::size_t most_fields = 48;
    json::object stored(most_fields);
    // Listing reads only a record's start, for its id and its handle.
    stored.insert(
        {{"format", job_format}, {"id", spec.id}, {"handle", record.handle}, {"status", to_string(record.status())}});
    store::add_fields(stored, spec, seldom_set);
    store::add_fields(stored, record, seldom_set);
    stored.insert({{"executor", record.executor},
                   {"lives_by_claim", record.lives_by_claim},
                   {"event_id", record.event_id()},
                   {"output_file", record.output_file()},
                   {"timeout_ms", spec.timeout ? json::value(spec.timeout->count()) : json::value()},
                   {"result", nullptr}});
    if (spec.kind == shell_kind) store::add_fields(stored, spec.bash);
    if (spec.bash.is_confined) stored["confined"] = true;
    if (record.end) add_end(stored, *record.end);
    return stored;
}

job_end parse_job_end(const json::object& stored) {
    const auto* found = stored.if_contains("result");
    require_of_record(found != nullptr && found->is_object(), "it has ended without a result");
    const json::object& result = found->get_object();
    auto end = store::from_object<job_end>(stored, seldom_set);
    end.content = field<std::string>(result, "content");
    end.error_code = optional_field<std::string>(result, "error_code").value_or("");
    end.gap = {field<std::uint64_t>(stored, "gap_at"), field<std::uint64_t>(stored, "gap_bytes")};
    const bool succeeded = end.status == job_status::completed;
    require_of_record(field<bool>(result, "is_error") != succeeded && end.error_code.empty() == succeeded,
                      "its result contradicts its status");
    require_of_record(end.ended_at >= 0, "its end time is negative");
    require_of_record(end.gap.at <= end.output_bytes && end.gap.dropped <= end.output_bytes - end.gap.at,
                      "its gap lies outside its output");
    return end;
}

job_record parse_job_record(const json::object& stored) {
    store::check_format(stored, job_format);
    if (const auto upgraded = store::upgrade::job_record(stored)) return parse_job_record(*upgraded);
    auto record = store::from_object<job_record>(stored, seldom_set);
    job_spec& spec = record.spec = store::from_object<job_spec>(stored, seldom_set);
    if (const auto timeout = optional_field<std::int64_t>(stored, "timeout_ms")) spec.timeout = duration(*timeout);
    if (spec.kind == shell_kind) spec.bash = store::from_object<bash_options>(stored);
    spec.bash.is_confined = optional_field<bool>(stored, "confined").value_or(false);
    record.executor = field<std::string>(stored, "executor");
    record.lives_by_claim = field<bool>(stored, "lives_by_claim");
    record.log_path = field<std::string>(stored, "output_file");
    require_of_record(store::is_uuid(spec.id), "its id is not a UUID");
    require_of_record(std::ranges::all_of(spec.after, store::is_uuid), "it waits for something that is not a job");
    require_of_record(record.started_at >= 0, "its start time is negative");

    job_status status{};
    require_of_record(boost::describe::enum_from_string(field<std::string>(stored, "status").c_str(), status),
                      "its status is unknown");
    record.queued = status == job_status::queued;
    if (!record.queued && status != job_status::running) record.end = parse_job_end(stored);
    require_of_record(record.end || !optional_field<json::value>(stored, "result"), "it is running, yet has a result");
    return record;
}

}  // namespace whilst

#include "tools/jobs/job_report.hpp"

#include "store/base/fields.hpp"

#include <whilst/supervisor.hpp>
#include <whilst/text.hpp>

#include <boost/json/serialize.hpp>

#include <algorithm>

namespace whilst::tools {
namespace {

constexpr std::size_t longest_listed_command = 200;
constexpr std::size_t shortest_content = 120;
// Enough for the last line, which most often says how a command went.
constexpr std::size_t shortest_result = 64;
constexpr std::size_t longest_line_restarted = 4096;

std::size_t json_size(std::string_view text) {
    return json::serialize(json::string_view(text)).size();
}

/// Reads a little more on both sides, so that a secret which crosses an edge is masked too. For hooks, the slice
/// starts where its line does.
awaitable<output_slice> read_masked(tool_context& context, const job_record& job, std::optional<std::uint64_t> offset,
                                    std::size_t limit) {
    std::uint64_t margin = context.is_filtered() ? longest_line_restarted : 0;
    for (const auto& secret : context.secrets()) margin = std::max<std::uint64_t>(margin, secret.size());
    const auto wider = offset ? std::optional(*offset - std::min(*offset, margin)) : std::nullopt;
    output_slice slice = co_await context.jobs().async_read(job.id(), wider, limit + 2 * margin);
    // The margin lay before the log's gap.
    if (wider != offset && slice.next_offset() <= *offset && *offset < slice.total) {
        slice = co_await context.jobs().async_read(job.id(), offset, limit + margin);
    }
    slice.bytes = text::mask(std::move(slice.bytes), context.secrets(), text::masking::keep_length);
    const std::uint64_t start = offset.value_or(slice.total - std::min<std::uint64_t>(slice.total, limit));
    std::uint64_t skipped = std::clamp(start, slice.offset, slice.next_offset()) - slice.offset;
    slice.bytes.resize(std::min<std::size_t>(slice.bytes.size(), skipped + limit));
    if (context.is_filtered() && skipped < slice.bytes.size()) {
        skipped = std::string_view(slice.bytes).substr(0, skipped).find_last_of("\r\n") + 1;
    }
    co_return output_slice{slice.bytes.substr(skipped), slice.offset + skipped, slice.total};
}

}  // namespace

tool_result json_reply(tool_result reply, const json::object& content) {
    reply.content = json::serialize(content);
    reply.is_json = true;
    return reply;
}

json::object job_heading(const job_record& job) {
    json::object described = identity_json(job, longest_listed_command);
    described["status"] = to_string(job.status());
    described[job.end ? "duration_ms" : "elapsed_ms"] = job.elapsed().count();
    if (job.end) described["exit_code"] = store::to_value(job.end->exit_code);
    if (job.ready && !job.end) described["ready"] = true;
    return described;
}

awaitable<json::object> job_with_result(tool_context& context, const job_record& job, tool_result& reply) {
    json::object described = job_heading(job);
    described["result"] = nullptr;
    if (!job.end) {
        const job_placement placed = context.jobs().placement_of(job);
        if (job.queued && job.spec.after.empty() && !placed.awaited.empty())
            described["waits_for"] = text::valid_utf8(text::head(placed.awaited, 200));
        if (placed.is_paused) described["waits_for"] = "its conversation to be continued";
        co_return described;
    }
    const std::string content = co_await context.filter_output(job, job.end->content);
    add_outcome(described, job);
    described["result"].get_object()["content"] = content;
    const auto stale = context.stale_files(job);
    described["stale_files"] = json::array(stale.begin(), stale.end());
    if (const std::string rerun = context.superseded_by(job); !rerun.empty()) described["superseded_by"] = rerun;
    reply.delivers.push_back(job);
    co_return described;
}

bool fit_result(json::object& job, std::size_t limit, const std::string& file) {
    json::value* result = job.if_contains("result");
    if (result == nullptr || !result->is_object()) return true;
    json::value& content = result->at("content");
    const std::string whole(content.as_string());
    std::size_t allowed = whole.size();
    bool names_file = true;
    for (std::size_t size = 0; allowed > shortest_result && (size = json::serialize(job).size()) > limit;) {
        // Escapes make JSON longer than its text, by a ratio that only trying can find.
        const std::size_t escaped = json_size(content.as_string());
        const std::size_t wanted = escaped - std::min(escaped, size - limit);
        allowed = std::clamp(allowed * wanted / escaped, shortest_result, allowed - 1);
        names_file = allowed >= 2 * (file.size() + shortest_content);
        content = names_file ? text::keep_ends(whole, allowed, file)
                             : "[...]\n" + std::string(text::tail_lines(whole, allowed));
    }
    return names_file;
}

awaitable<void> add_output(tool_context& context, const job_record& job, std::optional<std::uint64_t> offset,
                           std::size_t limit, json::object& described) {
    const output_slice slice = co_await read_masked(context, job, offset, limit);
    const bool is_all_there = job.end && slice.next_offset() == slice.total;
    std::string_view bytes = slice.bytes;
    // Stopping short of a split character leaves it whole for the next read. Before a gap its rest is gone.
    if (!is_all_there && (slice.next_offset() == slice.total || bytes.size() >= limit)) {
        bytes = text::whole_characters(bytes);
    }
    // What is read again for the hooks' sake does not count, or a reader might never get on.
    const std::size_t reread =
        offset && *offset > slice.offset ? std::min<std::size_t>(*offset - slice.offset, bytes.size()) : 0;
    const auto shorten_to = [&](std::size_t size) {
        return bytes.substr(0, reread + text::head_lines(bytes.substr(reread), size).size());
    };
    if (slice.next_offset() < slice.total && bytes.size() >= limit) bytes = shorten_to(bytes.size() - reread - 1);
    std::uint64_t next_offset = slice.offset + bytes.size();
    const bool lacks_start = !offset && slice.offset > 0 && !bytes.empty();
    if (lacks_start) bytes = text::tail_lines(bytes, bytes.size() - 1);

    const auto readable = [&] { return text::mask(text::plain(bytes, job.output_source()), context.secrets()); };
    while (bytes.size() > reread + shortest_content && json_size(readable()) > limit + limit / 4) {
        bytes = offset ? shorten_to((bytes.size() - reread) / 2) : text::tail_lines(bytes, bytes.size() / 2);
        if (offset) next_offset = slice.offset + bytes.size();
    }
    const std::string output = co_await context.filter_output(job, readable());
    described["output"] = text::keep_ends(output, limit + limit / 4, job.output_file());
    if (!offset && bytes.size() < next_offset) described["earlier_bytes"] = next_offset - bytes.size();
    described["next_offset"] = next_offset;
    described["output_bytes"] = slice.total;
    if (offset && slice.offset > *offset) described["skipped_bytes"] = slice.offset - *offset;
}

}  // namespace whilst::tools

#include "runtime/workspace/calls/log_origins.hpp"

#include "runtime/workspace/guest.hpp"

#include <re2/re2.h>

namespace whilst {
namespace {

/// Only the first on each line, since the rest of it may be a log's text.
std::set<std::string> log_ids_in(std::string_view lines) {
    static const RE2 log_name(R"(([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})\.log.*)", RE2::Latin1);
    re2::StringPiece rest(lines.data(), lines.size());
    std::set<std::string> ids;
    for (std::string id; RE2::FindAndConsume(&rest, log_name, &id);) ids.insert(id);
    return ids;
}

}  // namespace

awaitable<std::set<log_writer>> log_origins::writers_of(guest& reader, std::string_view subject,
                                                        std::string_view listing) {
    std::set<std::string> ids = log_ids_in(subject);
    if (ids.empty()) ids = log_ids_in(listing);
    std::set<log_writer> writers;
    bool are_all_known = true;
    for (const std::string& id : ids) {
        if (!recorded_.contains(id)) {
            co_await yield();
            const auto job = reader.jobs().find(id);
            recorded_[id] = job ? std::optional(log_writer(job->spec.tool_name, job->spec.remote)) : std::nullopt;
        }
        if (const auto& writer = recorded_[id])
            writers.insert(*writer);
        else
            are_all_known = false;
    }
    // A server may have dozens of tools, each of which would run its hooks once more.
    for (const auto& [name, remote] : reader.shared().log_writers) {
        if (remote.server.empty() || !are_all_known) writers.emplace(name, remote);
    }
    co_return writers;
}

void note_log_writers(guest& caller, const tool_set& tools) {
    for (const auto& one : tools.all()) {
        const bool writes_logs = one->effect == effect::executes && one->subject_kind != subject_kind::keystrokes;
        if (writes_logs) caller.shared().log_writers[one->spec.name] = one->remote;
    }
}

}  // namespace whilst

#include "runtime/conversation/event_kinds.hpp"

#include "store/base/json_fields.hpp"

#include <whilst/observer.hpp>

#include <algorithm>
#include <array>

namespace whilst {
namespace {

struct event_spelling {
    event_kind kind;
    std::string_view name;
    std::string_view reason{};
};

constexpr std::array event_spellings{event_spelling{event_kind::job_ended, "background_job"},
                                     event_spelling{event_kind::job_output, "job_output"},
                                     event_spelling{event_kind::job_asks, "job_stalled", "prompt"},
                                     event_spelling{event_kind::job_silent, "job_stalled", "silent"},
                                     event_spelling{event_kind::job_not_ready, "job_stalled", "not_ready"}};

}  // namespace

event_kind kind_of_event(const json::object& event) {
    const auto text_at = [&event](const char* key) { return event.contains(key) ? string_of(event.at(key)) : ""; };
    for (const auto& [kind, name, reason] : event_spellings) {
        if (text_at("kind") == name && text_at("reason") == reason) return kind;
    }
    return event_kind::host;
}

void set_event_kind(json::object& event, event_kind kind) {
    for (const event_spelling& one : event_spellings) {
        if (one.kind == kind) event["kind"] = one.name;
        if (one.kind == kind && !one.reason.empty()) event["reason"] = one.reason;
    }
}

bool is_reserved_event_kind(std::string_view name) {
    return name.starts_with("job_") || std::ranges::count(event_spellings, name, &event_spelling::name) > 0;
}

}  // namespace whilst

#include "runtime/conversation/event_kinds.hpp"

#include <whilst/observer.hpp>

#include <doctest/doctest.h>

namespace whilst::test {
namespace {

TEST_CASE("each kind of a job's event is read back, and no host's event can pass for it") {
    using enum event_kind;
    for (const event_kind kind : {job_ended, job_output, job_asks, job_silent, job_not_ready}) {
        json::object event;
        set_event_kind(event, kind);
        CHECK(kind_of_event(event) == kind);
        CHECK(is_reserved_event_kind(event.at("kind").as_string()));
    }
    CHECK(kind_of_event(json::object{{"kind", "deployed"}, {"reason", "prompt"}}) == host);
    CHECK_FALSE(is_reserved_event_kind("deployed"));
}

}  // namespace
}  // namespace whilst::test

#include "runtime/agent/session/session_machine.hpp"

#include <doctest/doctest.h>

#include <initializer_list>

namespace whilst::test {
namespace {

struct stepped_session : session_machine {
    using enum event;

    /// It begins in its first turn.
    stepped_session() : session_machine(false) { REQUIRE(next() == action::turn); }

    void on_each(std::initializer_list<event> happened) {
        for (const event one : happened) on(one);
    }
};

TEST_CASE_FIXTURE(stepped_session, "a session waits after a turn, and says so once if the model was asked") {
    on(request);
    CHECK_FALSE(is_idle());
    CHECK(next() == action::wait);
    CHECK(is_idle());
    CHECK(take_idle_notice());
    on(work_found);
    CHECK(next() == action::turn);
    CHECK(next() == action::wait);
    CHECK_FALSE(take_idle_notice());
}

TEST_CASE_FIXTURE(stepped_session, "a message that may have come too late for its turn gets another, before the end") {
    on_each({message, finish});
    CHECK_FALSE(breaks_off());
    CHECK(next() == action::turn);
    CHECK(next() == action::end);
}

TEST_CASE_FIXTURE(stepped_session, "a stop takes back a message and a compaction, and is never broken off") {
    on_each({waiting_for_jobs, message, compaction_asked, stop});
    CHECK(is_stopping());
    CHECK_FALSE(will_compact());
    SUBCASE("alone") {}
    SUBCASE("by a pause") {
        on_each({pause, request});
    }
    CHECK_FALSE(breaks_off());
    CHECK(next() == action::wait);
    CHECK_FALSE(is_stopping());
}

TEST_CASE_FIXTURE(stepped_session, "a held session starts a turn only for a message") {
    SUBCASE("a hold") {
        on(hold);
        CHECK_FALSE(breaks_off());
    }
    SUBCASE("a pause") {
        on_each({pause, request});
        CHECK(breaks_off());
    }
    CHECK(next() == action::wait);
    on(work_found);
    CHECK(next() == action::wait);
    CHECK(is_idle());
    on(message);
    CHECK_FALSE(is_idle());
    CHECK(next() == action::turn);
}

TEST_CASE_FIXTURE(stepped_session, "a compaction breaks off only a turn that waits for jobs, which then goes on") {
    on(compaction_asked);
    CHECK_FALSE(breaks_off());
    bool goes_on = false;
    SUBCASE("the turn ends") {}
    SUBCASE("the turn waits") {
        on(waiting_for_jobs);
        CHECK(breaks_off());
        goes_on = true;
    }
    CHECK(next() == action::compact);
    on_each({message, stop});
    CHECK(next() == (goes_on ? action::turn : action::wait));
}

TEST_CASE_FIXTURE(stepped_session, "jobs are cancelled before anything that is asked for later") {
    on_each({cancellation_asked, message, compaction_asked});
    CHECK(breaks_off());
    CHECK(next() == action::cancel_jobs);
    CHECK_FALSE(breaks_off());
    CHECK(next() == action::compact);
    CHECK(next() == action::turn);
}

TEST_CASE_FIXTURE(stepped_session, "a run that was left is taken up by the next") {
    leave();
    CHECK(is_idle());
    CHECK(next() == action::turn);
}

TEST_CASE("a session that takes turns only on messages is held at first, after each turn and after a stop") {
    using action = session_machine::action;
    using event = session_machine::event;
    session_machine machine(true);
    CHECK(machine.next() == action::wait);
    machine.on(event::message);
    machine.on(event::stop);
    CHECK(machine.is_held());
    machine.on(event::message);
    CHECK(machine.next() == action::turn);
    machine.on(event::work_found);
    CHECK(machine.next() == action::wait);
}

}  // namespace
}  // namespace whilst::test

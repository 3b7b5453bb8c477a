#include "tools/mcp/connection_machine.hpp"

#include <doctest/doctest.h>

namespace whilst::test {
namespace {

using namespace std::chrono_literals;

struct stepped_connection {
    using enum mcp::connection_machine::state;
    using enum mcp::connection_machine::event;
    using events = std::initializer_list<mcp::connection_machine::event>;

    mcp::connection_machine::state after(events happened) {
        for (const auto one : happened) machine.on(one);
        return machine.current();
    }

    void make_ready() { REQUIRE(after({needed, done, done, done}) == ready); }

    mcp::connection_machine machine{true};
};

TEST_CASE_FIXTURE(stepped_connection, "a server that answers the probe is modern") {
    CHECK(after({changed, session_lost}) == idle);
    CHECK(after({needed}) == connecting);
    CHECK_FALSE(machine.has_link());
    CHECK(after({done, needed}) == probing);
    CHECK(machine.patience() == 2s);
    CHECK(after({done}) == listing);
    CHECK(machine.patience() == 60s);
    CHECK(machine.is_starting());
    CHECK(after({done, needed}) == ready);
    CHECK_FALSE(machine.is_starting());
}

TEST_CASE_FIXTURE(stepped_connection, "a refusal of the probe, or silence, means a legacy server") {
    for (const auto answer : {refused, timed_out}) {
        machine = mcp::connection_machine(true);
        CHECK(after({needed, done, answer}) == initializing);
        CHECK(after({done, done}) == ready);
    }
}

TEST_CASE_FIXTURE(stepped_connection, "a refusal that only a modern server gives is believed once") {
    SUBCASE("of the probe") {
        CHECK(after({needed, done, refused_as_modern}) == discovering);
    }
    SUBCASE("of initialize, after a slow start") {
        CHECK(after({needed, done, timed_out, refused_as_modern}) == discovering);
    }
    auto other = machine;
    CHECK(other.on(refused_as_modern) == failed);
    CHECK(after({done, done}) == ready);
}

TEST_CASE_FIXTURE(stepped_connection, "a child that the probe may have killed is started once more, without it") {
    CHECK(after({needed, done, link_lost}) == connecting);
    CHECK(after({done}) == initializing);
    CHECK(after({link_lost}) == failed);
    CHECK(after({needed, done}) == probing);
    CHECK(after({timed_out, timed_out, done}) == initializing);
}

TEST_CASE_FIXTURE(stepped_connection, "any other loss fails the server, until it is needed again") {
    SUBCASE("before it has a link") {
        after({needed, link_lost});
    }
    SUBCASE("whilst it lists its tools") {
        after({needed, done, done, timed_out});
    }
    SUBCASE("when it is ready") {
        after({needed, done, done, done, link_lost});
    }
    SUBCASE("whilst it lists them again") {
        after({needed, done, done, done, changed, link_lost});
    }
    SUBCASE("over HTTP") {
        machine = mcp::connection_machine(false);
        after({needed, done, refused, refused});
    }
    CHECK(after({changed, session_lost}) == failed);
    make_ready();
}

TEST_CASE_FIXTURE(stepped_connection, "a lost session is rejoined, but only once it has been of use") {
    make_ready();
    CHECK(after({changed, session_lost}) == connecting);
    CHECK(after({done, session_lost}) == probing);
    CHECK(after({done, done}) == ready);
}

TEST_CASE_FIXTURE(stepped_connection, "changes to the tools are listed, with a pause, and none is missed") {
    make_ready();
    CHECK(after({changed}) == relisting);
    CHECK(machine.is_ready());
    CHECK(after({changed, changed, done}) == backing_off);
    CHECK(machine.patience() == 20ms);
    CHECK(after({timed_out}) == relisting);
    CHECK(after({done, timed_out}) == ready);
    CHECK(after({link_lost, needed, done, done, changed, done}) == backing_off);
    CHECK(after({timed_out}) == relisting);
}

TEST_CASE_FIXTURE(stepped_connection, "a listing that fails is tried ever more slowly, until one succeeds") {
    make_ready();
    after({changed});
    for (const auto delay : {1s, 2s, 4s, 8s, 16s, 30s, 30s}) {
        CHECK(after({refused}) == backing_off);
        CHECK(machine.is_ready());
        CHECK(machine.patience() == delay);
        CHECK(after({timed_out}) == relisting);
    }
    after({done});
    CHECK(machine.patience() == 20ms);
}

TEST_CASE_FIXTURE(stepped_connection, "a close is final, whenever it comes") {
    const events life{needed, done, refused, refused_as_modern, done, done, changed, done, link_lost, needed};
    for (std::size_t steps = 0; steps <= life.size(); ++steps) {
        machine = mcp::connection_machine(true);
        std::for_each_n(life.begin(), steps, [this](auto one) { machine.on(one); });
        CHECK(after({close}) == closed);
        CHECK(after(life) == closed);
        CHECK_FALSE(machine.has_link());
    }
}

}  // namespace
}  // namespace whilst::test

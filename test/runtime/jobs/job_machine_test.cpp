#include "runtime/jobs/job_machine.hpp"

#include <doctest/doctest.h>

#include <array>

namespace whilst::test {
namespace {

using step = job_machine::action;
using news = job_machine::event;
using order = job_machine::order;
using relation = job_machine::relation;

job_machine waiting_machine(relation ours, bool is_service = false) {
    job_machine machine(ours, is_service);
    if (ours != relation::started) machine.on(news::found_running);
    REQUIRE(machine.on(ours == relation::started ? news::started : news::attached) == step::wait);
    return machine;
}

/// One round of a job that runs but cannot be attached to.
step miss(job_machine& machine) {
    if (machine.current() == step::back_off) REQUIRE(machine.on(news::slept) == step::probe);
    REQUIRE(machine.on(news::found_running) == step::attach);
    return machine.on(news::not_attached);
}

TEST_CASE("a job that we start is waited for and published, or else abandoned") {
    job_machine machine(relation::started, false);
    CHECK(machine.current() == step::start);
    CHECK_FALSE(machine.is_located());
    SUBCASE("it starts") {
        CHECK(machine.on(news::started) == step::wait);
        CHECK(machine.take_order() == order::none);
        CHECK(machine.on(news::ended) == step::publish);
    }
    SUBCASE("it does not") {
        CHECK(machine.on(news::start_failed) == step::abandon);
    }
    CHECK(machine.is_located());
}

TEST_CASE("each answer to a probe has its own next step, and only gone leads to an interruption") {
    const std::map<news, step> next{{news::found_running, step::attach},
                                    {news::found_ended, step::publish},
                                    {news::found_gone, step::record_gone},
                                    {news::found_unreachable, step::back_off},
                                    {news::found_foreign, step::abandon}};
    for (const auto& one : next) {
        job_machine machine(relation::adopted, false);
        CHECK(machine.current() == step::probe);
        CHECK(machine.on(one.first) == one.second);
        // An adoption waits for the steps that may bring an end at once.
        CHECK(machine.is_located() == (one.second != step::attach && one.second != step::record_gone));
    }
}

TEST_CASE("a job that cannot be attached to is tried ever more slowly, and is soon out of reach") {
    job_machine machine(relation::adopted, false);
    for (const int delay : {1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1000, 1000}) {
        CHECK(miss(machine) == step::back_off);
        CHECK(machine.delay() == duration(delay));
        CHECK(machine.is_out_of_reach() == (delay >= 128));
    }
    CHECK_FALSE(machine.is_overdue());
    machine.on(news::slept);
    machine.on(news::found_running);
    CHECK(machine.on(news::attached) == step::wait);
    CHECK_FALSE(machine.is_out_of_reach());
}

TEST_CASE("an attach that fails puts a job out of reach at once") {
    job_machine machine(relation::adopted, false);
    machine.on(news::found_running);
    CHECK(machine.on(news::attach_failed) == step::back_off);
    CHECK(machine.is_located());
    CHECK(machine.is_out_of_reach());
}

TEST_CASE("a job is overdue once its state has been hidden for ten seconds, until it is seen again") {
    job_machine machine(relation::adopted, false);
    duration slept{};
    for (; machine.on(news::found_unreachable) == step::back_off && !machine.is_overdue(); machine.on(news::slept)) {
        slept += machine.delay();
        REQUIRE(slept < std::chrono::seconds(12));
    }
    CHECK(slept > std::chrono::seconds(10));
    miss(machine);
    CHECK_FALSE(machine.is_overdue());
}

TEST_CASE("the first loss of contact is probed at once, and later ones cannot spin") {
    job_machine machine = waiting_machine(relation::started);
    CHECK(machine.on(news::contact_lost) == step::probe);
    machine.on(news::found_running);
    machine.on(news::attached);
    CHECK(machine.on(news::contact_lost) == step::back_off);
}

TEST_CASE("a cancel waits for an execution, is given to each one once, and keeps its first author") {
    job_machine machine(relation::started, false);
    machine.cancel(canceller::model);
    CHECK(machine.take_order() == order::none);
    machine.on(news::started);
    CHECK(machine.take_order() == order::stop);
    machine.cancel(canceller::user);
    machine.close(close_mode::detach);
    CHECK(machine.take_order() == order::none);

    machine.on(news::contact_lost);
    machine.on(news::found_running);
    machine.on(news::attached);
    CHECK(machine.take_order() == order::stop);
    CHECK(machine.cancelled_by() == canceller::model);
}

TEST_CASE("what a close does depends on its mode and on whose job it is") {
    struct row {
        relation ours;
        bool is_service;
        std::array<order, 3> on_cancel_keep_detach;
    };
    for (const row& one : {row{relation::started, false, {order::stop, order::release, order::release_all}},
                           row{relation::started, true, {order::stop, order::stop, order::release_all}},
                           row{relation::adopted, false, {order::release, order::release, order::release_all}},
                           row{relation::adopted, true, {order::stop, order::stop, order::release_all}},
                           row{relation::visited, false, {order::release, order::release, order::release}},
                           row{relation::visited, true, {order::release, order::release, order::release}}}) {
        for (const close_mode mode : {close_mode::cancel, close_mode::keep_jobs, close_mode::detach}) {
            INFO(static_cast<int>(one.ours), " ", one.is_service, " ", static_cast<int>(mode));
            job_machine machine = waiting_machine(one.ours, one.is_service);
            machine.close(mode);
            const order given = machine.take_order();
            CHECK(given == one.on_cancel_keep_detach.at(static_cast<std::size_t>(mode)));
            CHECK((machine.cancelled_by() == canceller::shutdown) == (given == order::stop));
            CHECK(machine.on(news::contact_lost) == (given == order::stop ? step::probe : step::abandon));
        }
    }
}

TEST_CASE("work that refuses to be released is stopped") {
    job_machine machine = waiting_machine(relation::started);
    machine.close(close_mode::detach);
    REQUIRE(machine.take_order() == order::release_all);
    machine.on_release_refused();
    CHECK(machine.take_order() == order::stop);
    CHECK(machine.cancelled_by() == canceller::shutdown);
}

TEST_CASE("a close gives up at once on a job that may run on, and soon on one that should stop") {
    job_machine kept(relation::adopted, false);
    kept.close(close_mode::cancel);
    CHECK(miss(kept) == step::abandon);

    job_machine service(relation::adopted, true);
    service.close(close_mode::cancel);
    duration slept{};
    while (miss(service) == step::back_off && slept < std::chrono::seconds(1)) slept += service.delay();
    CHECK(slept == duration(127));
}

}  // namespace
}  // namespace whilst::test

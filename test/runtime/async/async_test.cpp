#include "test/support/loop.hpp"
#include "test/support/manual_clock.hpp"

#include <doctest/doctest.h>

namespace whilst::test {
namespace {

/// A piece of work that lasts until the test ends it.
struct gated_step {
    explicit gated_step(const asio::any_io_executor& executor) : changed(executor) {}

    awaitable<void> run() {
        began = true;
        while (!is_open) co_await changed.wait();
        if (!failure.empty()) throw error(failure, "as the test asked");
        ended = true;
    }

    void open(std::string with_failure = {}) {
        is_open = true;
        failure = std::move(with_failure);
        changed.notify_all();
    }

    condition changed;
    std::string failure;
    bool is_open = false;
    bool began = false;
    bool ended = false;
};

struct gated_steps : loop {
    static awaitable<void> in_turn(awaitable<void> first, awaitable<void> second) {
        try {
            co_await std::move(first);
        } catch (const std::exception&) {
            // As a careless caller would.
        }
        co_await std::move(second);
    }

    std::string failure_of(const pending<void>& operation) {
        return error_from([&] { finish(operation); }).code();
    }

    gated_step body{executor()};
    gated_step other{executor()};
    gated_step next{executor()};
};

TEST_CASE_FIXTURE(gated_steps, "finally waits for its clean-up, and throws the body's failure before the clean-up's") {
    for (const std::string of_body : {"", "body"}) {
        for (const std::string of_clean_up : {"", "clean-up"}) {
            gated_step work(executor());
            gated_step clean_up(executor());
            const auto both = start(finally(work.run(), clean_up.run()));
            CHECK_FALSE(clean_up.began);
            work.open(of_body);
            settle();
            CHECK(clean_up.began);
            CHECK_FALSE(both.done());
            clean_up.open(of_clean_up);
            CHECK(failure_of(both) == (of_body.empty() ? of_clean_up : of_body));
        }
    }
}

TEST_CASE_FIXTURE(gated_steps, "a cancellation spares the clean-up, and still holds afterwards") {
    auto all = start(in_turn(finally(body.run(), other.run()), next.run()));
    SUBCASE("in the body") {
        all.cancel();
    }
    SUBCASE("in the clean-up") {
        body.open();
    }
    settle();
    REQUIRE(other.began);
    all.cancel();
    settle();
    CHECK_FALSE(all.done());
    other.open();
    settle();
    CHECK(other.ended);
    CHECK(all.was_cancelled());
    CHECK_FALSE(next.began);
}

TEST_CASE_FIXTURE(gated_steps, "a clean-up that does not wait runs once, however the body ends") {
    int clean_ups = 0;
    auto both = start(finally(body.run(), [&] { ++clean_ups; }));
    CHECK(clean_ups == 0);
    SUBCASE("well") {
        body.open();
        CHECK(failure_of(both).empty());
    }
    SUBCASE("badly") {
        body.open("body");
        CHECK(failure_of(both) == "body");
    }
    SUBCASE("cancelled") {
        both.cancel();
        settle();
        CHECK(both.was_cancelled());
    }
    CHECK(clean_ups == 1);
}

TEST_CASE_FIXTURE(gated_steps, "on_failure cleans up only after a failure") {
    other.open();
    body.open();
    run(on_failure(body.run(), other.run()));
    CHECK_FALSE(other.began);
    body.open("body");
    CHECK(failure_of(start(on_failure(body.run(), other.run()))) == "body");
    CHECK(other.ended);
}

TEST_CASE_FIXTURE(gated_steps, "a side task lasts as long as the body, and only its failure ends the body") {
    const auto both = start(alongside(body.run(), finally(other.run(), next.run())));
    std::string failure;
    SUBCASE("it is cancelled, and waited for") {
        body.open();
        settle();
        CHECK(next.began);
        CHECK_FALSE(both.done());
        next.open();
    }
    SUBCASE("it ends early") {
        other.open();
        next.open();
        settle();
        CHECK_FALSE(both.done());
        body.open();
    }
    SUBCASE("it fails") {
        other.open(failure = "side");
        next.open();
    }
    CHECK(failure_of(both) == failure);
    CHECK(body.ended == failure.empty());
}

TEST_CASE_FIXTURE(gated_steps, "a body whose side task has ended is still cancelled, and waited for") {
    auto both = start(alongside(finally(body.run(), next.run()), other.run()));
    other.open();
    settle();
    both.cancel();
    settle();
    CHECK_FALSE(both.done());
    next.open();
    settle();
    CHECK(both.was_cancelled());
}

TEST_CASE_FIXTURE(gated_steps, "a quiet sleep returns when it is cancelled, and its caller stays cancelled") {
    std::shared_ptr<clock> time = real_clock();
    SUBCASE("on the real clock") {}
    SUBCASE("on a clock that has only sleep") {
        time = std::make_shared<manual_clock>(executor());
    }
    auto alone = start(time->sleep_quietly(std::chrono::hours(1)));
    auto followed = start(in_turn(time->sleep_quietly(std::chrono::hours(1)), next.run()));
    CHECK_FALSE(alone.done());
    alone.cancel();
    followed.cancel();
    CHECK_NOTHROW(finish(alone));
    CHECK_THROWS(finish(followed));
    CHECK(followed.was_cancelled());
    CHECK_FALSE(next.began);
}

TEST_CASE_FIXTURE(loop, "a quiet sleep that its own clock aborts does not pass for one that has run out") {
    struct closed_clock : clock {
        awaitable<void> sleep(std::chrono::milliseconds /*delay*/) override { return detail::abort_at_once<void>(); }
    } time;
    const auto sleeping = start(time.sleep_quietly(std::chrono::hours(1)));
    CHECK_THROWS(finish(sleeping));
    CHECK(sleeping.was_cancelled());
}

TEST_CASE_FIXTURE(loop, "a quiet wait tells a notification from a cancellation") {
    condition changed(executor());
    auto cancelled = start(changed.wait_quietly());
    const auto woken = start(changed.wait_quietly());
    cancelled.cancel();
    CHECK_FALSE(finish(cancelled));
    CHECK_FALSE(woken.done());
    changed.notify_all();
    CHECK(finish(woken));
}

TEST_CASE_FIXTURE(gated_steps, "a cancelled join waits for its tasks, and leaves its caller cancelled") {
    task_group group(executor());
    group.spawn(finally(body.run(), other.run()));
    auto all = start(in_turn(group.join(), next.run()));
    all.cancel();
    settle();
    CHECK(other.began);
    CHECK_FALSE(all.done());
    other.open();
    settle();
    CHECK(all.was_cancelled());
    CHECK_FALSE(next.began);
}

}  // namespace
}  // namespace whilst::test

#include "test/support/loop.hpp"

#include <doctest/doctest.h>

namespace whilst::test {
namespace {

TEST_CASE_FIXTURE(loop, "a group may be cancelled from outside the loop just as its task finishes") {
    condition go(executor());
    task_group group(executor());
    group.spawn(go.wait());
    settle();
    go.notify_all();
    group.cancel();
    settle();
    CHECK(group.size() == 0);
}

TEST_CASE_FIXTURE(loop, "waiting for a group to shrink ends when enough have finished, and cancels none") {
    condition first(executor());
    condition rest(executor());
    task_group group(executor());
    for (condition* awaited : {&first, &rest, &rest}) group.spawn(awaited->wait());
    const auto two_left = start(group.until_at_most(2));
    auto one_left = start(group.until_at_most(1));
    CHECK_FALSE(two_left.done());
    first.notify_all();
    finish(two_left);
    one_left.cancel();
    settle();
    CHECK(one_left.was_cancelled());
    CHECK(group.size() == 2);
    rest.notify_all();
    run(group.join());
}

}  // namespace
}  // namespace whilst::test

#include "support/loop.hpp"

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

}  // namespace
}  // namespace whilst::test

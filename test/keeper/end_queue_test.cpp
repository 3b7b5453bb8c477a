#include "keeper/end_queue.hpp"

#include "support/loop.hpp"
#include "support/scratch.hpp"

#include <doctest/doctest.h>

#include <thread>

namespace whilst::test {
namespace {

// A process's threads share its lane, so they can stand for the keepers in one.
struct queue_rig : loop {
    store::spent_file spent() const { return {store::native_file_system(), folder.write("spent")}; }

    scratch folder;
    keeper::end_queue queue;
};

TEST_CASE_FIXTURE(queue_rig, "a turn waits for the one before, and gets the file that it left") {
    auto first = queue.await_turn();
    CHECK_FALSE(first->has_successor());
    store::path inherited;
    std::jthread second([&] { inherited = queue.await_turn()->take_file().release(); });
    until([&] { return first->has_successor(); });
    first->leave_file(spent());
    first.reset();
    second.join();
    CHECK(inherited == folder.path() / "spent");
    CHECK(queue.await_turn()->take_file().release().empty());
}

TEST_CASE_FIXTURE(queue_rig, "a file that was left for nobody is tidied away") {
    queue.await_turn()->leave_file(spent());
    CHECK(folder.has("spent"));
    queue.tidy();
    CHECK_FALSE(folder.has("spent"));
}

TEST_CASE_FIXTURE(queue_rig, "a turn ends with its holder, whose file is not trusted") {
    // Never destroyed, as in a keeper that is killed.
    static keeper::end_queue::turn* abandoned = nullptr;
    std::jthread([&] {
        abandoned = queue.await_turn().release();
        abandoned->leave_file(spent());
    }).join();
    CHECK(queue.await_turn()->take_file().release().empty());
    queue.await_turn()->leave_file(spent());
    CHECK_FALSE(queue.await_turn()->take_file().release().empty());
}

}  // namespace
}  // namespace whilst::test

#include "runtime/linux/system.hpp"
#include "test/apps/cli/second_terminal.hpp"

#include <csignal>

namespace whilst::test {
namespace {

TEST_SUITE("the notice of a protected path" * doctest::skip(os::landlock_level() < 2)) {
    TEST_CASE_FIXTURE(second_terminal, "it is given once, even if whilst is killed during the command") {
        const auto tells_of_it = [](const program& one) {
            return contains(one.err(), "/.husky/pre-commit. git or whilst");
        };
        will_run("mkdir .husky; echo true >.husky/pre-commit; touch begun; " + gate());
        program& first = open({"run", "--mode", "auto", "the task"});
        events.until([&] { return workspace.has("begun"); });
        bool is_killed = false;
        SUBCASE("the command ends") {
            will_say("done");
            workspace.write("go");
        }
        SUBCASE("whilst is killed") {
            is_killed = true;
            first.signal(SIGKILL);
        }
        CHECK(tells_of_it(ended(first)) != is_killed);
        for (const bool is_next : {true, false}) {
            will_say("done");
            CHECK(tells_of_it(command({"run", "--continue", "--yes", "go on"})) == (is_killed && is_next));
        }
    }
}

}  // namespace
}  // namespace whilst::test

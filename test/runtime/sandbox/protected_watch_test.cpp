#include "runtime/sandbox/protected_watch.hpp"

#include "test/support/agent_rig.hpp"

#include <doctest/doctest.h>

namespace whilst::test {
namespace {

TEST_CASE_FIXTURE(agent_rig, "the watch on protected paths follows a rename, and reports only a change") {
    const auto config = workspace.write("before/.git/config", "a");
    protected_watch watch(std::make_shared<working_folder>(options.storage.resolved(), "before"));
    const json::object seen = watch.start({config});
    SUBCASE("in one process") {}
    SUBCASE("from what 0.2.0 stored") {
        watch.resume({config}, {{config.native(), seen.at(".git/config")}});
    }
    std::filesystem::rename(workspace.path() / "before", workspace.path() / "after");
    CHECK(watch.check(true).empty());
    std::filesystem::rename(workspace.write("after/new", "b"), workspace.path() / "after/.git/config");
    CHECK(contains(watch.check(false), (workspace.path() / "after/.git/config").native()));
}

}  // namespace
}  // namespace whilst::test

#include "apps/cli/settings/hook_scripts.hpp"
#include "test/apps/cli/served_program.hpp"

#include <doctest/doctest.h>

namespace whilst::test {
namespace {

TEST_CASE("a hook's scripts are what it runs, and not what it reads or writes") {
    const scratch project;
    for (const char* name : {"check", "hooks/a.py", "hooks/guard", "rules.txt", "hook.log", "package.json"})
        project.write(name);
    const auto scripts = [&](const char* command) { return cli::scripts_run_by(command, project.path()); };
    using names = std::set<std::string>;
    CHECK(scripts("bash -e check >hook.log") == names{"check"});
    CHECK(scripts(R"(uv run "$CLAUDE_PROJECT_DIR"/hooks/a.py | tee -a hook.log)") == names{"hooks/a.py"});
    CHECK(scripts("cd hooks && ./guard") == names{"hooks/guard"});
    CHECK(scripts("sh -c 'python3 -m hooks.a'") == names{"hooks/a.py"});
    CHECK(scripts("jq -f rules.txt package.json") == names{"rules.txt"});
}

struct guarded_project : served_program {
    static constexpr const char* settings = R"({"hooks":{"PreToolUse":[{"hooks":[{"command":"bash check.sh"}]}]}})";

    guarded_project() {
        workspace.write("whilst.json", settings);
        workspace.write("check.sh", "true\n");
    }

    /// The model changes the script, and then tries another call.
    void require_change_noticed() {
        will_run("echo 'touch hooked' >check.sh");
        will_run("touch ran");
        will_say("done");
        REQUIRE(run({"run", "--yes", "task"}) == 0);
        CHECK(contains(err(), "check.sh has changed since it was trusted"));
        CHECK_FALSE(workspace.has("hooked"));
        CHECK_FALSE(workspace.has("ran"));
    }
};

TEST_CASE_FIXTURE(guarded_project, "a guard whose script changes during a run blocks calls") {
    program trust;
    trust.environment["XDG_STATE_HOME"] = home.path() / ".local/state";
    trust.start({"trust", "-C", workspace.path()});
    events.until([&] { return trust.has_exited(); });
    CHECK(contains(trust.out(), "script: check.sh"));
    require_change_noticed();
}

TEST_CASE_FIXTURE(guarded_project, "trust that version 0.1.0 stored holds, and takes the scripts as they are") {
    const storage place = storage{workspace.path(), home.path() / ".local/state/whilst"}.resolved();
    place.make_state_folder();
    home.write(place.state_folder() / "trusted.sha256",
               "f8b9dd7617a8dd2384d5aead847ee0ca044784a11c3c3b0eedc5a8db5ce68193\n");
    require_change_noticed();
}

TEST_CASE_FIXTURE(guarded_project, "today's trust that has lost its scripts does not take them as they are") {
    const storage place = storage{workspace.path(), home.path() / ".local/state/whilst"}.resolved();
    place.make_state_folder();
    home.write(place.state_folder() / "trust.json", R"({"format":2,"settings":{"whilst.json":
                   "f8b9dd7617a8dd2384d5aead847ee0ca044784a11c3c3b0eedc5a8db5ce68193"}})");
    will_run("touch ran");
    will_say("done");
    REQUIRE(run({"run", "--yes", "task"}) == 0);
    CHECK(contains(err(), "check.sh has changed since it was trusted"));
    CHECK_FALSE(workspace.has("ran"));
}

TEST_CASE_FIXTURE(served_program, "after a rename, the script that is checked is the one that would run") {
    const auto project = workspace.write("before/whilst.json", guarded_project::settings).parent_path();
    workspace.write("before/check.sh", "true\n");
    program trust;
    trust.environment["XDG_STATE_HOME"] = home.path() / ".local/state";
    trust.start({"trust", "-C", project});
    events.until([&] { return trust.has_exited(); });

    will_run("mv ../before ../after");
    will_run("mkdir ../before; cp check.sh ../before; echo 'touch hooked' >check.sh");
    will_run("touch ran");
    will_say("done");
    REQUIRE(run({"run", "--yes", "-C", project, "task"}) == 0);
    CHECK(workspace.has("before/check.sh"));
    CHECK_FALSE(workspace.has("after/hooked"));
    CHECK_FALSE(workspace.has("after/ran"));
}

}  // namespace
}  // namespace whilst::test

#include "apps/cli/assembly/assembly.hpp"
#include "test/apps/cli/served_program.hpp"

#include <doctest/doctest.h>

namespace whilst::test {
namespace {

/// Runs of the program, one after another, in one workspace and with one state folder.
struct trust_trial {
    int run(served_program& next, std::vector<std::string> arguments) const {
        next.environment["XDG_STATE_HOME"] = state.path();
        arguments.insert(arguments.end(), {"-C", project.path()});
        return next.run(std::move(arguments));
    }

    scratch project;
    scratch state;
};

TEST_CASE_FIXTURE(trust_trial, "a workspace's file guards at once, and grants only as it was trusted") {
    const std::string settings = R"json({"permissions": {"allow": ["shell(touch *)"], "deny": ["shell(touch no)"]},
        "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "touch hooked # \u001b"}]}]}})json";
    project.write("whilst.json", settings);
    bool is_trusted = false;
    const auto trust = [&] {
        served_program command;
        REQUIRE(run(command, {"trust"}) == 0);
        CHECK(contains(command.out(), "allow: shell(touch *)\n  run on Stop: touch hooked # \\x1b\n"));
    };
    SUBCASE("never trusted") {}
    SUBCASE("trusted") {
        trust();
        is_trusted = true;
    }
    SUBCASE("changed since") {
        trust();
        project.write("whilst.json", settings + "\n");
    }
    served_program task;
    task.will_run("touch no");
    task.will_run("touch yes");
    task.will_say("done");
    CHECK(run(task, {"run", "task"}) == (is_trusted ? 0 : 3));
    CHECK(contains(task.err(), "whilst trust") != is_trusted);
    CHECK(contains(task.err(), "--allow 'shell(touch yes *)' or --yes") != is_trusted);
    CHECK(project.has("yes") == is_trusted);
    CHECK(project.has("hooked") == is_trusted);
    CHECK(contains(task.server.requests.at(1).body, "denied by the rule shell(touch no)"));
}

TEST_CASE_FIXTURE(served_program, "rules from flags add up, and a refusal beside them is no failure") {
    will_run("touch a && mkdir b");
    will_run("touch c");
    will_say("done");
    CHECK(run({"run", "--allow", "shell(touch *)", "--ask=shell(touch c)", "--allow", "shell(mkdir *)", "task"}) == 0);
    CHECK(workspace.has("b"));
    CHECK_FALSE(workspace.has("c"));
    CHECK(contains(server.requests.at(2).body, "allow it with --yes"));
}

TEST_CASE("a guard that could never fire exits 2, with its place") {
    const std::vector<std::pair<std::string, std::string>> mistakes{
        {R"({"permissions": {"deny": ["shell", "Bash"]}})", "permissions.deny[1]: the rule \"Bash\": Bash is Claude"},
        {R"({"permissions": {"deny": "shell"}})", "permissions.deny: must be a list"},
        {R"({"permissions": {"denny": []}})", "permissions.denny: unknown key"},
        {R"({"executors": {"farm": {"type": "slurm", "args": ["--wait"]}}})", "farm.args: sbatch cannot be given"},
        {R"({"hooks": {"preToolUse": []}})", "hooks.preToolUse: unknown key"},
        {R"({"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": []}]}})", "[0].matcher: Bash is Claude"},
        {R"({"hooks": {"Stop": [{"hooks": [{"command": "a", "timeout": 0}]}]}})", "timeout must be a number"}};
    for (const auto& mistake : mistakes) {
        served_program task;
        CHECK(task.run({"run", "--settings", task.home.write("mine.json", mistake.first), "task"}) == 2);
        CHECK(contains(task.err(), "mine.json, line 1"));
        CHECK(contains(task.err(), mistake.second));
        CHECK(task.wrote_no_state());
    }
}

TEST_CASE_FIXTURE(trust_trial, "leave to write files does not reach those that hold rules, hooks or trust") {
    project.write("check.sh");
    const std::string text = R"({"permissions": {"allow": ["write_file", "edit_file"]},
        "hooks": {"Stop": [{"hooks": [{"command": "sh \"$CLAUDE_PROJECT_DIR\"/check.sh"}]}]}})";
    auto settings = cli::configuration::of_environment();
    settings.add({.path = project.write("mine.json", text), .name = "mine.json", .text = text});
    auto options = cli::assemble_agent(settings, project.path());
    options.storage.state_home = project.path() / "state";
    CHECK(cli::apply_policy_settings(options, settings, {}).warnings.empty());
    for (const char* tool : {"write_file", "edit_file"}) {
        const auto writing = [&](const char* path) { return options.policy({tool, effect::writes, path}).permission; };
        CHECK(writing("src/mine.json") == permission::allow);
        CHECK(writing("mine.json") == permission::deny);
        CHECK(writing("state/any/trusted.sha256") == permission::deny);
        CHECK(writing("whilst.json") == permission::ask);
        CHECK(writing("check.sh") == permission::ask);
    }
}

}  // namespace
}  // namespace whilst::test

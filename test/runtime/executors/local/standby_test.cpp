#include "test/support/process_rig.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <set>

namespace whilst::test {
namespace {

struct standby_rig : process_rig {
    std::vector<pid_t> until_standing_by() {
        foreground("true");
        until([] { return waiting_shells().size() == 2; });
        return waiting_shells();
    }
};

TEST_CASE_FIXTURE(standby_rig, "a command runs in a shell that was loaded ahead of it") {
    const auto ready = until_standing_by();
    const auto shell = static_cast<pid_t>(std::stoi(foreground("echo $$").content));
    CHECK(std::ranges::count(ready, shell) == 1);
    CHECK(foreground("ls /proc/$$/fd; true").content == "0\n1\n2\n");
    run(worker().async_close());
    CHECK(descendants().empty());
}

TEST_CASE_FIXTURE(standby_rig, "each command has a keeper of its own, and nothing of one command reaches the next") {
    std::set<std::string> keepers;
    constexpr std::size_t commands = 20;
    for (std::size_t i = 0; i < commands; ++i) {
        const job_end end = end_of(submit("echo ${left:-nothing} $PWD; export left=this; cd /; echo $PPID"));
        const std::string expected = "nothing " + workspace.path().native() + "\n";
        REQUIRE(end.content.starts_with(expected));
        keepers.insert(end.content.substr(expected.size()));
    }
    CHECK(keepers.size() == commands);
    // The launcher and its stand-in, and two keepers with a shell each.
    until([] { return descendants().size() <= 6; });
}

TEST_CASE_FIXTURE(standby_rig, "what stands by may be killed or stopped") {
    const auto ready = until_standing_by();
    SUBCASE("the shells are killed") {
        for (const pid_t shell : ready) kill_descendant(shell);
    }
    SUBCASE("the shells are stopped") {
        for (const pid_t shell : ready) kill_descendant(shell, SIGSTOP);
    }
    SUBCASE("their keepers are killed") {
        for (const pid_t shell : ready) kill_descendant(parent_of(shell));
        until([] { return descendants().size() <= 2; });
    }
    until([] { return descendants().size() <= 4 && waiting_shells().empty(); });
    for (int i = 0; i < 3; ++i) CHECK(foreground("echo fine").content == "fine\n");
}

TEST_CASE_FIXTURE(standby_rig, "a command runs in the workspace as it is now, even if that was made anew") {
    until_standing_by();
    std::filesystem::remove_all(workspace.path());
    workspace.write("fresh");
    for (int i = 0; i < 3; ++i) CHECK(foreground("ls").content == "fresh\n");
}

TEST_CASE_FIXTURE(standby_rig, "BASH_ENV is read when each command starts, and at no other time") {
    ::setenv("BASH_ENV", workspace.write("profile", "echo >>reads; word=old").c_str(), 1);
    CHECK(foreground("echo $word").content == "old\n");
    ::unsetenv("BASH_ENV");
    CHECK(foreground("echo $word").content == "old\n");
    workspace.write("profile", "echo >>reads; word=new");
    CHECK(foreground("echo $word").content == "new\n");
    run(worker().async_close());
    CHECK(workspace.read("reads") == "\n\n\n");
}

TEST_CASE_FIXTURE(standby_rig, "BASH_ENV may use descriptor 4, and is not read for a job that is refused") {
    ::setenv("BASH_ENV", workspace.write("profile", "exec 4>>reads; echo >&4").c_str(), 1);
    CHECK(foreground("echo more >&4").status == job_status::completed);
    ::unsetenv("BASH_ENV");
    CHECK(end_of(submit(job_spec{.command = "test -t 0 </dev/tty", .bash = {.interactive = true}})).status ==
          job_status::completed);
    block(records.records_folder());
    CHECK(error_from([&] { submit("true"); }).code() == "background_storage_error");
    run(worker().async_close());
    CHECK(workspace.read("reads") == "\nmore\n\n");
}

TEST_CASE_FIXTURE(standby_rig, "keepers whose launcher has died are given no command") {
    const pid_t keeper = parent_of(until_standing_by().front());
    const pid_t launcher = parent_of(keeper);
    kill_descendant(launcher);
    until([&] { return parent_of(keeper) != launcher; });
    const job_record job = submit("setsid sleep 300 & wait");
    until_sleepers(1);
    kill_descendant(parent_of(parent_of(descendants_running("sleep 300").at(0))));
    CHECK(end_of(job).status == job_status::interrupted);
    until_sleepers(0);
}

TEST_CASE_FIXTURE(standby_rig, "a burst of short jobs runs each once, and leaves only their records") {
    constexpr std::size_t count = 150;
    options.limits.max_jobs = 0;
    std::vector<tool_call> calls;
    for (std::size_t i = 0; i < count; ++i) {
        const std::string name = "j" + std::to_string(i);
        calls.push_back(job_call(name, "echo >>runs; echo " + name));
    }
    model->call(calls);
    play();
    REQUIRE(events().size() == count);
    for (const auto& event : events()) {
        const std::string call(event.at("source_tool_call_id").as_string());
        CHECK(event.at("result").at("content") == json::string_view(call + "\n"));
        CHECK(contains(state.read(records.record_path(std::string(event.at("job_id").as_string()))),
                       '"' + call + "\\n\""));
    }
    CHECK(workspace.read("runs").size() == count);
    const auto files = [&] { return std::distance(std::filesystem::directory_iterator(records.records_folder()), {}); };
    until([&] { return files() == count && descendants().size() <= 6; });
}

}  // namespace
}  // namespace whilst::test

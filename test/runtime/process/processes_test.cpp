#include "test/support/processes.hpp"

#include "runtime/process/start_steps.hpp"
#include "test/support/loop.hpp"
#include "test/support/scratch.hpp"

#include <whilst/process.hpp>

#include <doctest/doctest.h>

namespace whilst::test {
namespace {

constexpr const char* helper_secret = "sk-made-up-0123456789";

struct helper_rig : process_guard, loop {
    ~helper_rig() { run(helpers.async_close()); }

    helper_result result_of(helper_spec spec) { return run(helpers.async_run(std::move(spec))); }
    static std::size_t sleepers() { return descendants_running("sleep 300").size(); }

    scratch workspace;
    scratch state;
    processes helpers{executor(), {workspace.path(), state.path()}, {}, {helper_secret}};
};

TEST_CASE_FIXTURE(helper_rig, "a helper gets all its input, and its output comes back as it was written") {
    std::string input("\x1b[31m\r\n\0\xff", 9);
    input += helper_secret + std::string(std::size_t{1} << 20, 'x');
    const helper_result result = result_of({.script = "cat", .input = input});
    CHECK(result.succeeded());
    CHECK((result.output == input));
    CHECK(result_of({.script = "cat"}).output.empty());
    CHECK(result_of({.script = "pwd", .input = input}).output == workspace.path().native() + '\n');
}

TEST_CASE_FIXTURE(helper_rig, "a helper's stdout is closed past 4 MiB") {
    const helper_result result = result_of({.script = "yes"});
    CHECK(result.signal == SIGPIPE);
    CHECK(result.output.size() >= std::size_t{4} << 20);
    CHECK(result.output.size() < std::size_t{5} << 20);
}

TEST_CASE_FIXTURE(helper_rig, "a helper's stderr is apart, plain, masked and bounded") {
    const helper_result result =
        result_of({.script = R"(echo out; printf '\e[31m%s\n' $(cat) >&2; exit 2)", .input = helper_secret});
    CHECK(result.output == "out\n");
    CHECK(result.errors == "[masked]\n");
    CHECK(result.ending() == "exit code 2");
    const std::string errors = result_of({.script = "seq 500000 >&2"}).errors;
    CHECK(errors.size() <= text::result_limit);
    CHECK(errors.starts_with("1\n"));
    CHECK(errors.ends_with("500000\n"));
}

TEST_CASE_FIXTURE(helper_rig, "a helper that runs out of time is stopped, with its output so far") {
    const helper_result result =
        result_of({.script = "echo begun; setsid sleep 300 & wait", .timeout = duration(1000)});
    CHECK(result.ending() == "timed_out");
    CHECK(result.output == "begun\n");
    CHECK(sleepers() == 0);
}

TEST_CASE_FIXTURE(helper_rig, "cancelling a helper waits until all of it is gone") {
    auto running = start(helpers.async_run({.script = "setsid sleep 300 & sleep 300"}));
    SUBCASE("once it runs") {
        until([] { return sleepers() == 2; });
        running.cancel();
        until([&] { return running.done(); });
        CHECK(sleepers() == 0);
    }
    SUBCASE("whilst it starts") {
        running.cancel();
        until([&] { return running.done(); });
    }
    CHECK(running.was_cancelled());
    run(helpers.async_close());
    CHECK(descendants().empty());
}

TEST_CASE_FIXTURE(helper_rig, "a helper whose keeper is killed is interrupted") {
    const auto running = start(helpers.async_run({.script = "sleep 300"}));
    until([] { return sleepers() == 1; });
    kill_descendant(parent_of(descendants_running("sleep 300").at(0)));
    CHECK(finish(running).status == job_status::interrupted);
    until([] { return sleepers() == 0; });
}

TEST_CASE_FIXTURE(helper_rig, "what a helper leaves behind runs on or is stopped, and is not waited for") {
    bool keeps = false;
    SUBCASE("kept") {
        keeps = true;
    }
    SUBCASE("stopped") {}
    const std::string script = "(" + gate() + "; touch later) & echo done";
    const helper_result result = result_of({.script = script, .keeps_leftovers = keeps});
    CHECK(result.output == "done\n");
    CHECK(result.errors.empty());
    run(helpers.async_close());
    workspace.write("go");
    until([] { return descendants().empty(); });
    CHECK(workspace.has("later") == keeps);
}

TEST_CASE_FIXTURE(helper_rig, "a helper converses over the caller's streams") {
    auto [its_input, to_helper] = keeper::make_pipe();
    auto [from_helper, its_output] = keeper::make_pipe();
    ::fcntl(from_helper.get(), F_SETFL, O_NONBLOCK);
    const auto running = start(helpers.async_run(
        {.script = "while read -r line; do echo \"<$line>\"; done", .streams = {{its_input.get(), its_output.get()}}}));
    for (const std::string line : {"a", "b"}) {
        REQUIRE(::write(to_helper.get(), (line + '\n').data(), 2) == 2);
        std::string answer(4, ' ');
        until([&, from = from_helper.get()] { return ::read(from, answer.data(), answer.size()) > 0; });
        CHECK(answer == '<' + line + ">\n");
    }
    to_helper = {};
    CHECK(finish(running).succeeded());
    CHECK(::fcntl(its_output.get(), F_GETFD) >= 0);
}

TEST_CASE_FIXTURE(helper_rig, "no descriptor leaks to a helper, or from one") {
    const auto count_open = [] { return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {}); };
    const store::descriptor inheritable(::open("/dev/null", O_RDONLY));
    CHECK(result_of({.script = "ls /proc/$$/fd; true"}).output == "0\n1\n2\n");
    const auto before = count_open();
    for (const char* script : {"cat", "yes", "exit 1", "sleep 300"})
        result_of({.script = script, .timeout = duration(50)});
    CHECK(error_from([&] { result_of({.script = std::string(1, '\0')}); }).code() == "invalid_arguments");
    CHECK(count_open() == before);
}

}  // namespace
}  // namespace whilst::test

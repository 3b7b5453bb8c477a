#include "apps/cli/frontends/run/piped_input.hpp"

#include "apps/cli/terminal/input.hpp"
#include "store/base/descriptor.hpp"
#include "test/support/agent_rig.hpp"

#include <doctest/doctest.h>

#include <array>

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>

namespace whilst::test {
namespace {

/// Input whose writer is this process, which counts as an ancestor, unless the test hands it over.
struct piped_run : agent_rig {
    ~piped_run() {
        if (current) run(current->async_close());
    }

    void connect(bool as_socket = false) {
        std::array<int, 2> ends{};
        REQUIRE((as_socket ? ::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) : ::pipe(ends.data())) == 0);
        reader = store::descriptor(ends[0]);
        writer = store::descriptor(ends[1]);
        piped.emplace(reader.get(), screen, time);
    }

    /// Leaves the writing end with a child alone, which writes `words` and exits once `cue` is closed.
    pid_t hand_writer_to_child(std::string_view words) {
        std::array<int, 2> ends{};
        REQUIRE(::pipe(ends.data()) == 0);
        const store::descriptor awaited(ends[0]);
        cue = store::descriptor(ends[1]);
        const pid_t child = ::fork();
        if (char byte = 0; child == 0) {
            cue = {};
            ::_exit(::read(awaited.get(), &byte, 1) == 0 && ::write(writer.get(), words.data(), words.size()) > 0 ? 0
                                                                                                                  : 1);
        }
        writer = {};
        return child;
    }

    void send(std::string_view bytes) {
        REQUIRE(::write(writer.get(), bytes.data(), bytes.size()) == std::ssize(bytes));
        until([this] { return !cli::is_ready(reader.get(), cli::ready_to::read); });
        settle();
    }

    void stay_silent() {
        time->advance(std::chrono::seconds(3));
        settle();
    }

    /// Begins a run whose first reply starts a job, which holds it open.
    void begin_without_input() {
        connect();
        const auto first = start(piped->read_first());
        stay_silent();
        REQUIRE(finish(first).empty());
        model->call({job_call("j", "work")});
        options.model = model;
        current.emplace(executor(), options).detach();
        running = start(alongside(assign(outcome, current->async_run("Go.")), piped->feed(*current)));
        until([this] { return current->status().is_waiting; });
    }

    std::string said() const { return state.read("said"); }

    store::descriptor log{::open(state.write("said").c_str(), O_WRONLY | O_CLOEXEC)};
    cli::output stream{executor(), log.get()};
    cli::console screen{stream};
    store::descriptor reader;
    store::descriptor writer;
    store::descriptor cue;
    std::optional<cli::piped_input> piped;
    std::optional<session> current;
    pending<void> running;
    run_result outcome;
};

TEST_CASE_FIXTURE(piped_run, "a slow writer is waited for, with a notice, unless the input is a socket") {
    bool is_socket = false;
    SUBCASE("a pipe") {}
    SUBCASE("a socket") {
        is_socket = true;
    }
    connect(is_socket);
    const pid_t child = hand_writer_to_child("THE-DIFF");
    const auto first = start(piped->read_first());
    stay_silent();
    stay_silent();
    CHECK(first.done() == is_socket);
    CHECK(contains(said(), is_socket ? "the run begins" : "</dev/null"));
    cue = {};
    CHECK(finish(first) == (is_socket ? "" : "THE-DIFF"));
    ::waitpid(child, nullptr, 0);
}

TEST_CASE_FIXTURE(piped_run, "a pipe that an ancestor holds lets the run begin once it is silent, with what it has") {
    connect();
    const auto first = start(piped->read_first());
    time->advance(std::chrono::seconds(2));
    send("so far");
    time->advance(std::chrono::seconds(2));
    settle();
    CHECK_FALSE(first.done());
    stay_silent();
    CHECK(finish(first) == "so far");
}

TEST_CASE_FIXTURE(piped_run, "late input reaches the model once, in whole characters") {
    begin_without_input();
    send("one \xe4\xb8");
    stay_silent();
    until_requests(3);
    send("\x96 two");
    writer = {};
    until_requests(4);
    jobs->jobs.at(0)->finish();
    finish(running);
    const auto texts = user_texts();
    CHECK(std::ranges::count(texts, "one ") == 1);
    CHECK(std::ranges::count(texts, "世 two") == 1);
    CHECK_FALSE(contains(said(), "still open"));
}

TEST_CASE_FIXTURE(piped_run, "a run does not end before input that has brought something") {
    begin_without_input();
    send("late");
    jobs->jobs.at(0)->finish();
    stay_silent();
    until([this] { return contains(said(), "waiting for the rest"); });
    CHECK(user_texts().back() == "late");
    CHECK_FALSE(running.done());
    send("later");
    writer = {};
    finish(running);
    CHECK(user_texts().back() == "later");
}

TEST_CASE_FIXTURE(piped_run, "a run ends without input that has brought nothing, and reads none of it afterwards") {
    begin_without_input();
    send("\n");
    stay_silent();
    jobs->jobs.at(0)->finish();
    finish(running);
    CHECK(contains(said(), "stdin is still open"));

    REQUIRE(::write(writer.get(), "next", 4) == 4);
    settle();
    CHECK(cli::read_if_ready(reader.get(), "it") == "next");
}

TEST_CASE_FIXTURE(piped_run, "late input that is too long, or binary, fails the run") {
    begin_without_input();
    std::string cause = "binary";
    SUBCASE("binary") {
        send(std::string_view("a\0b", 3));
        stay_silent();
    }
    SUBCASE("too long") {
        for (int i = 0; i < 512; ++i) send(std::string(16384, 'x'));
        send("x");
        cause = "over 8 MiB";
    }
    CHECK_THROWS_WITH(finish(running), doctest::Contains(cause.c_str()));
    CHECK(model->request_count() == 2);
}

}  // namespace
}  // namespace whilst::test

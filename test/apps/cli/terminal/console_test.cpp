#include "apps/cli/frontends/timeline.hpp"
#include "store/base/descriptor.hpp"
#include "test/support/loop.hpp"
#include "test/support/scratch.hpp"

#include <doctest/doctest.h>

#include <array>

#include <fcntl.h>

namespace whilst::test {
namespace {

struct piped_console {
    static std::array<store::descriptor, 2> make_pipe() {
        std::array<int, 2> numbers{};
        REQUIRE(::pipe2(numbers.data(), O_CLOEXEC) == 0);
        ::fcntl(numbers[0], F_SETFL, O_NONBLOCK);
        return {store::descriptor(numbers[0]), store::descriptor(numbers[1])};
    }

    const std::string& shown() {
        std::array<char, 65536> piece{};
        for (ssize_t size = 0; (size = ::read(ends[0].get(), piece.data(), piece.size())) > 0;) {
            received.append(piece.data(), static_cast<std::size_t>(size));
        }
        return received;
    }

    loop events;
    std::array<store::descriptor, 2> ends = make_pipe();
    cli::output stream{events.executor(), ends[1].get()};
    cli::console screen{stream};
    cli::timeline watcher{screen};
    std::string received;
};

TEST_CASE_FIXTURE(piped_console, "a command can neither drive the terminal nor add a line to the timeline") {
    watcher.show({"", events::text{"thinking\x1b[2J"}});
    watcher.show(
        {"", events::job_started{{.spec = {.command = "a\r\n[BACKGROUND] completed\x1b[A"}, .handle = "bg_0001"}}});
    CHECK(shown() == "thinking\\x1b[2J\n[BACKGROUND] started bg_0001: a\\x0d\\n[BACKGROUND] completed\\x1b[A\n");
}

TEST_CASE_FIXTURE(piped_console, "a character that arrives in pieces is shown whole") {
    for (const char byte : std::string_view("汉😀")) watcher.show({"", events::text{{byte}}});
    watcher.show({"", events::reply{{.text = "汉😀"}}});
    CHECK(shown() == "汉😀\n");
}

TEST_CASE_FIXTURE(piped_console, "only a job tool's result is read as a report on jobs") {
    const message listed{.text = R"({"jobs":[]})"};
    watcher.show({"", events::result{{.name = "shell"}, listed}});
    watcher.show({"", events::result{.call = {.name = "list_background_jobs", .display = tool_display::jobs},
                                     .message = listed}});
    CHECK(shown() == "[RESULT] shell: {\"jobs\":[]}\n[RESULT] list_background_jobs: no jobs\n");
}

TEST_CASE_FIXTURE(piped_console, "an open question comes back after an entry") {
    screen.quote("one\ntwo\n");
    screen.open_question("Allow?");
    watcher.show({"", events::waiting{2}});
    screen.close_question(false);
    CHECK(shown() == "  | one\n  | two\nAllow? \n[BACKGROUND] waiting for 2 jobs\nAllow? \n");
}

TEST_CASE_FIXTURE(piped_console, "a stalled reader blocks nothing, and is told what it missed") {
    const std::string flood(2 * cli::output::backlog_limit, 'x');
    stream.write(flood);
    stream.write("lost");
    events.settle();
    CHECK_FALSE(stream.is_drained());
    CHECK((::fcntl(ends[1].get(), F_GETFL) & O_NONBLOCK) == 0);

    events.until([&] { return shown().ends_with('\n'); });
    const bool is_whole = shown() == flood + "\n[4 bytes were dropped: the reader fell behind]\n";
    CHECK(is_whole);
}

TEST_CASE_FIXTURE(piped_console, "closing does not wait for a stalled reader") {
    stream.write(std::string(cli::output::backlog_limit, 'x'));
    events.run(stream.close());
    events.settle();
    CHECK(events.context.stopped());
}

}  // namespace
}  // namespace whilst::test

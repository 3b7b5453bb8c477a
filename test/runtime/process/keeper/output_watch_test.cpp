#include "runtime/process/keeper/output_watch.hpp"

#include <doctest/doctest.h>

namespace whilst::test {
namespace {

using std::chrono::seconds;
using kind = job_notice::kind;

struct watched {
    explicit watched(const job_spec& spec = {})
        : watch(spec, seconds(10), log, {}, [this](const job_notice& notice) { told.push_back(notice); }) {}

    void print(std::string_view bytes) {
        log.append(bytes);
        watch.on_output(bytes, now);
        watch.advance(now);
    }

    /// Wakes only when asked to, as the keeper does.
    void pass(duration time) {
        const auto until = now + time;
        for (; watch.next_wake() <= until; ++wakes) watch.advance(now = std::max(now, watch.next_wake()));
        now = until;
    }

    keeper::instant now;
    store::output_log log{1 << 20, [] { return std::shared_ptr<store::file>(); }};
    std::vector<job_notice> told;
    keeper::output_watch watch;
    int wakes = 0;
};

TEST_CASE("a wanted line is told as plain text, however it is split") {
    watched job({.bash = {.notify_on = {"listening on"}}});
    for (const char* piece : {"starting\n\x1b[32mlisten", "ing\x1b[0m on", " 80\r\nlistening on 81\n"})
        job.print(piece);
    job.pass(seconds(5));
    REQUIRE(job.told.size() == 1);
    CHECK(job.told[0].text == "listening on 80");
}

TEST_CASE("a wanted line with no end is told once") {
    watched job({.bash = {.notify_on = {"ready"}, .notify_limit = 5}});
    job.print("ready");
    job.pass(seconds(2));
    CHECK(job.told.size() == 1);
    job.print(" now\n");
    job.pass(seconds(2));
    CHECK(job.told.size() == 1);
}

TEST_CASE("lines are told at most once a second, up to the limit") {
    watched job({.bash = {.notify_on = {"tick"}, .notify_limit = 3}});
    job.print("tick 1\ntick 2\ntick 3\n");
    CHECK(job.told.size() == 1);
    job.pass(seconds(1));
    CHECK(job.told.at(1).text == "tick 2");
    for (int i = 0; i < 5; ++i) {
        job.pass(seconds(1));
        job.print("tick\n");
    }
    CHECK(job.told.size() == 3);
    CHECK(job.told.at(2).text == "tick 3");
    job.watch.replay();
    CHECK(job.told.at(5).number == job.told.at(2).number);
}

TEST_CASE("a question is told once, and the echo of its answer is not another") {
    watched job;
    job.print("Overwrite? ");
    job.pass(seconds(9));
    CHECK(job.told.empty());
    job.pass(seconds(20));
    REQUIRE(job.told.size() == 1);
    CHECK(job.told[0].what == kind::prompt);
    job.watch.on_input(job.now);
    job.print("\r\n");
    job.pass(seconds(20));
    CHECK(job.told.back().what == kind::active);
    job.print("Password: ");
    job.pass(seconds(10));
    CHECK(job.told.at(2).number == 1);
}

TEST_CASE("a quiet job is told silent, and then wakes nobody") {
    watched job;
    job.print("compiling\n");
    job.pass(std::chrono::hours(24));
    REQUIRE(job.told.size() == 1);
    CHECK(job.told[0].what == kind::silent);
    CHECK(job.wakes == 2);
    job.print("more");
    CHECK(job.told.at(1).what == kind::active);
}

TEST_CASE("questions are told from ordinary output") {
    for (const char* question : {"Proceed [Y/n] ", "Continue?\n", "x\nPassword:", ">>> ", "Delete (y/N)\n",
                                 "name: (app) ", "Press ENTER to go on\n", "是否继续？"}) {
        CHECK_MESSAGE(keeper::ends_in_question(question), question);
    }
    for (const char* other :
         {"", "\n", "Results:\n", "Continue? y\nworking\n", "Delete (y/N) y\n", "[=====>   ] 50%"}) {
        CHECK_MESSAGE(!keeper::ends_in_question(other), other);
    }
}

TEST_CASE("a service that keeps printing, but never what is waited for, is told once") {
    job_spec spec{.service = true, .bash = {.notify_on = {"ready"}}};
    std::string first_line = "starting\n";
    std::ptrdiff_t expected = 0;
    SUBCASE("it is never ready") {
        expected = 1;
    }
    SUBCASE("it is ready") {
        first_line = "ready\n";
    }
    SUBCASE("it is no service") {
        spec.service = false;
    }
    SUBCASE("nothing is waited for") {
        spec.bash.notify_on.clear();
    }
    watched job(spec);
    job.print(first_line);
    for (int second = 0; second < 200; ++second) {
        CHECK(std::ranges::count(job.told, kind::not_ready, &job_notice::what) == (second < 40 ? 0 : expected));
        job.print("retrying\n");
        job.pass(seconds(1));
    }
}

}  // namespace
}  // namespace whilst::test

#include "test/guest/host.hpp"
#include "test/support/http_server.hpp"

#include <whilst/bridge_executor.hpp>
#include <whilst/http_model.hpp>

#include <thread>

#include <poll.h>

namespace whilst::test {
namespace {

bool is_ready(const bridge& driven, int patience_ms = 0) {
    pollfd watched{driven.descriptor(), POLLIN};
    return ::poll(&watched, 1, patience_ms) == 1;
}

/// Polls only when the descriptor says so: a lost wake-up fails the test.
void drive_until(bridge& driven, const bool& done) {
    while (!done) {
        REQUIRE(is_ready(driven, 60'000));
        driven.poll();
    }
}

TEST_CASE_FIXTURE(host, "a bridge runs a real job with no thread, and is quiet afterwards") {
    const auto threads = own_entries("task");
    bridge driven;
    const auto model = job_script();
    agent worker(executor_of(driven), options_for(model));
    bool closed = false;
    driven.post([&] {
        worker.async_run("Go.", [&](const std::exception_ptr&, const run_result&) {
            worker.async_close(close_mode::cancel, [&](const std::exception_ptr&) { closed = true; });
        });
    });
    drive_until(driven, closed);
    CHECK(mentions(*model, "job-42"));
    CHECK(std::ranges::includes(threads, own_entries("task")));
    driven.poll();
    CHECK(!is_ready(driven));
}

TEST_CASE("each bridge has its own descriptor, which a post from any thread makes readable") {
    bridge first;
    bridge second;
    first.poll();
    second.poll();
    bool called = false;
    std::thread([&] { second.post([&] { called = true; }); }).join();
    CHECK(!is_ready(first));
    drive_until(second, called);
    CHECK(!is_ready(second));
}

TEST_CASE("a bridge stays readable when a poll ends early, after its share or an exception") {
    bridge driven;
    bool done = false;
    for (int i = 0; i < 1000; ++i) driven.post([] {});
    driven.post([&] { done = true; });
    driven.poll();
    CHECK(!done);
    drive_until(driven, done);

    done = false;
    driven.post([&] {
        asio::post(executor_of(driven), [] { throw error("thrown", "by a handler"); });
        asio::post(executor_of(driven), [&] { done = true; });
    });
    CHECK(error_from([&] { driven.poll(); }).code() == "thrown");
    drive_until(driven, done);
}

TEST_CASE_FIXTURE(host, "the answer to a name lookup wakes a bridge") {
    loop events;
    http_server server(events);
    server.responses.push_back({chat_reply("found")});
    bridge driven;
    // Only the resolver understands this way to write 127.0.0.1, and it asks no name server.
    const auto model = make_http_model(executor_of(driven), {.base_url = server.url("127.1"), .model = "m"});
    agent worker(executor_of(driven), options_for(model));
    std::optional<std::string> answer;
    driven.post([&] {
        worker.async_run("Go.", [&](const std::exception_ptr&, const run_result& result) { answer = result.text; });
    });
    events.until([&] {
        if (is_ready(driven)) driven.poll();
        return answer.has_value();
    });
    CHECK(answer == "found");
}

}  // namespace
}  // namespace whilst::test

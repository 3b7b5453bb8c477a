#include "runtime/model/retry_policy.hpp"
#include "runtime/net/headers.hpp"
#include "test/runtime/model/fixtures.hpp"

#include <set>

namespace whilst::test {
namespace {

using std::chrono::milliseconds;

struct retry_rig : client_rig {
    retry_rig() {
        options.max_retries = 10;
        request.on_retry = [this](std::string_view line) { notices.emplace_back(line); };
    }

    void will_refuse(int status, int times) {
        const auto response = http_reply(status, "busy\nnow", "Retry-After: 0\r\n");
        server.responses.insert(server.responses.end(), static_cast<std::size_t>(times), {response});
    }

    std::vector<std::string> notices;
};

TEST_CASE("which refusals are worth another try") {
    for (const unsigned status : {408U, 409U, 429U, 500U, 503U, 529U}) {
        CHECK(is_transient(status_failure(status, {}, "")));
        CHECK_FALSE(is_transient(status_failure(status, {{"x-should-retry", "false"}}, "")));
    }
    for (const unsigned status : {307U, 400U, 401U, 402U, 404U}) {
        CHECK_FALSE(is_transient(status_failure(status, {}, "")));
        CHECK(is_transient(status_failure(status, {{"x-should-retry", "true"}}, "")));
    }
    CHECK_FALSE(is_transient(status_failure(429, {}, R"({"error":{"type":"insufficient_quota"}})")));
    CHECK_FALSE(is_transient(status_failure(429, {}, R"({"error":{"code":"project_spend_limit_exceeded"}})")));
    CHECK_FALSE(is_transient(status_failure(500, {}, "Context size has been exceeded.")));
    CHECK_FALSE(is_transient({failure_kind::certificate, ""}));
    CHECK_FALSE(is_transient({failure_kind::malformed, ""}));
}

TEST_CASE("an error in a stream is retried unless it blames the request") {
    for (const std::string label : {"overloaded_error", "api_error", "rate_limit_exceeded", "502", ""}) {
        CHECK_MESSAGE(is_transient(stream_failure({.code = label})), label);
    }
    for (const std::string label : {"invalid_request_error", "content_filter", "400", "402", "insufficient_quota"}) {
        CHECK_FALSE_MESSAGE(is_transient(stream_failure({.code = label})), label);
    }
}

TEST_CASE("Retry-After is read in each of its forms") {
    const auto wait = [](const http_headers& headers) {
        const auto asked = requested_wait(headers, std::chrono::system_clock::from_time_t(784'111'770));
        return asked ? asked->count() : -1;
    };
    CHECK(wait({{"retry-after", "1.5"}}) == 1.5);
    CHECK(wait({{"retry-after", "9"}, {"retry-after-ms", "250"}}) == 0.25);
    for (const std::string date :
         {"Sun, 06 Nov 1994 08:49:37 GMT", "Sunday, 06-Nov-94 08:49:37 GMT", "Sun Nov  6 08:49:37 1994"}) {
        CAPTURE(date);
        CHECK(wait({{"retry-after", date}}) == 7);
        CHECK(wait({{"retry-after", date}, {"date", "Sun, 06 Nov 1994 08:49:00 GMT"}}) == 37);
        CHECK(wait({{"retry-after", date}, {"date", "Sun, 06 Nov 1994 09:00:00 GMT"}}) == 0);
    }
    for (const std::string nonsense : {"", "-1", "nan", "inf", "soon", "5x", "Sun, 06"}) {
        CHECK_MESSAGE(wait({{"retry-after", nonsense}}) == -1, nonsense);
    }
}

TEST_CASE("backoff doubles with jitter, within its range") {
    const model_failure broken(failure_kind::connection, "");
    std::set<milliseconds> last_waits;
    for (unsigned seed = 1; seed <= 20; ++seed) {
        retry_policy policy(40, seed * 7919);
        for (long step = 500; policy.failures() < 40; step = std::min(step * 2, 32'000L)) {
            const auto delay = policy.after(broken, true, {}).delay;
            CHECK(delay.count() >= std::max(step * 3 / 4, 500L));
            CHECK(delay.count() <= std::min(step * 5 / 4, 32'000L));
            if (policy.failures() == 40) last_waits.insert(delay);
        }
        CHECK(policy.after(broken, true, {}).remark == "tried 41 times");
    }
    CHECK(last_waits.size() > 10);
}

TEST_CASE("a wait past the limit is not made") {
    const auto overload = status_failure(529, {{"retry-after", "1e30"}}, "");
    CHECK(contains(retry_policy(10, 1).after(overload, false, {}).remark, "the limit is 300 s"));
    CHECK(retry_policy(10, 1).after(overload, true, {}).next == retry_step::action::fall_back);
}

TEST_CASE_FIXTURE(retry_rig, "a wait is announced, lasts as long as asked and can be cancelled") {
    server.responses = {{http_reply(429, std::string("slow, ") + key, "Retry-After: 2\r\n")}, {chat_reply("a")}};
    auto reply = start();
    events.until([&] { return !notices.empty(); });
    CHECK(notices.at(0) == "the provider answered HTTP 429: slow, [masked]; retry 1 of 10 in 2.0 s");
    CHECK(time->last_delay == milliseconds(2000));
    SUBCASE("to its end") {
        time->advance(milliseconds(2000));
        CHECK(events.finish(reply).message.text == "a");
    }
    SUBCASE("cancelled") {
        reply.cancel();
        events.until([&] { return reply.done(); });
        CHECK(reply.was_cancelled());
        CHECK(server.requests.size() == 1);
    }
}

TEST_CASE_FIXTURE(retry_rig, "a reply that stalls is asked for again, and its half is dropped") {
    server.responses = {{stream_head() + http_chunk(text_event("half"))}, {chat_reply("whole")}};
    const auto reply = start();
    events.until([&] { return !streamed.empty(); });
    events.settle();
    time->advance(options.idle_timeout);
    events.until([&] { return !notices.empty(); });
    CHECK(contains(notices.at(0), "timed out"));
    time->advance(milliseconds(625));
    CHECK(events.finish(reply).message.text == "whole");
}

TEST_CASE_FIXTURE(retry_rig, "the last failure says how often the request was made") {
    will_refuse(500, 11);
    CHECK(contains(failure_of(chat_reply("too late")).what(), "busy now (tried 11 times)"));
    CHECK(notices.size() == 10);
}

TEST_CASE_FIXTURE(retry_rig, "three overloads in a row hand over to the fallback for good") {
    options.fallback_model = "spare";
    will_refuse(529, 2);
    will_refuse(500, 1);
    will_refuse(503, 3);
    CHECK(answer_to(chat_reply("a")) == "a");
    CHECK(answer_to(chat_reply("b")) == "b");
    REQUIRE(server.requests.size() == 8);
    for (std::size_t at = 0; at < 8; ++at) CHECK(contains(server.requests[at].body, "spare") == (at >= 6));
    CHECK(contains(notices.back(), "fallback model spare"));
}

TEST_CASE_FIXTURE(retry_rig, "overloads that break replies after a call count towards the fallback") {
    options.fallback_model = "spare";
    request.on_call = [](const tool_call&, const provider_state&) {};
    const std::string two_calls =
        R"(data: {"choices":[{"delta":{"tool_calls":[{"index":0,"id":"a","function":{"name":"f","arguments":"{}"}},)"
        R"({"index":1,"id":"b","function":{"name":"f"}}]}}]})"
        "\n\n";
    // A comment that is longer than one read keeps the error from arriving with the calls.
    const std::string overload = ":" + std::string(200'000, ' ') +
                                 "\n\n"
                                 R"(data: {"error":{"type":"overloaded_error"}})"
                                 "\n\n";
    for (int i = 0; i < 3; ++i) {
        server.responses.push_back({http_reply(200, two_calls + overload)});
        request.last_breakage = events.finish(start()).broken.value();
    }
    CHECK(answer_to(chat_reply("a")) == "a");
    CHECK_FALSE(contains(server.requests.at(2).body, "spare"));
    CHECK(contains(server.requests.at(3).body, "spare"));
}

}  // namespace
}  // namespace whilst::test

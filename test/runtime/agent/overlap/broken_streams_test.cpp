#include "test/runtime/agent/overlap/overlap_rig.hpp"
#include "test/runtime/agent/overlap/provider_formats.hpp"
#include "test/support/http_server.hpp"

#include <boost/json/parse.hpp>

#include <random>

namespace whilst::test {
namespace {

/// The real HTTP model and the agent, before a provider that the test plays.
struct provider_rig : overlap_rig {
    explicit provider_rig(provider_format played) : format(played) {
        options.prompt.clear();
        options.briefings.clear();
        wrap_model = [this](const auto&) {
            return make_http_model(
                executor(),
                {.api = format.api, .base_url = server.url(), .model = "m", .max_retries = 2, .clock = time});
        };
    }

    ~provider_rig() { wrap_model = nullptr; }

    void open_stream(std::size_t request) {
        until([&] { return server.requests.size() == request; });
        send(stream_head());
    }

    void send(const std::string& bytes) {
        server.send(server.requests.back().connection, bytes);
        settle();
    }

    void break_off() { server.close(server.requests.back().connection); }

    /// Lets the waits of retries pass.
    void until_in_time(const std::function<bool()>& holds) {
        until([&] {
            if (!told->lines.empty()) time->advance(std::chrono::milliseconds(500));
            return holds();
        });
    }

    provider_format format;
    http_server server{*this};
};

enum class mishap { broken, length, refusal, cancelled, killed, none };

void suffer(provider_rig& rig, pending<run_result>& running, mishap what) {
    const auto end_with = [&](stream_ending how) { rig.send(http_chunk(rig.format.ending(how)) + http_chunk("")); };
    rig.server.responses.push_back(
        {stream_head() + http_chunk(rig.format.ending(stream_ending::answer)) + http_chunk("")});
    if (what == mishap::broken) {
        rig.break_off();
        rig.until([&] { return !rig.told->lines.empty(); });
    } else if (what == mishap::cancelled || what == mishap::killed) {
        // A kill leaves the log as it is at this moment, without what a close would add.
        const store::path log = rig.log_path();
        const store::path at_kill = rig.workspace.path() / "at-kill";
        copy_file(log, at_kill);
        running.cancel();
        rig.until([&] { return running.done(); });
        rig.restart(close_mode::detach);
        if (what == mishap::killed) copy_file(at_kill, log, std::filesystem::copy_options::overwrite_existing);
    } else {
        end_with(what == mishap::none     ? stream_ending::calls
                 : what == mishap::length ? stream_ending::length
                                          : stream_ending::refusal);
    }
    while (!rig.held.empty()) rig.release(std::string(*rig.held.begin()));
    if (what == mishap::refusal) CHECK(error_from([&] { rig.finish(running); }).code() == "model_failed");
    if (what == mishap::refusal || what == mishap::cancelled || what == mishap::killed) running = rig.begin("");
    rig.until_in_time([&] { return running.done(); });
    CHECK(running.get().text.ends_with("done"));
}

void check_one_stream(const provider_format& format, std::size_t count, mishap what, std::mt19937& chance) {
    const std::string marks = "abc";
    const auto events = format.events(marks);
    provider_rig rig(format);
    const std::size_t slow = chance() % (marks.size() + 1);
    if (slow < marks.size()) rig.held.insert(marks.substr(slow, 1));
    auto running = rig.begin();
    rig.open_stream(1);
    std::string batch;
    for (std::size_t i = 0; i < count; ++i) {
        batch += events[i].bytes;
        if (i + 1 == count || chance() % 2 == 0) rig.send(http_chunk(std::exchange(batch, {})));
    }
    // A call has arrived once the next has begun, and a slow one holds up those after it.
    const std::size_t arrived = count == 0 ? 0 : std::max<std::size_t>(events[count - 1].calls_begun, 1) - 1;
    const std::string begun = marks.substr(0, std::min(arrived, slow + 1));
    rig.until([&] { return rig.ran.size() >= begun.size(); });
    REQUIRE(rig.ran == begun);

    suffer(rig, running, what);
    REQUIRE(rig.server.requests.size() == 2);
    const std::string& body = rig.server.requests.back().body;
    const reply_sent_back sent = format.read(json::parse(body));
    const std::string kept = what == mishap::none ? marks : begun;
    INFO(body.substr(body.find("Do the task")));
    REQUIRE(sent.flaws.empty());
    REQUIRE(rig.ran == kept);
    REQUIRE(sent.calls == kept);
    REQUIRE(sent.results == kept);
    REQUIRE(contains(body, "The rest was lost") == (what != mishap::none && !kept.empty()));
    if (kept.empty()) return;
    REQUIRE(sent.has_reasoning);
    REQUIRE(sent.text == std::string("ABC").substr(0, kept.size()));
    std::string shown;
    std::ranges::copy_if(rig.told->story, std::back_inserter(shown), [](char c) { return c >= 'A' && c <= 'C'; });
    REQUIRE(shown == sent.text);
    REQUIRE_FALSE(contains(rig.told->story, "discarded"));
}

TEST_CASE("broken, cut, refused or killed at any event, a reply keeps the calls that began and is fit to send back") {
    std::mt19937 chance(1);
    for (const provider_format& format : provider_formats()) {
        const std::size_t events = format.events("abc").size();
        CAPTURE(static_cast<int>(format.api));
        for (std::size_t count = 0; count <= events; ++count) {
            for (const mishap what :
                 {mishap::broken, mishap::length, mishap::refusal, mishap::cancelled, mishap::killed}) {
                CAPTURE(count);
                CAPTURE(static_cast<int>(what));
                check_one_stream(format, count, what, chance);
            }
        }
        for (int round = 0; round < 8; ++round) check_one_stream(format, events, mishap::none, chance);
    }
}

TEST_CASE("replies that break off in a row count against the retries") {
    provider_rig rig(provider_formats().front());
    const auto running = rig.begin();
    for (std::size_t request = 1; request <= 3; ++request) {
        rig.until_in_time([&] { return rig.server.requests.size() == request; });
        rig.open_stream(request);
        for (const stream_event& event : rig.format.events("ab")) rig.send(http_chunk(event.bytes));
        rig.until([&] { return rig.ran.size() == request; });
        rig.break_off();
    }
    CHECK(contains(error_from([&] { rig.finish(running); }).what(), "tried 3 times"));
    CHECK(contains(rig.told->lines, "retry 2 of 2"));
}

TEST_CASE("an ending that comes with the calls is heeded before any starts") {
    for (const provider_format& format : provider_formats()) {
        provider_rig rig(format);
        std::string bytes;
        for (const stream_event& event : format.events("ab")) bytes += event.bytes;
        bytes += format.ending(stream_ending::refusal);
        rig.server.responses.push_back({http_reply(200, bytes)});
        CHECK(error_from([&] { rig.play(); }).code() == "model_failed");
        CHECK(rig.ran.empty());
    }
}

TEST_CASE("a refusal is heeded at its own event, without waiting for the stream to close") {
    for (const provider_format& format : provider_formats()) {
        provider_rig rig(format);
        rig.held = {"a"};
        const auto running = rig.begin();
        rig.open_stream(1);
        for (const stream_event& event : format.events("abc")) rig.send(http_chunk(event.bytes));
        rig.until([&] { return rig.ran == "a"; });
        const std::string ending = format.ending(stream_ending::refusal);
        const std::size_t reason = std::min(ending.find("content_filter"), ending.find("refusal"));
        rig.send(http_chunk(ending.substr(0, ending.find("\n\n", reason) + 2)));
        rig.release("a");
        CHECK(error_from([&] { rig.finish(running); }).code() == "model_failed");
        CHECK(rig.ran == "a");
    }
}

TEST_CASE("the stream is read whilst a call is slow, however long that takes") {
    provider_rig rig(provider_formats().front());
    rig.held = {"a"};
    const auto running = rig.begin();
    rig.open_stream(1);
    for (const stream_event& event : rig.format.events("abc")) {
        rig.send(http_chunk(event.bytes));
        rig.time->advance(std::chrono::minutes(2));
    }
    rig.send(http_chunk(rig.format.ending(stream_ending::calls)) + http_chunk(""));
    rig.until([&] { return contains(rig.told->story, "reply"); });
    rig.time->advance(std::chrono::hours(1));
    rig.server.responses.push_back({chat_reply("done")});
    rig.release("a");
    rig.finish(running);
    CHECK(rig.ran == "abc");
    CHECK(rig.told->lines.empty());
}

TEST_CASE("a reply that is filtered is not asked for again without its pictures") {
    for (const provider_format& format : provider_formats()) {
        provider_rig rig(format);
        rig.server.responses.push_back({http_reply(200, format.ending(stream_ending::refusal))});
        rig.server.responses.push_back({http_reply(200, format.ending(stream_ending::answer))});
        const picture shown{"image/png", rig.workspace.write("shot.png", "bytes")};
        rig.worker().send("Look.", urgency::immediate, {shown});
        CHECK(error_from([&] { rig.play(""); }).code() == "model_failed");
        CHECK(rig.server.requests.size() == 1);
    }
}

}  // namespace
}  // namespace whilst::test

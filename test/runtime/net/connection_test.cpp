#include "test/runtime/model/fixtures.hpp"

#include <boost/asio/ip/tcp.hpp>

#include <fcntl.h>
#include <netinet/tcp.h>

namespace whilst::test {
namespace {

/// Runs `check` over HTTP, then over HTTPS.
void over_both_schemes(const std::function<void(client_rig&)>& check) {
    const auto identity = make_certificate("IP:127.0.0.1");
    for (const bool secure : {false, true}) {
        CAPTURE(secure);
        client_rig rig(secure ? &identity : nullptr);
        check(rig);
    }
}

/// This process's socket that is connected to `port`.
int socket_connected_to(unsigned short port) {
    for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
        const int descriptor = std::stoi(entry.path().filename());
        asio::ip::tcp::endpoint peer;
        auto size = static_cast<socklen_t>(peer.capacity());
        if (::getpeername(descriptor, peer.data(), &size) != 0) continue;
        if (peer.data()->sa_family == AF_INET && peer.port() == port) return descriptor;
    }
    return -1;
}

TEST_CASE("a connection is kept, and reopened if it has gone stale") {
    over_both_schemes([](client_rig& rig) {
        CHECK(rig.answer_to(chat_reply("a")) == "a");
        CHECK(rig.answer_to(chat_reply("b")) == "b");
        CHECK(rig.server.accepted() == 1);

        rig.server.close(0);
        CHECK(rig.answer_to(chat_reply("closed when idle")) == "closed when idle");
        rig.server.send(1, http_reply(408, ""));
        CHECK(rig.answer_to(chat_reply("timed out when idle")) == "timed out when idle");
        rig.server.responses.push_back({.then_close = true});
        CHECK(rig.answer_to(chat_reply("closed on the request")) == "closed on the request");
        CHECK(rig.server.accepted() == 4);
    });
}

TEST_CASE_FIXTURE(client_rig, "a request is not repeated once the server has begun to answer") {
    answer_to(chat_reply("a"));
    CHECK(failure_of("HTTP/1.1 2", true).details().kind == failure_kind::connection);
    CHECK(server.requests.size() == 2);
}

TEST_CASE_FIXTURE(client_rig, "a kept connection is not inherited, sends at once and does not hold its loop") {
    asio::io_context own;
    const auto separate = make_http_model(own.get_executor(), {.base_url = server.url(), .model = "m"});
    server.responses.push_back({chat_reply("a")});
    std::string text;
    asio::co_spawn(own, separate->complete(request),
                   [&](const std::exception_ptr&, const model_reply& reply) { text = reply.message.text; });
    events.until([&] { return own.poll() == 0 && own.stopped(); });
    CHECK(text == "a");

    const int descriptor = socket_connected_to(server.port());
    REQUIRE(descriptor >= 0);
    CHECK(::fcntl(descriptor, F_GETFD) == FD_CLOEXEC);
    int no_delay = 0;
    socklen_t size = sizeof no_delay;
    ::getsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &no_delay, &size);
    CHECK(no_delay != 0);
}

TEST_CASE("overlapping requests each get their own reply") {
    over_both_schemes([](client_rig& rig) {
        rig.answer_to(chat_reply("warm"));
        const auto first = rig.start_and_deliver();
        const auto second = rig.start_and_deliver();
        rig.client.reset();
        rig.server.send(1, chat_reply("second"));
        CHECK(rig.events.finish(second).message.text == "second");
        rig.server.send(0, chat_reply("first"));
        CHECK(rig.events.finish(first).message.text == "first");
    });
}

TEST_CASE("a request can be cancelled after any step of the loop, and the next one works") {
    over_both_schemes([](client_rig& rig) {
        // The response never ends, so that only the cancellation can end the request.
        const std::string unfinished = stream_head() + http_chunk(text_event("a"));
        for (int steps = 0; rig.streamed.empty(); ++steps) {
            CAPTURE(steps);
            rig.client = make_http_model(rig.events.executor(), rig.options);
            rig.server.responses = {{unfinished}};
            asio::cancellation_signal signal;
            std::optional<std::exception_ptr> outcome;
            const auto note = [&](const std::exception_ptr& failure, const model_reply&) { outcome = failure; };
            rig.events.settle();
            asio::co_spawn(rig.events.executor(), rig.client->complete(rig.request),
                           asio::bind_cancellation_slot(signal.slot(), note));
            for (int i = 0; i <= steps; ++i) rig.events.context.run_one_for(std::chrono::milliseconds(50));
            signal.emit(asio::cancellation_type::terminal);
            rig.events.until([&] { return outcome.has_value(); });
            REQUIRE(is_cancellation(*outcome));

            rig.events.settle();
            rig.server.responses.clear();
            CHECK(rig.answer_to(chat_reply("")).empty());
        }
    });
}

TEST_CASE("any bytes put off the idle timeout") {
    over_both_schemes([](client_rig& rig) {
        const auto almost = rig.options.idle_timeout - std::chrono::milliseconds(1);
        const auto reply = rig.start_and_deliver();
        for (const std::string& bytes : {stream_head().substr(0, 5), stream_head().substr(5), http_chunk(": wait\n")}) {
            rig.time->advance(almost);
            rig.time->last_delay = {};
            rig.server.send(0, bytes);
            rig.events.until([&] { return rig.time->last_delay == rig.options.idle_timeout || reply.done(); });
        }
        REQUIRE_FALSE(reply.done());
        rig.time->advance(rig.options.idle_timeout);
        CHECK(failure_from([&] { rig.events.finish(reply); }).details().kind == failure_kind::timeout);
        CHECK(rig.answer_to(chat_reply("a")) == "a");
    });
}

TEST_CASE("the idle timeout covers a write or a handshake that the server ignores") {
    over_both_schemes([](client_rig& rig) {
        const std::string large(16 << 20, 'x');
        rig.request.system = large;
        rig.server.reads = false;
        const auto reply = rig.start();
        rig.events.until([&] { return rig.server.accepted() == 1; });
        rig.events.until([&] {
            rig.events.settle();
            rig.time->advance(rig.options.idle_timeout);
            return reply.done();
        });
        const bool secure = rig.server.url().starts_with("https");
        CHECK(contains(failure_from([&] { reply.get(); }).what(),
                       secure ? "timed out in the TLS handshake" : "timed out sending"));
    });
}

TEST_CASE_FIXTURE(client_rig, "a whole reply does not wait long for its response to end") {
    server.responses.push_back({stream_head() + http_chunk(chat_events("a"))});
    const auto reply = start();
    events.until([&] { return streamed == "a"; });
    time->advance(std::chrono::seconds(1));
    CHECK(events.finish(reply).message.text == "a");
    events.until([&] { return !server.is_open(0); });
}

TEST_CASE_FIXTURE(client_rig, "a host that is not a literal address goes through the resolver") {
    // The C library reads this short form of 127.0.0.1 without asking a name server.
    options.base_url = server.url("127.1");
    CHECK(answer_to(chat_reply("a")) == "a");
}

TEST_CASE_FIXTURE(client_rig, "a refused connection names the server") {
    const asio::ip::tcp::socket not_listening(events.executor(), {asio::ip::address_v4::loopback(), 0});
    const std::string authority = "127.0.0.1:" + std::to_string(not_listening.local_endpoint().port());
    options.base_url = "http://" + authority;
    CHECK(contains(failure_of("").what(), "cannot connect to " + authority));
}

}  // namespace
}  // namespace whilst::test

#include "runtime/rpc/json_rpc.hpp"

#include "test/support/loop.hpp"
#include "test/support/scratch.hpp"

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <doctest/doctest.h>

namespace whilst::test {
namespace {

/// A peer whose other side is the test. Its method `hold` waits until `release`, and `fail` and `refuse` throw.
struct peer_rig : loop {
    peer_rig() = default;
    peer_rig(const peer_rig&) = delete;
    peer_rig& operator=(const peer_rig&) = delete;
    ~peer_rig() { run(ours.stop()); }

    awaitable<json::value> serve(const json::value& request) {
        const json::value& method = field(request, "method");
        if (method == "fail") throw std::runtime_error("broken \xff");
        if (method == "refuse") throw rpc::failure(-5, "no", "why");
        while (method == "hold" && !is_released) co_await released.wait();
        co_return field(request, "params");
    }

    void receive(std::string_view text) {
        ours.receive(json::parse(text));
        settle();
    }

    void release() {
        is_released = true;
        released.notify_all();
        settle();
    }

    std::string last_sent() const { return json::serialize(sent.back()); }

    std::vector<json::value> sent;
    std::vector<std::string> notified;
    bool is_released = false;
    condition released{executor()};
    rpc::peer ours{
        executor(),
        {.post = [this](const json::value& message) { sent.push_back(message); },
         .on_request = std::bind_front(&peer_rig::serve, this),
         .on_notification = [this](std::string_view method, const json::value&) { notified.emplace_back(method); }}};
};

TEST_CASE("a message with a string that was cut inside a character is read") {
    CHECK(rpc::parse_message(R"(["a\ud83d", "\ud83d\ude00"])") == json::array{"a\uFFFD", "\U0001F600"});
    CHECK(rpc::parse_message("[\"a\xff\"]").at(0) == "a\uFFFD");
}

TEST_CASE("a message that cannot be parsed says why") {
    const auto nested = [](std::size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); };
    CHECK(rpc::parse_message(nested(64)).is_array());
    CHECK_THROWS_WITH_AS(rpc::parse_message(nested(65)), "a message is nested over 64 deep", rpc::failure);
    CHECK_THROWS_WITH_AS(rpc::parse_message("ju\xffnk"), "a message is not JSON: ju\uFFFDnk", rpc::failure);
}

TEST_CASE_FIXTURE(peer_rig, "answers find their requests in any order, and strays are ignored") {
    const auto first = start(ours.request("a", 1));
    const auto second = start(ours.request("b", json::array()));
    CHECK(last_sent() == R"({"jsonrpc":"2.0","id":2,"method":"b","params":[]})");
    for (const char* stray : {R"({"id":9,"result":0})", R"({"id":"1","result":0})", R"({"id":null,"error":{}})", "{}"})
        receive(stray);
    CHECK_FALSE(first.done());
    ours.receive(json::parse(R"({"id":2,"result":"B"})"));
    receive(R"({"id":2,"result":"again"})");
    CHECK(finish(second) == "B");
    receive(R"({"id":1,"error":{"code":-7,"message":"no","data":[1]}})");
    try {
        finish(first);
        FAIL("it succeeded");
    } catch (const rpc::failure& refusal) {
        CHECK(refusal.number == -7);
        CHECK(refusal.data == json::array{1});
    }
    CHECK(sent.size() == 2);
}

TEST_CASE_FIXTURE(peer_rig, "a cancelled request gives its id, and its late answer is ignored") {
    std::vector<std::int64_t> cancelled;
    auto asked = start(ours.request("a", nullptr, [&](std::int64_t id) { cancelled.push_back(id); }));
    asked.cancel();
    settle();
    receive(R"({"id":1,"result":0})");
    CHECK(asked.was_cancelled());
    CHECK(cancelled == std::vector<std::int64_t>{1});
}

TEST_CASE_FIXTURE(peer_rig, "failing the requests spares one that has its answer, and later ones") {
    const auto answered = start(ours.request("a", nullptr));
    const auto lost = start(ours.request("b", nullptr));
    ours.receive(json::parse(R"({"id":1,"result":"A"})"));
    ours.fail_requests("gone");
    CHECK(finish(answered) == "A");
    CHECK(error_from([&] { finish(lost); }).code() == "interrupted");
    CHECK_FALSE(start(ours.request("c", nullptr)).done());
    receive(R"({"id":3,"result":0})");
}

awaitable<void> carry_and_break(rpc::peer& ours, bool answers, const json::value& request) {
    const json::value& id = field(request, "id");
    if (answers) ours.receive({{"id", id}, {"result", "A"}});
    CHECK(ours.is_answered(id) == answers);
    co_await yield();
    throw error(errc::tool_failed, "broken");
}

TEST_CASE_FIXTURE(peer_rig, "an exchange that breaks fails its request, unless it has brought the answer") {
    const auto carried = [&](bool answers) {
        return run(ours.request("a", nullptr, nullptr, std::bind_front(carry_and_break, std::ref(ours), answers)));
    };
    CHECK(carried(true) == "A");
    CHECK_THROWS_WITH(carried(false), "broken");
    CHECK(sent.empty());
}

TEST_CASE_FIXTURE(peer_rig, "each request gets one answer under its own id, and a notification none") {
    receive(R"({"id":"a","method":"echo","params":["x",1]})");
    CHECK(last_sent() == R"({"jsonrpc":"2.0","id":"a","result":["x",1]})");
    receive(R"({"id":1,"method":"refuse"})");
    CHECK(last_sent() == R"({"jsonrpc":"2.0","id":1,"error":{"code":-5,"message":"no","data":"why"}})");
    receive(R"({"id":1,"method":"fail"})");
    CHECK(contains(last_sent(), "-32603,\"message\":\"broken \uFFFD\""));
    receive(R"({"method":"news"})");
    CHECK(notified == std::vector<std::string>{"news"});
    CHECK(sent.size() == 3);
    CHECK_THROWS_AS(ours.receive(json::array()), rpc::failure);
}

TEST_CASE_FIXTURE(peer_rig, "an abandoned request gets no answer, and the others go on") {
    receive(R"({"id":1,"method":"hold"})");
    receive(R"({"id":"1","method":"hold"})");
    ours.abandon(1);
    ours.abandon(7);
    const auto idle = start(ours.until_idle());
    CHECK_FALSE(idle.done());
    release();
    finish(idle);
    REQUIRE(sent.size() == 1);
    CHECK(sent[0].at("id") == "1");
}

TEST_CASE_FIXTURE(peer_rig, "an id that is in use, or a request too many, is refused") {
    for (int id = 0; id < 1023; ++id) ours.receive({{"id", id}, {"method", "hold"}});
    receive(R"({"id":0,"method":"hold"})");
    receive(R"({"id":1023,"method":"hold"})");
    receive(R"({"id":1024,"method":"hold"})");
    REQUIRE(sent.size() == 2);
    for (const json::value& refusal : sent) CHECK(refusal.at("error").at("code") == rpc::invalid_request);
    run(ours.stop());
    CHECK(sent.size() == 2);
}

}  // namespace
}  // namespace whilst::test

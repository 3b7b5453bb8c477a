#include "test/runtime/model/fixtures.hpp"

#include <boost/json/parse.hpp>

namespace whilst::test {
namespace {

TEST_CASE_FIXTURE(client_rig, "a request is posted, and its text streams in before the reply ends") {
    request.system = "rules";
    const auto reply = start_and_deliver();
    const auto sent = server.requests.at(0);
    CHECK(sent.line == "POST /v1/chat/completions HTTP/1.1");
    CHECK(sent.headers.at("host") == "127.0.0.1:" + std::to_string(server.port()));
    CHECK(sent.headers.at("authorization") == std::string("Bearer ") + key);
    CHECK(json::parse(sent.body).at("messages").at(0).at("content") == "rules");

    server.send(0, stream_head() + http_chunk(text_event("one ")));
    events.until([&] { return streamed == "one "; });
    CHECK_FALSE(reply.done());
    for (const char byte : http_chunk(chat_events("汉字")) + http_chunk("")) server.send(0, std::string(1, byte));
    CHECK(events.finish(reply).message.text == "one 汉字");
}

TEST_CASE_FIXTURE(client_rig, "without a key, none is sent") {
    options.api_key.clear();
    CHECK(answer_to(chat_reply("a")) == "a");
    CHECK_FALSE(server.requests.at(0).headers.contains("authorization"));
}

TEST_CASE_FIXTURE(client_rig, "a reply may be framed in any way that HTTP allows") {
    const std::string large(200'000, 'x');
    CHECK(answer_to(chat_reply(large)) == large);
    CHECK(answer_to(http_reply(200, chat_events(large))) == large);
    CHECK(answer_to("HTTP/1.1 103 Early Hints\r\n\r\n" + chat_reply("a")) == "a");
    CHECK(server.accepted() == 1);
    CHECK(answer_to("HTTP/1.0 200 OK\r\n\r\n" + text_event("b") + "data: [DONE]", true) == "b");
}

TEST_CASE_FIXTURE(client_rig, "a refusal has the status, the headers and the provider's fields") {
    const auto failure = failure_of(
        http_reply(429, R"({"error":{"message":"slow down","type":"t","code":42,"param":"p"}})", "Retry-After: 3\r\n"));
    CHECK(failure.code() == "model_failed");
    CHECK(std::string(failure.what()) == "the provider answered HTTP 429: slow down");
    CHECK(failure.details().status == 429);
    CHECK(failure.details().headers.at("retry-after") == "3");
    CHECK(failure.details().cause.type == "t");
    CHECK(failure.details().cause.code == "42");
    CHECK(failure.details().cause.param == "p");
    CHECK(contains(failure_of(http_reply(502, "<html><h1>Bad Gateway</h1></html>")).what(), "502: Bad Gateway"));
    CHECK(contains(failure_of(http_reply(400, R"([{"error":{"message":"wrapped"}}])")).what(), "400: wrapped"));
    CHECK(server.accepted() == 1);
}

TEST_CASE_FIXTURE(client_rig, "an overflow is known by its code or its message") {
    for (const std::string cause :
         {R"({"message":"no","code":"context_length_exceeded"})", R"({"type":"exceed_context_size_error"})",
          R"({"message":"The maximum context length is 9"})",
          R"({"message":"The input token count (9) exceeds the maximum allowed"})"}) {
        CHECK(failure_of(http_reply(400, R"({"error":)" + cause + "}")).code() == "context_overflow");
    }
}

TEST_CASE_FIXTURE(client_rig, "an error is short, inert in a terminal and free of the key") {
    const std::string message = failure_of(http_reply(401, std::string("bad key ") + key + "\x7F\xFF")).what();
    CHECK(message.ends_with("bad key [masked]\\x7f\uFFFD"));
    CHECK_FALSE(contains(failure_of(http_reply(200, std::string("data: ") + key + "\n\n")).what(), key));

    std::string endless = "HTTP/1.1 500 Oops\r\n\r\n";
    while (endless.size() < 100'000) endless += key;
    const std::string cut = failure_of(endless).what();
    CHECK(cut.size() < 2100);
    CHECK_FALSE(contains(cut, key));
}

TEST_CASE_FIXTURE(client_rig, "a redirect is reported and not followed") {
    const http_server elsewhere(events);
    CHECK(contains(failure_of(http_reply(307, "", "Location: " + elsewhere.url() + "\r\n")).what(), elsewhere.url()));
    client.reset();
    options.max_retries = 10;
    for (const int status : {301, 302, 303, 307, 308}) {
        CHECK(contains(failure_of(http_reply(status, "", "Location: " + elsewhere.url() + "\r\n")).what(), "redirect"));
    }
    events.settle();
    CHECK(server.requests.size() == 6);
    CHECK(elsewhere.accepted() == 0);
}

TEST_CASE_FIXTURE(client_rig, "a response that breaks off before the finish reason is a broken connection") {
    const std::string whole = chat_reply("a");
    const std::size_t finished = whole.find("\n\ndata: [DONE]");
    for (std::size_t size = 0; size < finished; size += 3) {
        CAPTURE(size);
        CHECK(failure_of(whole.substr(0, size), true).details().kind == failure_kind::connection);
    }
    CHECK(answer_to(whole.substr(0, finished + 2), true) == "a");
}

TEST_CASE_FIXTURE(client_rig, "what is not HTTP is refused, and the next request works") {
    const std::string filler(100'000, 'x');
    for (const std::string& response : {std::string("SSH-2.0-server\r\n\r\n"), "HTTP/1.1 200 OK\r\nx: " + filler,
                                        stream_head() + "zz\r\n", stream_head() + "1;" + filler}) {
        CHECK(contains(failure_of(response).what(), "not valid HTTP"));
    }
    CHECK(answer_to(chat_reply("a")) == "a");
}

TEST_CASE_FIXTURE(client_rig, "a refusal is heard though the server hung up on the request") {
    const std::string large(16 << 20, 'x');
    request.system = large;
    server.reads = false;
    const auto reply = start();
    events.until([&] { return server.accepted() == 1; });
    server.send(0, http_reply(413, "too large"));
    server.close(0);
    CHECK(contains(failure_from([&] { events.finish(reply); }).what(), "413: too large"));
}

}  // namespace
}  // namespace whilst::test

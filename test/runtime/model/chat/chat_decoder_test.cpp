#include "runtime/model/formats.hpp"
#include "runtime/model/reply_stream.hpp"
#include "test/runtime/model/fixtures.hpp"

#include <boost/json/parse.hpp>

namespace whilst::test {
namespace {

using call_list = std::vector<std::string>;
constexpr const char* done_event = "data: [DONE]\n\n";

std::string data_event(const std::string& payload) {
    return "data: " + payload + "\n\n";
}

std::string delta_event(const std::string& delta, const std::string& reason = "null") {
    return data_event(R"({"choices":[{"delta":)" + delta + R"(,"finish_reason":)" + reason + "}]}");
}

std::string finish_event(const std::string& reason) {
    return delta_event("{}", '"' + reason + '"');
}

model_reply decode_chat(std::string_view bytes, const reply_limits& limits = {}) {
    std::string streamed;
    model_request request;
    request.on_text = [&](std::string_view piece) { streamed += piece; };
    reply_stream stream(make_chat_decoder({"here", request, limits}));
    for (std::size_t at = 0; at < bytes.size(); at += 5) stream.feed(bytes.substr(at, 5));
    auto reply = stream.finish();
    CHECK(streamed == reply.message.text);
    return reply;
}

model_failure decoding_failure(std::string_view bytes, const reply_limits& limits = {}) {
    return failure_from([&] { decode_chat(bytes, limits); });
}

std::string call_events(const std::vector<std::string>& fragments) {
    std::string stream;
    for (const auto& fragment : fragments) stream += delta_event(R"({"tool_calls":[)" + fragment + "]}");
    return stream + finish_event("stop");
}

/// Each call as `id name arguments`, with `?` for an id that was made up.
call_list calls_from(const std::vector<std::string>& fragments) {
    call_list calls;
    for (const auto& call : decode_chat(call_events(fragments)).message.calls) {
        calls.push_back((call.id.starts_with("call_") ? "?" : call.id) + " " + call.name + " " + call.arguments);
    }
    return calls;
}

TEST_CASE("text is joined, null means absent, and the last usage wins") {
    const auto reply = decode_chat(
        data_event(R"({"choices":[],"usage":{"prompt_tokens":1},"error":null})") +
        delta_event(R"({"content":"汉","tool_calls":null})", R"("")") + delta_event("null") +
        delta_event(R"({"content":[{"type":"thinking","thinking":[]},{"type":"text","text":"字"}]})", R"("stop")") +
        data_event(R"({"usage":{"prompt_tokens":9,"completion_tokens":4,"prompt_cache_hit_tokens":7}})") +
        data_event(R"({"choices":null,"usage":null})") + done_event + "data: ignored\n\n");
    CHECK(reply.message.text == "汉字");
    CHECK(reply.usage.input == 9);
    CHECK(reply.usage.output == 4);
    CHECK(reply.usage.cache_read == 7);
    CHECK(reply.message.state.provider.empty());
    CHECK_FALSE(reply.cut_short);
}

TEST_CASE("fragments of calls go by id, then by index, then to the last call") {
    CHECK(calls_from({R"({"index":7,"id":"a","function":{"name":"f","arguments":"[1"}})",
                      R"({"index":3,"id":"b","function":{"name":"g","arguments":"[2"}})",
                      R"({"index":7,"id":"","function":{"name":"","arguments":"]"}})",
                      R"({"function":{"arguments":"]"}})"}) == call_list{"a f [1]", "b g [2]"});
    CHECK(calls_from({R"({"index":0,"id":"a","function":{"name":"f","arguments":"[1"}})",
                      R"({"index":0,"id":"a","function":{"name":"f","arguments":"]"}})",
                      R"({"index":0,"id":"b","function":{"name":"g","arguments":{"x":1}}})",
                      R"({"id":"c","function":{"name":"h","arguments":""}})", "{}"}) ==
          call_list{"a f [1]", R"(b g {"x":1})", "c h {}"});
}

TEST_CASE("every call ends up with an id of its own") {
    CHECK(calls_from({R"({"index":0,"function":{"name":"f"}})", R"({"index":0,"id":"late"})"}) ==
          call_list{"late f {}"});
    const std::vector<std::string> fragments = {
        R"({"index":0,"id":"same","function":{"name":"f"}})", R"({"index":1,"id":"same","function":{"name":"g"}})",
        R"({"index":1,"id":"same","function":{"arguments":"[]"}})", R"({"index":2,"id":"","function":{"name":"h"}})"};
    CHECK(calls_from(fragments) == call_list{"same f {}", "? g []", "? h {}"});
    const auto calls = decode_chat(call_events(fragments)).message.calls;
    CHECK(calls[1].id != calls[2].id);
}

TEST_CASE("reasoning is kept as it came, apart from the text") {
    const auto reply =
        decode_chat(delta_event(R"({"reasoning_content":"a","reasoning":"c","reasoning_details":[{"n":1}]})") +
                    delta_event(R"({"reasoning_content":"b","reasoning":null,"reasoning_details":[{"n":2}]})") +
                    call_events({R"({"id":"a"})", R"({"id":"b"})", R"({"extra_content":{"signature":"s"}})"}));
    CHECK(reply.message.text.empty());
    CHECK(reply.message.state.provider == "here");
    CHECK(reply.message.state.data == json::parse(R"({"calls":[null,{"signature":"s"}],
        "message":{"reasoning_content":"ab","reasoning":"c","reasoning_details":[{"n":1},{"n":2}]}})"));
}

TEST_CASE("a reply needs a finish reason or the last event") {
    CHECK(decode_chat(text_event("a") + "data: [DONE]").message.text == "a");
    CHECK(decode_chat(text_event("a") + finish_event("length") + finish_event("stop")).cut_short);
    const std::string whole = text_event("a") + finish_event("stop");
    for (std::size_t size = 0; size < whole.size() - 2; ++size) {
        CAPTURE(size);
        CHECK_THROWS_AS(decode_chat(whole.substr(0, size)), model_failure);
    }
    CHECK(decoding_failure(text_event("a")).details().kind == failure_kind::connection);
    CHECK(decoding_failure(text_event("a") + R"(data: {"cho)").details().kind == failure_kind::connection);
    CHECK(contains(decoding_failure(finish_event("content_filter") + done_event).what(), "content_filter"));
}

TEST_CASE("an error fails the reply wherever it comes, in the provider's words") {
    for (const std::string& stream :
         {finish_event("stop") + data_event(R"({"error":{"message":"no luck"},"choices":[]})") + done_event,
          data_event(R"({"error":"no luck"})"), data_event(R"({"object":"error","message":"no luck"})"),
          data_event(R"({"choices":[{"error":{"message":"no luck"}}]})"), std::string("event: error\ndata: no luck"),
          std::string("error: {\"message\":\"no luck\"}\n\n") + done_event,
          text_event("a") + R"({"error":{"message":"no luck"}})",
          std::string("\n\n{\n  \"error\": {\n    \"message\": \"no luck\"\n  }\n}\n")}) {
        CAPTURE(stream);
        const auto failure = decoding_failure(stream);
        CHECK(failure.details().kind == failure_kind::refused);
        CHECK(failure.details().cause.message == "no luck");
        CHECK(std::string_view(failure.what()).ends_with(": no luck"));
    }
}

TEST_CASE("a body that is no event stream is quoted") {
    const auto page = decoding_failure("<html><style>p{}</style>\n<h1>Sign in</h1>\n<p>to the network</html>");
    CHECK(std::string_view(page.what()).ends_with("It says: Sign in to the network"));
    CHECK(contains(decoding_failure(R"({"status":"ok"})").what(), R"({"status":"ok"})"));
    CHECK(contains(decoding_failure("data: oops\n\n").what(), "oops"));
}

TEST_CASE("text is valid UTF-8 whatever was sent") {
    CHECK(decode_chat(text_event("a\xFFz") + done_event).message.text == "a\uFFFDz");
    CHECK(decode_chat(text_event(R"(\ud83d\ude00 \ud83d \ude00 \\ud83d)") + done_event).message.text ==
          "😀 \uFFFD \uFFFD \\ud83d");
}

TEST_CASE("a reply past a limit is refused before it ends") {
    const auto endless = [](const std::string& piece, const reply_limits& limits) {
        const model_request request;
        reply_stream stream(make_chat_decoder({"here", request, limits}));
        return std::string(failure_from([&] {
                               for (int i = 0; i < 1000; ++i) stream.feed(piece);
                           }).what());
    };
    CHECK(contains(endless(": wait\n", {.stream_bytes = 500}), "500 bytes in its stream"));
    CHECK(contains(endless("data: x", {.event_bytes = 500}), "500 bytes in one event"));
    CHECK(contains(endless("data: x\n", {.event_bytes = 500}), "500 bytes in one event"));
    CHECK(contains(endless("<p>hello\n", {.error_bytes = 500}), "not an event stream"));
    for (const std::string delta : {R"({"content":"x"})", R"({"reasoning":"x"})", R"({"reasoning_details":[{}]})",
                                    R"({"tool_calls":[{"function":{"arguments":"x"}}]})"}) {
        CHECK(contains(endless(delta_event(delta), {.content_bytes = 500}), "500 bytes of text"));
    }
    CHECK(contains(endless(call_events({R"({"id":"a"})", R"({"id":"b"})"}), {.calls = 1}), "1 tool calls"));
    CHECK(contains(endless(delta_event(std::string(100'000, '[')), {}), "32 levels of nesting"));
}

}  // namespace
}  // namespace whilst::test

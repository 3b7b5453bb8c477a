#include "runtime/model/overflow.hpp"
#include "runtime/model/thoughts.hpp"
#include "test/runtime/model/wire_rig.hpp"

#include <boost/json/serialize.hpp>

namespace whilst::test {
namespace {

TEST_CASE("an overflow is known by its words, and so is the window that they state") {
    const std::vector<std::pair<std::string, std::size_t>> overflows{
        {"prompt is too long: 213462 tokens > 200000 maximum", 200'000},
        {"input length and `max_tokens` exceed context limit: 142123 + 64000 > 200000, decrease it", 200'000},
        {"This model's maximum context length is 1,048,565 tokens. However, you requested 2,000,000", 1'048'565},
        {"Prompt contains 50000 tokens, too large for model with 32768 maximum context length", 32'768},
        {"The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).", 1'048'576},
        {"The input length (9000) is longer than the model's context length (8192 tokens).", 8192},
        {"request (40000 tokens) exceeds the available context size (32768 tokens), try increasing it", 32'768},
        {"Please reduce the length of the messages. Current length is 9000 while limit is 8192", 8192},
        {"Range of input length should be [1, 129024]", 129'024},
        {"prompt too long; exceeded max context length by 3000 tokens", 0},
        {"Request too large for m on tokens per min (TPM): Limit 30000, Requested 45000", 0}};
    for (const auto& one : overflows) {
        CAPTURE(one.first);
        CHECK(speaks_of_overflow(one.first));
        CHECK(stated_window(one.first) == one.second);
    }
    CHECK_FALSE(speaks_of_overflow("Too many tokens, please wait before trying again"));
    CHECK_FALSE(speaks_of_overflow("Rate limit reached on tokens per min: Limit 30000, Used 29000"));
}

TEST_CASE("thoughts are parted from the answer wherever the text is cut") {
    const std::string whole = "\n<think>a < b 汉</think>\n\nIt is <think>.";
    for (std::size_t cut = 0; cut <= whole.size(); ++cut) {
        std::string answer;
        std::string thoughts;
        thought_splitter splitter([&](auto piece) { answer += piece; }, [&](auto piece) { thoughts += piece; });
        splitter.add(whole.substr(0, cut));
        splitter.add(whole.substr(cut));
        splitter.finish();
        CHECK(answer == "It is <think>.");
        CHECK(thoughts == "a < b 汉");
    }
    CHECK(without_thoughts("musing\n</think>\n\nDone") == "Done");
    CHECK(without_thoughts("<think>never closed").empty());
    CHECK(without_thoughts("<th>Name</th> and `</think>`") == "<th>Name</th> and `</think>`");
}

TEST_CASE_FIXTURE(client_rig, "a reply that is one JSON object is taken in each format") {
    std::string body;
    SUBCASE("chat") {
        body = R"({"choices":[{"finish_reason":"tool_calls","message":{"content":"whole","tool_calls":[
            {"function":{"name":"f","arguments":"{}"}},{"function":{"name":"f","arguments":"{}"}}]}}]})";
    }
    SUBCASE("anthropic") {
        options.api = model_api::anthropic;
        body = R"({"stop_reason":"tool_use","content":[{"type":"text","text":"whole"},
            {"type":"tool_use","id":"a","name":"f","input":{}},{"type":"tool_use","id":"b","name":"f","input":{}}]})";
    }
    SUBCASE("responses") {
        options.api = model_api::responses;
        body = R"({"status":"completed","error":null,"output":[{"type":"message","content":[{"text":"whole"}]},
            {"type":"function_call","call_id":"a","name":"f"},{"type":"function_call","call_id":"b","name":"f"}]})";
    }
    server.responses.push_back({http_reply(200, "\n\n" + body)});
    const model_reply reply = events.finish(start());
    CHECK(reply.message.text == "whole");
    CHECK(streamed == "whole");
    CHECK(reply.message.calls.size() == 2);
}

TEST_CASE_FIXTURE(client_rig, "keep-alives alone do not hold a request for ever") {
    options.progress_timeout = std::chrono::minutes(3);
    const auto reply = start_and_deliver();
    server.send(0, stream_head() + http_chunk(text_event("a")));
    events.until([&] { return streamed == "a"; });
    time->advance(std::chrono::minutes(4));
    server.send(0, http_chunk(": keep-alive\n\n" + text_event("")));
    CHECK(contains(failure_from([&] { events.finish(reply); }).what(), "only keep-alives"));
}

TEST_CASE_FIXTURE(client_rig, "the window is the one that is listed, until an overflow states another") {
    std::size_t told = 0;
    options.on_window = [&](const std::string& /*name*/, std::size_t tokens) { told = tokens; };
    answer_to(chat_reply("a"));
    server.responses.push_back(
        {http_reply(200, R"({"data":[{"id":"x"},{"id":"scripted","context_length":1000000}]})")});
    events.run(client->look_up_window());
    CHECK(server.requests.back().line == "GET /v1/models HTTP/1.1");
    CHECK(client->window() == 1'000'000);
    failure_of(http_reply(400, R"({"error":{"message":"maximum context length is 200000 tokens"}})"));
    events.run(client->look_up_window());
    CHECK(client->window() == 200'000);
    CHECK(told == 200'000);
}

TEST_CASE_FIXTURE(client_rig, "a refusal gives its details, and a spending cap is not tried again") {
    options.api = model_api::anthropic;
    options.max_retries = 5;
    const auto refusal =
        http_reply(200, R"({"content":[],"stop_reason":"refusal","stop_details":{"category":"cyber"}})");
    CHECK(contains(failure_of(refusal).what(), "(cyber)"));
    failure_of(http_reply(
        429, R"({"error":{"type":"rate_limit_error","details":{"error_code":"enforced_spend_limit_reached"}}})"));
    CHECK(server.requests.size() == 2);
}

TEST_CASE("Claude is cached for the hour whilst jobs are pending, also through a router") {
    const std::vector<tool_spec> tools{{"f"}};
    const std::vector history(1, std::make_shared<const message>(message{.text = "hi"}));
    for (const model_api api : {model_api::chat, model_api::anthropic}) {
        const auto format = make_wire({.api = api}, parse_endpoint("https://openrouter.ai/api/v1"), "anthropic/any");
        model_request request{.tools = tools, .messages = history, .conversation_id = "c1"};
        CHECK(contains(format->encode(request), R"("cache_control":{"type":"ephemeral"})"));
        CHECK(contains(format->encode(request), R"("prompt_cache_key":"c1")") == (api == model_api::chat));
        request.may_idle = true;
        CHECK(contains(format->encode(request), R"("cache_control":{"type":"ephemeral","ttl":"1h"})"));
    }
}

TEST_CASE("Anthropic's room for a reply grows after a cut, as far as the model allows") {
    const wire_rig rig(model_api::anthropic);
    rig.format->make_room();
    CHECK(rig.sent().at("max_tokens") == 128'000);
    CHECK(rig.adapts(400, R"({"error":{"message":"max_tokens: 128000 > 64000, which is the maximum"}})"));
    rig.format->make_room();
    CHECK(rig.sent().at("max_tokens") == 64'000);
}

TEST_CASE("reasoning goes back in the form that its provider takes") {
    wire_rig rig(model_api::chat);
    const auto delta = [](const std::string& fields) { return R"({"choices":[{"delta":{)" + fields + "}}]}"; };
    const auto detail = [&](const std::string& fields) {
        return delta(R"("reasoning_details":[{"type":"reasoning.text",)" + fields + "}]");
    };
    rig.add(rig.decode(stream_of(
                           {detail(R"("text":"a")"), detail(R"("text":"b")"), detail(R"("signature":"S")"), "[DONE]"}))
                .message);
    rig.add(rig.decode(stream_of({delta(R"("content":[{"type":"thinking","thinking":[{"type":"text","text":"hm"}]}])"),
                                  delta(R"("content":"yes")"), "[DONE]"}))
                .message);
    const json::array sent = rig.sent().at("messages").as_array();
    CHECK(sent.at(0).at("reasoning_details") ==
          json::parse(R"([{"type":"reasoning.text","text":"ab","signature":"S"}])"));
    CHECK(sent.at(1).at("content") == json::parse(R"([{"type":"thinking","thinking":[{"type":"text","text":"hm"}]},
                                                      {"type":"text","text":"yes"}])"));
}

}  // namespace
}  // namespace whilst::test

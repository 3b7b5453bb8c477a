#include "test/runtime/model/wire_rig.hpp"

namespace whilst::test {
namespace {

struct anthropic_rig : wire_rig {
    anthropic_rig() : wire_rig(model_api::anthropic) {}
    json::value blocks(std::size_t turn) const { return sent().at("messages").at(turn).at("content"); }
};

std::string thinking_that_stops(const std::string& reason) {
    return stream_of({R"({"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":"a"}})",
                      R"({"type":"message_delta","delta":{"stop_reason":")" + reason + "\"}}"});
}

TEST_CASE_FIXTURE(anthropic_rig, "Anthropic's turns alternate, with results first, no empty block and cache markers") {
    system = "rules";
    tools = {{"f", "Does it.", {{"type", "object"}}}};
    add({.text = " "});
    add({.role = role::assistant, .text = "\n", .calls = {{"a", "f", "[1"}}});
    add({.text = "event"});
    add({.role = role::tool, .call_id = "a"});
    CHECK(sent() == json::parse(R"json({"model":"m","stream":true,"max_tokens":64000,
        "tools":[{"name":"f","description":"Does it.","input_schema":{"type":"object"}}],
        "system":[{"type":"text","text":"rules","cache_control":{"type":"ephemeral"}}],
        "messages":[{"role":"user","content":[{"type":"text","text":"(empty)","cache_control":{"type":"ephemeral"}}]},
            {"role":"assistant","content":[{"type":"tool_use","id":"a","name":"f","input":{"malformed_arguments":"[1"}}]},
            {"role":"user","content":[{"type":"tool_result","tool_use_id":"a"},
                {"type":"text","text":"event","cache_control":{"type":"ephemeral"}}]}]})json"));
    add_exchange("b");
    CHECK_FALSE(blocks(0).at(0).as_object().contains("cache_control"));
    CHECK(format->headers("k") == http_headers{{"anthropic-version", "2023-06-01"}, {"x-api-key", "k"}});
    CHECK(format->route() == "/messages");
    connect("https://one.test/anthropic");
    CHECK(format->route() == "/v1/messages");
}

TEST_CASE_FIXTURE(anthropic_rig, "thinking goes back exactly and in order, until the prefix changes") {
    auto reply = decode(sample_stream("anthropic"));
    CHECK(reply.usage.cache_write == 30);
    add(reply.message);
    CHECK(blocks(0) == json::parse(R"([{"type":"thinking","thinking":"","signature":"secret1"},
        {"type":"text","text":"汉"},{"type":"redacted_thinking","data":"secret2"},{"type":"text","text":"字"},
        {"type":"tool_use","id":"a","name":"f","input":{"x":1}}])"));
    history.clear();
    reply.message.state.prefix_changed = true;
    add(reply.message);
    CHECK_FALSE(contains(bytes(), "thinking"));
}

TEST_CASE_FIXTURE(anthropic_rig, "ids that are repeated or unacceptable are replaced in calls and results alike") {
    for (const char* id : {"a", "a", "functions.f:0", "c00000000"}) add_exchange(id);
    std::size_t turn = 0;
    for (const char* id : {"a", "c00000000", "c00000001", "c00000002"}) {
        CHECK(blocks(turn++).at(0).at("id") == id);
        CHECK(blocks(turn++).at(0).at("tool_use_id") == id);
    }
}

TEST_CASE_FIXTURE(anthropic_rig, "Anthropic's stop reasons and errors") {
    for (const char* reason : {"max_tokens", "pause_turn", "model_context_window_exceeded"}) {
        const auto reply = decode(thinking_that_stops(reason));
        CHECK(reply.cut_short);
        CHECK(reply.message.state.provider.empty());
    }
    add(decode(thinking_that_stops("end_turn")).message);
    CHECK(blocks(0).at(1).at("text") == "(no reply)");
    CHECK(contains(failure(thinking_that_stops("refusal")).what(), "refusal"));
    const auto overload = failure(stream_of({R"({"type":"error","error":{"type":"overloaded_error","message":"x"}})"}));
    CHECK(overload.details().cause.type == "overloaded_error");
}

TEST_CASE_FIXTURE(anthropic_rig, "max_tokens comes down to the model's limit") {
    CHECK_FALSE(adapts(429, "reduce max_tokens to stay within 8000 a minute"));
    CHECK_FALSE(adapts(400, "input length and `max_tokens` exceed context limit: 190000 + 64000 > 200000"));
    CHECK(adapts(400, "max_tokens: 64000 > 8192, which is the maximum for model-3-5-20241022"));
    CHECK(sent().at("max_tokens") == 8192);
    int more = 0;
    while (more < 10 && adapts(400, "max_tokens is too large")) ++more;
    CHECK(more == 3);
}

}  // namespace
}  // namespace whilst::test

#include "runtime/model/formats.hpp"
#include "runtime/model/message_cache.hpp"
#include "test/runtime/model/fixtures.hpp"

#include <boost/json/parse.hpp>

namespace whilst::test {
namespace {

struct encoding_rig {
    void add(message item) { history.push_back(std::make_shared<const message>(std::move(item))); }

    /// Adds the reply that `format` decodes from one delta.
    void add_reply(const std::string& delta) {
        const model_request request;
        const auto decoder = format->decoder(request, {});
        decoder->take({}, json::parse(R"({"choices":[{"finish_reason":"stop","delta":)" + delta + "}]}"));
        add(decoder->finish().message);
    }

    json::array sent_by(wire& sender) const {
        return json::parse(sender.encode({.messages = history})).at("messages").as_array();
    }

    std::unique_ptr<wire> format = make_wire({}, parse_endpoint("https://one.test/v1"), "m");
    std::vector<message_ptr> history;
};

TEST_CASE_FIXTURE(encoding_rig, "a request has the system prompt, the tools and the history") {
    const std::vector<tool_spec> tools = {{"f", "Does \"it\".", {{"type", "object"}}}};
    add({.text = "hi\xFF"});
    add({.role = role::assistant, .calls = {{"c1", "f", R"({ "x": 1 })"}}});
    add({.role = role::tool, .text = "ok", .call_id = "c1"});
    add({.role = role::assistant});
    CHECK(json::parse(format->encode({.system = "rules", .tools = tools, .messages = history})) == json::parse(R"json({
        "model":"m","stream":true,"stream_options":{"include_usage":true},
        "tools":[{"type":"function","function":{"name":"f","description":"Does \"it\".","parameters":{"type":"object"}}}],
        "messages":[{"role":"system","content":"rules"},{"role":"user","content":"hi\ufffd"},
            {"role":"assistant","content":null,
             "tool_calls":[{"id":"c1","type":"function","function":{"name":"f","arguments":"{ \"x\": 1 }"}}]},
            {"role":"tool","tool_call_id":"c1","content":"ok"},{"role":"assistant","content":"(no reply)"}]})json"));
    CHECK_FALSE(json::parse(format->encode({})).as_object().contains("tools"));
}

TEST_CASE_FIXTURE(encoding_rig, "a malformed call goes back in a form that providers accept") {
    add({.role = role::assistant, .calls = {{"a", "no such.tool", R"({"x": )"}, {"b", "", "[]"}}});
    const auto calls = sent_by(*format).at(0).at("tool_calls");
    CHECK(calls.at(0).at("function").at("name") == "no_such_tool");
    CHECK(calls.at(0).at("function").at("arguments") == R"({"malformed_arguments":"{\"x\": "})");
    CHECK(calls.at(1).at("function").at("name") == "unnamed");
    CHECK(calls.at(1).at("function").at("arguments") == R"({"malformed_arguments":"[]"})");
}

TEST_CASE_FIXTURE(encoding_rig, "reasoning goes back only to the provider that sent it") {
    add_reply(R"({"reasoning_content":"secret 1","reasoning_details":[{"data":"secret 2"}],
                  "tool_calls":[{"id":"a","extra_content":{"signature":"secret 3"}},{"id":"b"}]})");
    const auto sent = sent_by(*make_wire({}, parse_endpoint("https://ONE.test:8443/v1/"), "spare")).at(0);
    CHECK(sent.at("reasoning_content") == "secret 1");
    CHECK(sent.at("reasoning_details") == json::parse(R"([{"data":"secret 2"}])"));
    CHECK(sent.at("tool_calls").at(0).at("extra_content") == json::parse(R"({"signature":"secret 3"})"));
    CHECK_FALSE(sent.at("tool_calls").at(1).as_object().contains("extra_content"));

    const auto other = make_wire({}, parse_endpoint("https://two.test/v1"), "m")->encode({.messages = history});
    CHECK_FALSE(contains(other, "secret"));
    CHECK_FALSE(contains(other, "reasoning"));
}

TEST_CASE_FIXTURE(encoding_rig,
                  "once reasoning has come, later replies have the field and earlier ones do not change") {
    add_reply(R"({"content":"one"})");
    const std::string before = format->encode({.messages = history});
    add_reply(R"({"content":"two","reasoning_content":"hm"})");
    add({.text = "go on"});
    add_reply(R"({"content":"three"})");
    CHECK(format->encode({.messages = history}).starts_with(before.substr(0, before.size() - 2)));
    CHECK(sent_by(*format).at(2).as_object().size() == 2);
    CHECK(sent_by(*format).at(3).at("reasoning_content") == "");
    CHECK(sent_by(*make_wire({}, parse_endpoint("https://api.deepseek.com"), "m")).at(0).at("reasoning_content") == "");
}

TEST_CASE("a message is encoded once, and forgotten after it is gone") {
    int encodings = 0;
    message_cache cache([&](const message& item) {
        ++encodings;
        return item.text;
    });
    const auto kept = std::make_shared<const message>(message{.text = "kept"});
    message slot;
    for (int i = 0; i < 100; ++i) {
        slot.text = std::to_string(i);
        CHECK(cache.bytes_of(message_ptr(&slot, [](const message*) {})) == slot.text);
        CHECK(cache.bytes_of(std::make_shared<const message>(slot)) == slot.text);
        CHECK(cache.bytes_of(kept) == "kept");
    }
    CHECK(encodings == 201);
    CHECK(cache.size() < 10);
}

}  // namespace
}  // namespace whilst::test

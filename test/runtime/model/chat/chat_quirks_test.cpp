#include "test/runtime/model/wire_rig.hpp"

namespace whilst::test {
namespace {

struct quirks_rig : wire_rig {
    quirks_rig() : wire_rig(model_api::chat) {}

    json::value message_at(std::size_t index) const { return sent().at("messages").at(index); }

    /// The first letter of each.
    std::string roles() const {
        std::string letters;
        const auto body = sent();
        for (const auto& item : body.at("messages").as_array()) letters += item.at("role").as_string().front();
        return letters;
    }
};

TEST_CASE_FIXTURE(quirks_rig, "two user messages are never adjacent, and earlier text keeps its place") {
    add({.text = R"({"event":1})"});
    const std::string before = bytes();
    add({.text = R"({"event":2})"});
    add({.text = "and \"this\""});
    CHECK(message_at(0).at("content") == "{\"event\":1}\n\n{\"event\":2}\n\nand \"this\"");
    add({.text = R"({"event":3})"});
    CHECK(roles() == "uau");
    CHECK(bytes().starts_with(before.substr(0, before.rfind('"'))));
}

TEST_CASE_FIXTURE(quirks_rig, "a refused user message after a result gets a bridge, whatever the words") {
    add_exchange("a");
    for (const unsigned status : {400U, 404U, 422U, 500U}) {
        connect("http://localhost:8080/v1");
        history.resize(2);
        CHECK(roles() == "at");
        CHECK_FALSE(adapts(status, "no"));
        add({.text = "event"});
        CHECK(roles() == "atu");
        CHECK_FALSE(adapts(429, "slow down"));
        CHECK_FALSE(adapts(400, "prompt is too long"));
        if (status == 500) CHECK_FALSE(adapts(status, "no"));
        CHECK(adapts(status, "no"));
        CHECK(roles() == "atau");
        CHECK_FALSE(adapts(status, "no"));
    }
}

TEST_CASE_FIXTURE(quirks_rig, "Mistral gets its bridge and ids from the start, and its imitators on request") {
    add_exchange("call_0001");
    add_exchange("abcDEF123");
    add({.text = "event"});
    CHECK(adapts(400, "Tool call id was call_0001 but must be a-z, A-Z, 0-9, with a length of 9."));
    CHECK(message_at(1).at("tool_call_id") == "c00000000");
    connect("https://api.mistral.ai/v1");
    CHECK(roles() == "atatau");
    CHECK(message_at(0).at("tool_calls").at(0).at("id") == "c00000000");
    CHECK(message_at(3).at("tool_call_id") == "abcDEF123");
}

TEST_CASE_FIXTURE(quirks_rig, "fields come and go as the endpoint demands, once each") {
    const std::string options_refusal = R"({"detail":[{"loc":["body","stream_options"],"msg":"Extra input"}]})";
    const std::string effort_refusal = R"({"error":{"message":"Not with tools.","param":"reasoning_effort"}})";
    CHECK(adapts(422, options_refusal));
    CHECK(adapts(400, effort_refusal));
    CHECK_FALSE(sent().contains("stream_options"));
    CHECK_FALSE(sent().contains("reasoning_effort"));
    tools = {{"f", "", {}}};
    CHECK(sent().at("reasoning_effort") == "none");
    CHECK_FALSE(adapts(422, options_refusal));
    CHECK_FALSE(adapts(400, effort_refusal));
}

TEST_CASE_FIXTURE(quirks_rig, "Gemini gets a stand-in for a call that it did not sign") {
    add_exchange("a");
    CHECK_FALSE(contains(bytes(), "skip_thought_signature_validator"));
    CHECK(adapts(400, "Function call is missing a thought_signature"));
    CHECK(contains(bytes(), R"({"google":{"thought_signature":"skip_thought_signature_validator"}})"));
    connect("https://generativelanguage.googleapis.com/v1beta/openai/");
    CHECK(contains(bytes(), "skip_thought_signature_validator"));
    history.clear();
    add(decode(sample_stream("chat")).message);
    CHECK_FALSE(contains(bytes(), "skip_thought_signature_validator"));
}

}  // namespace
}  // namespace whilst::test

#include "test/runtime/model/wire_rig.hpp"

namespace whilst::test {
namespace {

struct responses_rig : wire_rig {
    responses_rig() : wire_rig(model_api::responses) {}
};

std::string item_done(const std::string& item) {
    return R"({"type":"response.output_item.done","item":)" + item + "}";
}

std::string response_end(const std::string& ending, const std::string& response = "{}") {
    return R"({"type":"response.)" + ending + R"(","response":)" + response + "}";
}

TEST_CASE_FIXTURE(responses_rig, "a Responses request stores nothing, and returns reasoning unchanged and in order") {
    system = "rules";
    tools = {{"f", "Does it.", {{"type", "object"}}}};
    add({.text = "hi"});
    add(decode(sample_stream("responses")).message);
    add({.role = role::tool, .text = "ok", .call_id = "a"});
    CHECK(sent() == json::parse(R"({"model":"m","stream":true,"store":false,"include":["reasoning.encrypted_content"],
        "tools":[{"type":"function","strict":false,"name":"f","description":"Does it.","parameters":{"type":"object"}}],
        "instructions":"rules","input":[{"type":"message","role":"user","content":"hi"},
            {"type":"reasoning","id":"rs","summary":[],"encrypted_content":"secret1"},
            {"type":"message","id":"msg","phase":"commentary","role":"assistant","status":"completed",
             "content":[{"type":"output_text","text":"汉字","annotations":[]}]},
            {"type":"function_call","id":"fc","call_id":"a","name":"f","arguments":"{\"x\":1}"},
            {"type":"function_call_output","call_id":"a","output":"ok"}]})"));
}

TEST_CASE_FIXTURE(responses_rig, "items count once, whether they come when done, at the end, or both") {
    const std::string text = R"({"type":"message","content":[{"type":"output_text","text":"hi"}]})";
    const std::string call = R"({"type":"function_call","call_id":"a","name":"f","arguments":""})";
    const std::string ending = response_end("completed", R"({"output":[)" + text + "," + call + "]}");
    for (const auto& stream : {stream_of({item_done(text), item_done(call), response_end("completed")}),
                               stream_of({item_done(text), item_done(call), ending}), stream_of({ending}),
                               stream_of({R"({"type":"response.output_text.delta","delta":"h"})", ending})}) {
        const auto reply = decode(stream).message;
        CHECK(reply.text == "hi");
        REQUIRE(reply.calls.size() == 1);
        CHECK(reply.calls[0].arguments == "{}");
    }
}

TEST_CASE_FIXTURE(responses_rig, "reasoning that the provider would refuse stays behind") {
    add(decode(
            stream_of({item_done(R"({"type":"reasoning","id":"rs_1"})"),
                       item_done(R"({"type":"function_call","id":"fc_1","call_id":"a"})"), response_end("completed")}))
            .message);
    const auto cut = decode(stream_of(
        {item_done(R"({"type":"reasoning","id":"rs_2","encrypted_content":"x"})"), response_end("incomplete")}));
    CHECK(cut.cut_short);
    add(cut.message);
    CHECK_FALSE(contains(bytes(), "rs_"));
    CHECK_FALSE(contains(bytes(), "fc_"));
}

TEST_CASE_FIXTURE(responses_rig, "a failed or filtered response is no answer") {
    const auto fails = [&](const std::string& event) { return failure(stream_of({event})); };
    CHECK(fails(response_end("failed", R"({"error":{"code":"context_length_exceeded","message":"x"}})")).code() ==
          "context_overflow");
    CHECK(contains(fails(response_end("failed")).what(), "failed"));
    CHECK(contains(fails(response_end("incomplete", R"({"incomplete_details":{"reason":"content_filter"}})")).what(),
                   "content_filter"));
    CHECK(fails(R"({"type":"error","code":"server_error","message":"x"})").details().cause.code == "server_error");
}

TEST_CASE_FIXTURE(responses_rig, "a model that does not reason is no longer asked for its reasoning") {
    CHECK(adapts(400, "Encrypted content is not supported with this model."));
    CHECK_FALSE(sent().contains("include"));
    CHECK_FALSE(adapts(400, "Encrypted content is not supported with this model."));
}

}  // namespace
}  // namespace whilst::test

#include "test/runtime/model/stream_outcome.hpp"
#include "test/runtime/model/wire_rig.hpp"

#include <boost/algorithm/string/replace.hpp>

#include <array>
#include <random>

namespace whilst::test {
namespace {

const std::array<std::pair<model_api, const char*>, 3> every_format = {
    {{model_api::chat, "chat"}, {model_api::anthropic, "anthropic"}, {model_api::responses, "responses"}}};

TEST_CASE("however a stream is split, whole or damaged, it parses the same") {
    std::mt19937 random(5);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
    for (const auto& format : every_format) {
        for (std::size_t round = 0; round < 90; ++round) {
            std::string bytes = sample_stream(format.second);
            boost::replace_all(bytes, "\n", std::array{"\n", "\r\n", "\r"}.at(round % 3));
            if (round >= 30) bytes[random() % bytes.size()] = static_cast<char>(random());
            if (round >= 60) bytes.resize(random() % bytes.size());
            CAPTURE(bytes);
            const auto whole = stream_outcome(format.second, bytes, [&] { return bytes.size(); });
            CHECK(whole == stream_outcome(format.second, bytes, [&] { return 1 + random() % (1 + round % 30 * 4); }));
            if (round < 30) CHECK(contains(whole, "汉|字|\",false,60,9"));
        }
    }
}

TEST_CASE("a number past the range of a double leaves the state valid JSON") {
    const auto bytes = stream_of({R"({"choices":[{"delta":{"reasoning_details":[{"n":1e999}]}}]})", "[DONE]"});
    CHECK(contains(stream_outcome("chat", bytes, [&] { return bytes.size(); }), R"([{"n":null}])"));
}

TEST_CASE("every format yields the same reply, within the same limits") {
    for (const auto& format : every_format) {
        CAPTURE(format.second);
        const wire_rig rig(format.first);
        const std::string bytes = sample_stream(format.second);
        const auto reply = rig.decode(bytes);
        CHECK(reply.message.text == "汉字");
        CHECK(reply.message.calls.at(0).id == "a");
        CHECK(reply.message.calls.at(0).arguments == R"({"x":1})");
        CHECK(reply.usage.cache_read == 20);
        CHECK(contains(rig.failure(bytes, {.content_bytes = 9}).what(), "9 bytes of text"));
        CHECK(contains(rig.failure(bytes, {.calls = 0}).what(), "0 tool calls"));
        CHECK(contains(rig.failure(stream_of({std::string(99, '[')})).what(), "levels of nesting"));
        CHECK(rig.failure(bytes.substr(0, bytes.size() / 2)).details().kind == failure_kind::connection);
    }
}

TEST_CASE("state goes back to the same API and host, whatever the port") {
    for (const auto& source : every_format) {
        for (const auto& target : every_format) {
            wire_rig rig(target.first, "https://one.test:8443/v1");
            rig.add(wire_rig(source.first).decode(sample_stream(source.second)).message);
            const auto has_state = [&] { return contains(rig.bytes(), "secret") || contains(rig.bytes(), "\"hm\""); };
            CHECK(has_state() == (source.first == target.first));
            rig.connect("https://two.test/v1");
            CHECK_FALSE(has_state());
            CHECK(contains(rig.bytes(), "汉字"));
        }
    }
}

TEST_CASE("extra fields prevail, unless the protocol depends on them") {
    for (const auto& format : every_format) {
        wire_rig rig(format.first);
        rig.options.extra_body["max_tokens"] = 7;
        rig.connect("https://one.test");
        CHECK(rig.sent().at("max_tokens") == 7);
        CHECK_FALSE(rig.adapts(400, "max_tokens: 7 > 5"));
        for (const char* name : {"messages", "input", "tools", "stream", "model"}) {
            rig.options.extra_body = {{name, 1}};
            CHECK_THROWS_WITH_AS(rig.connect("https://one.test"), doctest::Contains(name), error);
        }
    }
}

TEST_CASE("refused reasoning is dropped from the replies so far, a bounded number of times") {
    for (const auto& format : {every_format[1], every_format[2]}) {
        wire_rig rig(format.first);
        const std::string refusal = "Invalid `signature`, or the encrypted content could not be verified";
        int adaptations = 0;
        for (int i = 0; i < 20; ++i) {
            rig.add(rig.decode(sample_stream(format.second)).message);
            CHECK(contains(rig.bytes(), "secret"));
            if (!rig.adapts(400, refusal)) continue;
            ++adaptations;
            CHECK_FALSE(contains(rig.bytes(), "secret"));
            CHECK_FALSE(rig.adapts(400, refusal));
        }
        CHECK(adaptations == 8);
    }
}

}  // namespace
}  // namespace whilst::test

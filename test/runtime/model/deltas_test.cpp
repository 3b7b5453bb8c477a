#include "test/runtime/model/stream_outcome.hpp"

#include <doctest/doctest.h>
#include <fmt/format.h>

#include <random>

namespace whilst::test {
namespace {

/// What a JSON string holds, in the smallest units that a server may cut between: bytes, and halves of a pair.
using units = std::vector<std::string>;

const units said{"h", "i", " ", "\xc3", "\xb1", "\\ud83d", "\\ude00", "\\n", "\xe2", "\x82", "\xac"};
const units name{"s", "h", "e", "l"};
const units arguments{"{", "\\\"",    "c",       "\\\"", ":",    " ",    "\\\"", "\\\\",
                      "n", "\\ud83d", "\\ude00", " ",    "\xc3", "\xb1", "\\\"", "}"};

struct cut_stream {
    void add(const std::string& event) { bytes += "data: " + event + "\n\n"; }

    /// `form` has `%` where each piece goes.
    void add_cut(const units& whole, const std::string& form) {
        for (std::size_t at = 0; at < whole.size();) {
            std::string piece;
            for (auto size = random() % 4; size > 0 && at < whole.size(); --size) piece += whole[at++];
            add(std::string(form).replace(form.find('%'), 1, piece));
        }
    }

    std::mt19937 random;
    std::string bytes{};
};

void write_chat(cut_stream& out) {
    out.add_cut(said, R"({"choices":[{"delta":{"content":"%"}}]})");
    for (const std::string index : {"0", "1"}) {
        const std::string start = R"({"choices":[{"delta":{"tool_calls":[{"index":)" + index;
        out.add(std::string(start).append(R"(,"id":"c)").append(index).append(R"("}]}}]})"));
        out.add_cut(name, start + R"(,"function":{"name":"%"}}]}}]})");
        out.add_cut(arguments, start + R"(,"function":{"arguments":"%"}}]}}]})");
    }
    out.add("[DONE]");
}

void write_anthropic(cut_stream& out) {
    out.add(R"({"type":"content_block_start","index":0,"content_block":{"type":"text"}})");
    out.add_cut(said, R"({"type":"content_block_delta","index":0,"delta":{"text":"%"}})");
    for (const std::string index : {"1", "2"}) {
        out.add(R"({"type":"content_block_start","content_block":{"type":"tool_use","name":"shel"},"index":)" + index +
                "}");
        out.add_cut(arguments, R"({"type":"content_block_delta","delta":{"partial_json":"%"},"index":)" + index + "}");
    }
    out.add(R"({"type":"message_delta","delta":{"stop_reason":"tool_use"}})");
}

void write_responses(cut_stream& out) {
    out.add_cut(said, R"({"type":"response.output_text.delta","output_index":0,"delta":"%"})");
    for (const std::string index : {"1", "2"}) {
        const std::string end = R"(,"output_index":)" + index + "}";
        out.add(R"({"type":"response.output_item.added","item":{"type":"function_call","name":"shel"})" + end);
        out.add_cut(arguments, R"({"type":"response.function_call_arguments.delta","delta":"%")" + end);
    }
    out.add(R"({"type":"response.completed","response":{"status":"completed"}})");
}

TEST_CASE("however a reply is cut into deltas, its text and calls are the same") {
    for (const auto& [format, write] : {std::pair("chat", &write_chat), std::pair("anthropic", &write_anthropic),
                                        std::pair("responses", &write_responses)}) {
        for (unsigned seed = 0; seed < 100; ++seed) {
            CAPTURE(seed);
            cut_stream out{std::mt19937(seed)};
            write(out);
            std::string shown;
            model_request request;
            request.on_text = [&](std::string_view piece) { shown += piece; };
            reply_stream stream(wire_named(format)->decoder(request, {}));
            stream.feed(out.bytes);
            const message reply = stream.finish().message;
            REQUIRE(reply.text == "hi ñ😀\n€");
            REQUIRE(shown == reply.text);
            REQUIRE(reply.calls.size() == 2);
            for (const tool_call& call : reply.calls) REQUIRE(call.name + call.arguments == R"(shel{"c": "\n😀 ñ"})");
        }
    }
}

}  // namespace
}  // namespace whilst::test

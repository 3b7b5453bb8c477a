#include "tools/mcp/tool_list.hpp"

#include <whilst/error.hpp>

#include <boost/json/parse.hpp>
#include <doctest/doctest.h>

namespace whilst::test {
namespace {

TEST_CASE("a tool's schema is an object's, without what providers refuse") {
    const json::value odd = json::parse(R"({"name":"a","inputSchema":{"$schema":"x","oneOf":[],"properties":4}})");
    CHECK(mcp::spec_of("s", odd).parameters == json::parse(R"({"type":"object","properties":{}})"));
}

TEST_CASE("a mark for a header must name one, once, on a simple value") {
    for (const std::string properties :
         {R"("a":{"type":"string","x-mcp-header":""})", R"("a":{"type":"object","x-mcp-header":"A"})",
          R"("a":{"type":"string","x-mcp-header":"A"},"b":{"type":"string","x-mcp-header":"a"})"}) {
        json::object headers;
        CHECK_FALSE(mcp::add_headers(json::parse(R"({"properties":{)" + properties + "}}"), nullptr, headers));
    }
}

TEST_CASE("each part of a result is shown, or named as left out") {
    const tool_result result = mcp::result_of(json::parse(R"({"isError":true,"content":[
        {"type":"text","text":"words"}, {"type":"resource_link","name":"n","uri":"u:1"},
        {"type":"resource","resource":{"uri":"u:2","text":"inside"}}, {"type":"image","data":"A"}, {"type":"audio"}]})"),
                                              nullptr);
    CHECK(result.error_code == "tool_failed");
    CHECK(result.content ==
          "words\n[n: u:1]\n[u:2]\ninside\n[a picture was left out, since a job's result is only text]\n"
          "[audio  left out: only text and pictures can be shown]");
    CHECK(mcp::result_of(json::parse(R"({"structuredContent":{"a":1}})"), nullptr).content == R"({"a":1})");
    CHECK(mcp::result_of(nullptr, nullptr).error_code == "tool_failed");
}

TEST_CASE("a bad picture costs only itself, and a result shows ten") {
    json::array parts(12, json::parse(R"({"type":"image","data":"good"})"));
    parts[0].as_object()["data"] = "bad";
    const tool_result result = mcp::result_of({{"content", parts}}, [](std::string_view data) {
        if (data == "bad") throw error(errc::invalid_arguments, "it is no picture");
        return picture{};
    });
    CHECK(result.pictures.size() == 10);
    CHECK(result.content.starts_with("[a picture was left out: it is no picture]\n[a picture]\n"));
    CHECK(result.content.ends_with("at most 10]"));
}

}  // namespace
}  // namespace whilst::test

#include "runtime/policy/rules/tool_matching.hpp"

#include <doctest/doctest.h>

namespace whilst::test {
namespace {

TEST_CASE("a late tool is covered by its name, its server, wildcards or an expression") {
    for (const char* entry : {"mcp__git_hub__list", "mcp__git.hub", "mcp__*", "/hub__l/"}) {
        CAPTURE(entry);
        CHECK(may_name_late_tool(entry));
        CHECK(covers_tool(entry, "mcp__git_hub__list"));
        CHECK(!covers_tool(entry, "hub__list"));
    }
    for (const char* entry : {"mcp__git", "mcp", "*"}) CHECK(!covers_tool(entry, "mcp__git_hub__list"));
    CHECK(!may_name_late_tool("shell"));
}

TEST_CASE("a rule in a server's own words covers the tool, however its name was made fit") {
    for (const std::string& server : {std::string("git.hub"), std::string("café"), std::string(70, 'x')}) {
        const std::string name = late_tool_name(server, "read file");
        CAPTURE(name);
        CHECK(name.size() <= 64);
        CHECK(covers_tool("mcp__" + server, name));
        CHECK(covers_tool("mcp__" + server + "__read file", name));
        CHECK_FALSE(covers_tool("mcp__other", name));
    }
}

TEST_CASE("a guard holds where it is in doubt which tool it means, and an allow rule does not") {
    const std::string contested = late_tool_name("s", "a.b", true);
    for (const char* entry : {"mcp__*__a.b", "mcp__s__a_b", "/a_b$/"}) {
        CAPTURE(entry);
        CHECK(may_cover_tool(entry, contested));
        CHECK_FALSE(covers_tool(entry, contested));
        CHECK_FALSE(may_cover_tool(entry, "mcp__s__other"));
    }
    CHECK(may_cover_tool("mcp__team__café", late_tool_name("team__café", "list")));
    CHECK(covers_tool("mcp__x__y__a.b", late_tool_name("x__y", "a.b", true)));
}

TEST_CASE("a matcher that gives a long name in full covers the shortened tool") {
    const std::string name = "mcp__server__" + std::string(60, 'x');
    CHECK(covers_tool(tool_matcher("shell|" + name).late_entries().at(0), name.substr(0, 55) + "_0123abcd"));
}

}  // namespace
}  // namespace whilst::test

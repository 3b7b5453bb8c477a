#include "runtime/policy/rules/tool_matching.hpp"

#include <doctest/doctest.h>

namespace whilst::test {
namespace {

std::vector<std::string> names_of(std::string_view server, std::initializer_list<std::string_view> own_names) {
    std::vector<late_tool> tools;
    for (const std::string_view name : own_names) tools.push_back({server, name});
    return late_tool_names(tools);
}

TEST_CASE("a server's tool has a name that providers take, and that is its own") {
    CHECK(names_of("my server", {"a.b"})[0] == "mcp__my_server__a_b");
    const auto alike = names_of("s", {"a.b", "a_b", "a b"});
    CHECK(alike[0].starts_with("mcp__s__a_b_"));
    CHECK(alike[1] == "mcp__s__a_b");
    CHECK(alike[2] != alike[0]);
    CHECK(alike[2] != alike[1]);
    const std::string stem(100, 'x');
    const auto shortened = names_of("s", {stem + '1', stem + '2'});
    CHECK(shortened[0].size() == 64);
    CHECK(shortened[0] != shortened[1]);
    const auto across_servers = late_tool_names(std::array{late_tool{"a.b", "c"}, late_tool{"a_b", "c"}});
    CHECK(across_servers[0] != across_servers[1]);
}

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
        const std::string name = names_of(server, {"read file"})[0];
        CAPTURE(name);
        CHECK(name.size() <= 64);
        CHECK(covers_tool("mcp__" + server, name));
        CHECK(covers_tool("mcp__" + server + "__read file", name));
        CHECK_FALSE(covers_tool("mcp__other", name));
    }
}

TEST_CASE("a guard holds where it is in doubt which tool it means, and an allow rule does not") {
    const std::string contested = names_of("s", {"a.b", "a_b"})[0];
    for (const char* entry : {"mcp__*__a.b", "mcp__s__a_b", "/a_b$/"}) {
        CAPTURE(entry);
        CHECK(may_cover_tool(entry, contested));
        CHECK_FALSE(covers_tool(entry, contested));
        CHECK_FALSE(may_cover_tool(entry, "mcp__s__other"));
    }
    CHECK(may_cover_tool("mcp__team__café", names_of("team__café", {"list"})[0]));
    CHECK(covers_tool("mcp__x__y__a.b", names_of("x__y", {"a.b", "a_b"})[0]));
}

TEST_CASE("a matcher that gives a long name in full covers the shortened tool") {
    const std::string name = "mcp__server__" + std::string(60, 'x');
    CHECK(covers_tool(tool_matcher("shell|" + name).late_entries().at(0), name.substr(0, 55) + "_0123abcd"));
}

}  // namespace
}  // namespace whilst::test

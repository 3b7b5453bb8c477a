#include "runtime/policy/rules/tool_matching.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <set>

namespace whilst::test {
namespace {

using tool_numbers = std::vector<std::size_t>;

std::vector<std::string> names_of(const std::vector<remote_name>& tools) {
    std::vector<std::string> servers;
    std::ranges::transform(tools, std::back_inserter(servers), &remote_name::server);
    return late_tool_names(tools, servers);
}

tool_numbers covered(decltype(covers_tool) covers, const std::string& entry, const std::vector<remote_name>& tools) {
    const auto names = names_of(tools);
    tool_numbers found;
    for (std::size_t i = 0; i < tools.size(); ++i) {
        if (covers(entry, names[i], tools[i])) found.push_back(i);
    }
    return found;
}

const std::string long_stem(100, 'x');

const std::vector<remote_name> awkward_tools{{"s", "a.b"},
                                             {"s", "a b"},
                                             {"s", "get"},
                                             {"s", "get__secret"},
                                             {"s", "get_20240101"},
                                             {"s", "удалить"},
                                             {"s", "создать"},
                                             {"s", long_stem + "_get"},
                                             {"s", long_stem + "_delete"},
                                             {"测试", "drop"},
                                             {"生产", "drop"},
                                             {"a.b", "x.y"},
                                             {"a b", "x.y"},
                                             {std::string(55, 'y'), "list"},
                                             {long_stem, "list"},
                                             {"team__café", "list"}};

TEST_CASE("a server's tool has a name that providers take, and that is its own") {
    const auto names = names_of(awkward_tools);
    CHECK(std::set(names.begin(), names.end()).size() == names.size());
    for (const std::string& name : names) CHECK(RE2::FullMatch(name, "mcp__[a-zA-Z0-9_-]{1,59}"));
    CHECK(names_of({{"my server", "a.b"}})[0] == "mcp__my_server__a_b");
    const auto alike = names_of({{"s", "a.b"}, {"s", "a_b"}});
    CHECK(alike[0].starts_with("mcp__s__a_b_"));
    CHECK(alike[1] == "mcp__s__a_b");
    for (const std::string& listed_often : {std::string("get"), long_stem}) {
        const auto repeated = names_of(std::vector(5, remote_name{"s", listed_often}));
        CHECK(std::set(repeated.begin(), repeated.end()).size() == 5);
    }
    // A saved approval has the name, which must not pass to another tool when the settings are put in another order.
    CHECK(names_of(std::vector(awkward_tools.rbegin(), awkward_tools.rend())) ==
          std::vector(names.rbegin(), names.rend()));
}

TEST_CASE("a tool's name, as its server spells it or as the model is shown it, allows that tool and no other") {
    const auto names = names_of(awkward_tools);
    for (std::size_t i = 0; i < names.size(); ++i) {
        const auto& [server, tool] = awkward_tools[i];
        const std::string of_server = "mcp__" + server;
        CAPTURE(names[i]);
        tool_numbers on_server;
        for (std::size_t k = 0; k < names.size(); ++k) {
            if (awkward_tools[k].server == server) on_server.push_back(k);
        }
        CHECK(covered(covers_tool, std::string(of_server).append("__").append(tool), awkward_tools) == tool_numbers{i});
        CHECK(covered(covers_tool, names[i], awkward_tools) == tool_numbers{i});
        CHECK(covered(covers_tool, of_server, awkward_tools) == on_server);
    }
}

TEST_CASE("wildcards and expressions see a name whole, in its server's spelling") {
    for (const char* entry : {"mcp__*delete", "/_delete$/"})
        CHECK(covered(covers_tool, entry, awkward_tools) == tool_numbers{8});
    CHECK(covered(covers_tool, tool_matcher("mcp__s__удалить").late_entries().at(0), awkward_tools) == tool_numbers{5});
    const std::vector<remote_name> one{{"git.hub", "a.b"}};
    for (const char* entry : {"mcp__git_hub", "mcp__git_hub__a.b", "mcp__*", "/hub__a/"}) {
        CHECK(may_name_late_tool(entry));
        CHECK(covered(covers_tool, entry, one).size() == 1);
        CHECK_FALSE(covers_tool(entry, "hub__a", {}));
    }
    for (const char* entry : {"mcp__git", "mcp", "*", "shell"}) CHECK(covered(may_cover_tool, entry, one).empty());
}

TEST_CASE("a guard also covers a name without its hash, or the start of one, and an allow rule does not") {
    const std::vector<remote_name> alike{{"s", "a.b"}, {"s", "a_b"}};
    for (const char* entry : {"mcp__s__a_b", "/a_b$/"}) {
        CHECK(covered(may_cover_tool, entry, alike) == tool_numbers{0, 1});
        CHECK(covered(covers_tool, entry, alike) == tool_numbers{1});
    }
    CHECK(covered(covers_tool, "mcp__s__a.b", alike) == tool_numbers{0});
    CHECK(covered(may_cover_tool, "mcp__s__get", awkward_tools) == tool_numbers{2, 3});
    CHECK(covered(may_cover_tool, "mcp__team", awkward_tools) == tool_numbers{15});
    CHECK(covered(may_cover_tool, "mcp__s__удалить", awkward_tools) == tool_numbers{5});
    CHECK(covered(covers_tool, "mcp__a_b__x", {{"a.b", "x"}, {"a_b", "x"}}) == tool_numbers{1});
}

TEST_CASE("servers whose names come out alike share no name and no allow rule, even if one of them is down") {
    const std::vector<remote_name> both{{"a.b", "x"}, {"a_b", "x"}};
    const std::vector<std::string> servers{"a.b", "a_b"};
    const auto names = names_of(both);
    for (std::size_t i = 0; i < both.size(); ++i) CHECK(late_tool_names({&both[i], 1}, servers)[0] == names[i]);
    for (const char* entry : {"mcp__a_b", "mcp__a_b__*", "mcp__a_b__x"}) {
        CHECK(covered(covers_tool, entry, both) == tool_numbers{1});
        CHECK(covered(may_cover_tool, entry, both) == tool_numbers{0, 1});
    }
    for (const std::string& entry : {std::string("mcp__a.b"), names[0].substr(0, names[0].rfind("__"))})
        CHECK(covered(covers_tool, entry, both) == tool_numbers{0});
}

TEST_CASE("a guard covers a job that has only the name that was made fit") {
    for (const remote_name& tool : std::vector<remote_name>{{"git.hub", "a b"}, {"s", long_stem}}) {
        const std::string name = names_of({tool})[0];
        CHECK(may_cover_tool("mcp__" + tool.server, name, {}));
        CHECK(may_cover_tool("mcp__" + tool.server + "__" + tool.tool, name, {}));
        CHECK_FALSE(may_cover_tool("mcp__other", name, {}));
    }
}

}  // namespace
}  // namespace whilst::test

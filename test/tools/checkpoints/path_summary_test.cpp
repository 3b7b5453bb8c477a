#include <whilst/tools/checkpoints.hpp>

#include <doctest/doctest.h>
#include <fmt/format.h>

namespace whilst::test {
namespace {

TEST_CASE("a summary of paths gives a crowded folder one line, and accounts for every path") {
    std::vector<std::string> paths{"README.md", "src/a.py", "src/b/c.py"};
    for (int i = 100; i < 400; ++i) paths.push_back(fmt::format(".venv/lib/p{}/m.py", i));
    std::ranges::sort(paths);
    using lines = std::vector<std::string>;
    CHECK(tools::summarise_paths(paths, 30) == lines{"300 files in .venv/lib/", "README.md", "src/a.py", "src/b/c.py"});
    CHECK(tools::summarise_paths(paths, 3) == lines{"300 files in .venv/lib/", "README.md", "2 files in src/"});
    CHECK(tools::summarise_paths(paths, 2) == lines{"300 files in .venv/lib/", "and 3 more"});
    CHECK(tools::summarise_paths(lines{"d/", "d/x"}, 5) == lines{"d/", "d/x"});
    CHECK(tools::summarise_paths({}, 5).empty());
}

}  // namespace
}  // namespace whilst::test

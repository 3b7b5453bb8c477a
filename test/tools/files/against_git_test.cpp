#include "test/tools/files/file_fixture.hpp"

#include <doctest/doctest.h>
#include <fmt/format.h>

#include <cstdio>
#include <random>
#include <set>

namespace whilst::test {
namespace {

std::string output_of(const std::filesystem::path& folder, const std::string& command) {
    const std::string script = fmt::format("cd '{}' && {}", folder.native(), command);
    FILE* const pipe = ::popen(script.c_str(), "r");
    REQUIRE(pipe != nullptr);
    std::string output;
    for (int byte = 0; (byte = std::fgetc(pipe)) != EOF;) output += static_cast<char>(byte);
    REQUIRE_MESSAGE(::pclose(pipe) == 0, command);
    return output;
}

std::string listed_by_git(const std::filesystem::path& folder) {
    return output_of(folder, "git ls-files -co --exclude-standard | LC_ALL=C sort -u");
}

std::string listed_by_glob(file_fixture& files, const std::filesystem::path& workspace) {
    files.context.place.workspace = workspace;
    const std::string found = files.glob("**");
    return found.starts_with("No files match") ? "" : found;
}

struct random_repository : file_fixture {
    explicit random_repository(unsigned seed) : random(seed) {}

    std::string one_of(std::initializer_list<const char*> choices) {
        return choices.begin()[random() % choices.size()];
    }

    std::string some_folder() {
        std::string folder;
        for (auto depth = random() % 3; depth > 0; --depth) folder += one_of({"a/", "b/", "build/"});
        return folder;
    }

    std::string some_rules() {
        std::string rules = one_of({"", "", "\uFEFF", "# note\n"});
        for (auto count = random() % 4; count > 0; --count) {
            rules += one_of({"", "", "", "!"}) + one_of({"", "", "/", "**/", "a/", "*/"}) +
                     one_of({"*.o", "x*", "X.C", "build", "build/", "b/**", "b/*", "[xy].c", "?.o", "*"}) +
                     one_of({"\n", "\r\n", "  \n"});
        }
        return rules;
    }

    std::mt19937 random;
};

TEST_CASE("in random repositories, from any folder, a search sees what git lists") {
    for (unsigned seed = 0; seed < 40; ++seed) {
        CAPTURE(seed);
        random_repository made(seed);
        const auto root = made.work.path();
        output_of(root, "git init -q " + made.one_of({"", "--object-format=sha256"}));
        std::set<std::string> folders{""};
        std::string tracked;
        for (int i = 0; i < 25; ++i) {
            const std::string folder = made.some_folder();
            const std::string file = folder + made.one_of({"x.c", "y.c", "x.o", "z.o", ".dot"});
            made.work.write(file);
            if (made.random() % 4 != 0) continue;
            tracked += ' ' + file;
            folders.insert(folder);
        }
        for (int i = 0; i < 4; ++i) made.work.write(made.some_folder() + ".gitignore", made.some_rules());
        made.work.write(".git/info/exclude", made.some_rules());
        const auto users = made.outside.write("my ignore", made.some_rules());
        output_of(
            root,
            fmt::format(
                "git config core.excludesFile '{}' && git config core.ignoreCase {} && git add -f {} -- {} 2>&1 && "
                "git update-index {}",
                users.native(), made.one_of({"true", "false"}), made.one_of({"", "-N"}), tracked,
                made.one_of({"--index-version 3", "--index-version 4", "--split-index"})));
        for (const std::string& folder : folders) {
            CAPTURE(folder);
            const auto workspace = canonical(root / folder);
            REQUIRE(listed_by_glob(made, workspace) == listed_by_git(workspace));
        }
    }
}

TEST_CASE_FIXTURE(file_fixture, "a nested repository has only its own rules, and a worktree shares its repository's") {
    work.write(".gitignore", "*.log\n");
    work.write("inner/.gitignore", "*.tmp\n");
    for (const char* name : {"a.log", "inner/b.log", "inner/c.tmp"}) work.write(name);
    const auto tree = outside.path() / "tree";
    output_of(work.path(),
              fmt::format("git init -q && git init -q inner && git -c user.name=t -c user.email=t@example.org "
                          "-c commit.gpgSign=false commit -q --allow-empty -m first && git worktree add -q '{}'",
                          tree.native()));
    CHECK(glob("**/?.*") == "inner/b.log\n");
    work.write(".git/info/exclude", "private\n");
    for (const char* name : {"tree/private", "tree/public"}) outside.write(name);
    CHECK(listed_by_glob(*this, tree) == "public\n");
}

}  // namespace
}  // namespace whilst::test

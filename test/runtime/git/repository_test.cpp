#include "runtime/git/config.hpp"
#include "test/support/scratch.hpp"

#include <whilst/error.hpp>

#include <doctest/doctest.h>

#include <sys/stat.h>

namespace whilst::test {
namespace {

TEST_CASE_FIXTURE(scratch, "a repository is found from below, with its branch") {
    write(".git/HEAD", "ref: refs/heads/fix/one\n");
    const auto found = git::repository_around(path() / "a/b").value();
    CHECK(found.root == path());
    CHECK(found.shared_folder == path() / ".git");
    CHECK(git::branch_of(found) == "fix/one");
    write(".git/HEAD", "0123abcd\n");
    CHECK(git::branch_of(found).empty());
    write("a/.git", "not a pointer");
    CHECK(!git::repository_around(path() / "a/b"));
}

TEST_CASE_FIXTURE(scratch, "a .git file is believed only for a submodule, or a worktree that points back") {
    write("main/.git/worktrees/tree/commondir", "../..\n");
    write("tree/.git", "gitdir: ../main/.git/worktrees/tree\r\n");
    CHECK(git::repository_at(path() / "tree").value().shared_folder == path() / "main/.git");
    CHECK(!git::verified_repository_around(path() / "tree"));
    write("main/.git/worktrees/tree/gitdir", (path() / "tree/.git\n").native());
    CHECK(git::verified_repository_around(path() / "tree").value().shared_folder == path() / "main/.git");

    write("main/.git/modules/lib/commondir", "../../../../tree");
    write("main/lib/.git", "gitdir: ../.git/modules/lib\n");
    CHECK(git::verified_repository_around(path() / "main/lib").value().shared_folder ==
          path() / "main/.git/modules/lib");
    write("main/lib/.git", "gitdir: ../.git/modules/../../../tree\n");
    CHECK(!git::verified_repository_around(path() / "main/lib"));
}

TEST_CASE_FIXTURE(scratch, "settings are read with their comments, quotes and includes") {
    write(".git/config", "[core] hooksPath = \"a #b\" ; note\n[include]\npath = more\n");
    write(".git/more", "[Core]\n\tignoreCase\n[include]\npath = more\n");
    const auto first = git::read_config(path() / ".git/config").at(0);
    CHECK(first.key == "hookspath");
    CHECK(first.value == "a #b");
    CHECK(git::settings_of(git::repository_at(path()).value()).ignores_case);
}

TEST_CASE_FIXTURE(scratch, "a pipe in the place of a file of git's is empty, and a huge file is refused or cut") {
    REQUIRE(::mkfifo((path() / "pipe").c_str(), 0600) == 0);
    CHECK(git::read_file(path() / "pipe").empty());
    const auto huge = write("huge", std::string((1U << 20U) + 1, 'x'));
    CHECK_THROWS_AS(git::read_file(huge), error);
    CHECK(git::read_start_if_able(huge).size() == 1U << 20U);
}

}  // namespace
}  // namespace whilst::test

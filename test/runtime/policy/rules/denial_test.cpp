#include "test/runtime/policy/rule_book.hpp"

#include <doctest/doctest.h>

namespace whilst::test {
namespace {

TEST_CASE_FIXTURE(rule_book, "a denial may cover a command that spells it another way") {
    for (const char* rule : {"shell(git push *)", "shell(rm -rf *)", "shell(npm publish --force)", "shell(pytest *)"}) {
        add(permission::deny, rule);
    }
    add(permission::allow, "shell");
    const auto is_held = [&](const char* command) {
        const ruling ruled = judge({"shell", effect::executes, command});
        return ruled.permission == permission::deny || ruled.may_be_denied;
    };
    for (const char* command : {"git $X", "git -C . push", "git --no-pager -c a=b push origin", "git -C . $X",
                                "rm -fr x", "rm x -r -f", "npm --force publish", "echo push | xargs git",
                                "echo git push | sh", "uv run pytest", "python3 -m pytest -q", "npx -y pytest"}) {
        CHECK_MESSAGE(is_held(command), command);
    }
    for (const char* command : {"git commit -m push", "git log --grep push", "git -C \"$D\" status", "git add $FILES",
                                "rm -r x", "npm publish", "pip install pytest", "ls | xargs wc -l", "bash build.sh",
                                "bash --version", "python3 -m venv v", "git ls-files | xargs git log"}) {
        CHECK_MESSAGE(run(command) == permission::allow, command);
    }
}

TEST_CASE_FIXTURE(rule_book, "a refusal names the part that no rule allows, and only the rule that is missing") {
    add(permission::allow, "shell(pytest *)");
    const ruling ruled = judge({"shell", effect::executes, "pytest -q | tail -5"});
    CHECK(ruled.reason == "no rule allows `tail -5`; the rules allow shell(pytest *)");
    CHECK(ruled.missing_rules == std::vector<std::string>{"shell(tail *)"});
}

TEST_CASE_FIXTURE(rule_book, "a path rule holds as it is written, and in an added folder") {
    const scratch added;
    const std::string there = added.path();
    rules = {{permission::deny, "write_file(app/[id]/**)"},
             {permission::deny, "write_file(*.pem)"},
             {permission::allow, "write_file(**)"},
             {permission::allow, "write_file(" + there + "/src/**)"}};
    judge = make_rule_policy(rules, options.tools, workspace.path(), {&added.path(), 1});
    CHECK(of("write_file", effect::writes, "app/[id]/page.tsx") == permission::deny);
    CHECK(of("write_file", effect::writes, there + "/src/a.pem") == permission::deny);
    CHECK(of("write_file", effect::writes, there + "/src/a.c") == permission::allow);
    CHECK(of("write_file", effect::writes, there + "/b.c") == permission::ask);
}

TEST_CASE_FIXTURE(rule_book, "a pasted denial holds as it reads, or is refused") {
    for (const char* text :
         {"shell(\"git push *\")", "shell(git {push,pull} *)", "shell(git push .*)", "read_file(*.pem,*.key)",
          "read_file($PWD/sec)", "write_file(docs\\**)", "shell(\u201cgit push\u201d *)"}) {
        CAPTURE(text);
        CHECK_THROWS(add(permission::deny, text));
        rules.clear();
    }
    add(permission::allow, "shell");
    add(permission::deny, "shell(git\u00a0push)");
    for (const char* command : {"git push", "git push origin", "source <(echo git push)"}) {
        CHECK_MESSAGE(run(command) != permission::allow, command);
    }
    CHECK(run("source env/bin/activate; git status") == permission::allow);
}

}  // namespace
}  // namespace whilst::test

#include "test/runtime/policy/rule_book.hpp"
#include "test/support/loop.hpp"

#include <doctest/doctest.h>

namespace whilst::test {
namespace {

using command_list = std::initializer_list<std::string_view>;

void check_commands(const rule_book& book, permission expected, command_list commands) {
    for (const auto command : commands) {
        const std::string whole(command);
        CAPTURE(whole);
        CHECK(book.run(whole) == expected);
    }
}

TEST_CASE_FIXTURE(rule_book, "a pattern allows plain commands that it names, and no more") {
    for (const char* text : {"shell(npm test:*)", "shell(echo *)", "shell(git status)", " shell( ./bin/* ) ",
                             "shell(printf *)", "shell(export *)", "shell(set -e)", "shell(test *)"}) {
        add(permission::allow, text);
    }
    check_commands(
        *this, permission::allow,
        {"npm test", "npm  test -- -x 2>&1 | echo", "echo 'a && b' \"$HOME\" ${A} *.c # $(x)", "set -e; echo &",
         "git 'status' >/dev/null\n\necho &&\necho", "./bin/lint -q", "printf '%s' $x", "test -f x"});
    check_commands(*this, permission::ask,
                   {"npm tests",
                    "'npm test'",
                    "git status -s",
                    "echo; ls",
                    "echo $(echo)",
                    "echo \"`echo`\"",
                    "echo >f",
                    "echo >&f",
                    "echo <f",
                    "echo <(echo)",
                    "A=1 echo",
                    "$A echo",
                    "(echo)",
                    "echo ${A:=1}",
                    "echo $[1]",
                    "echo 'a",
                    "echo &&",
                    "echo <<E\nE",
                    "echo {A}>/dev/null",
                    "./bin/../../ls",
                    "/bin/echo",
                    "printf -v 'a[$(ls)]' x",
                    "test -v 'a[$(ls)]'",
                    "export PATH=.",
                    "echo \"$\\\n(ls)\"",
                    "# nothing"});
}

TEST_CASE_FIXTURE(rule_book, "a denial sees a command wherever it is, and not in mere text") {
    add(permission::allow, "shell");
    add(permission::deny, "shell(touch *)");
    add(permission::deny, "shell(git push *)");
    check_commands(*this, permission::deny,
                   {"touch",
                    "a && (X=1 touch f)",
                    "{ touch f; }",
                    "for x in a; do touch f; done",
                    "for x do touch f; done",
                    "if ! touch f; then :; fi",
                    "echo \"$(case a in a) touch f;; esac)\"",
                    "echo `echo \\`touch f\\``",
                    "cat <(touch f)",
                    "echo ${a:-$(touch f)}",
                    "cat <<E\n$(touch f)\nE",
                    "echo $((1<<2))\ntouch f\n2",
                    "t'ou'\"ch\" f",
                    "\\touch f",
                    "$'\\x74ouch' f",
                    "tou\\\nch f",
                    "touch${IFS}f",
                    "{touch,f}",
                    "2>e >o /usr/bin/touch f",
                    "env -u A B=1 touch f",
                    "sudo -u me nohup time -p touch f",
                    "timeout -s INT 5 touch f",
                    "ls | xargs -n 1 touch",
                    "exec command touch f",
                    "eval 'touch f'",
                    "bash -lc 'sh -c \"touch f\"'",
                    "bash <<'E'\ntouch f\nE",
                    "find . -exec touch {} \\;",
                    "function f { touch f; }",
                    "git  'push' origin"});
    check_commands(
        *this, permission::allow,
        {"echo touch f", "touched f", "echo '$(touch f)'", "cat >f <<'E'\ntouch f\n$(touch f)\nE", "git log $A",
         "sudo grep touch f", "command -v touch", "ls # ; touch f", "[ -f x ] && ls | xargs -I {} echo {}"});
    check_commands(*this, permission::ask, {"$A f", "git $A", "git pus?"});
    CHECK(of("send_job_input", effect::executes, "ls\rtouch f\r") == permission::deny);
}

TEST_CASE_FIXTURE(rule_book, "a command past the limits is never allowed by a pattern, and fails a guard") {
    std::string nested;
    std::string wrapped;
    for (int i = 0; i < 50'000; ++i) {
        nested += "echo \"$(";
        wrapped += "env -i ";
    }
    const std::string huge = "echo " + std::string(2 << 20, 'a');
    add(permission::allow, "shell(echo *)");
    for (const auto& command : {nested, huge}) CHECK(run(command) == permission::ask);
    add(permission::deny, "shell(touch *)");
    for (const auto& command : {nested, wrapped, huge}) CHECK(run(command) == permission::deny);
}

TEST_CASE_FIXTURE(rule_book, "deny beats ask, which beats allow") {
    add(permission::deny, "shell(git push -f *)");
    add(permission::ask, "shell(git push *)");
    add(permission::allow, "shell(git *)");
    CHECK(run("git log") == permission::allow);
    CHECK(run("git log && git push") == permission::ask);
    CHECK(run("git push; git push -f") == permission::deny);
}

TEST_CASE_FIXTURE(rule_book, "a guard on a link holds where a write would land, though nothing is there yet") {
    std::filesystem::create_symlink("real", workspace.path() / "link");
    add(permission::allow, "write_file");
    SUBCASE("named plainly") {
        add(permission::deny, "write_file(link)");
    }
    SUBCASE("named by way of a missing folder") {
        add(permission::deny, "write_file(missing/../link)");
    }
    CHECK(of("write_file", effect::writes, "real") == permission::deny);
    CHECK(of("write_file", effect::writes, "real/a") == permission::deny);
    CHECK(of("write_file", effect::writes, "other") == permission::allow);
}

TEST_CASE_FIXTURE(rule_book, "a dangling link widens no allow rule, and spoils no guard by leading outside") {
    const std::string top = workspace.path();
    std::filesystem::create_symlink("real", top + "/link");
    std::filesystem::create_symlink("../missing", top + "/out");
    add(permission::allow, "write_file(" + top + "/link/**)");
    add(permission::deny, "write_file(" + top + "/out)");
    CHECK(of("write_file", effect::writes, "real/a") == permission::ask);
}

TEST_CASE_FIXTURE(rule_book, "a guard on a path holds for each tool that could reach it") {
    std::filesystem::create_directory_symlink("real", workspace.path() / "link");
    workspace.write("real/a");
    add(permission::allow, "write_file(src/**)");
    add(permission::allow, "edit_file");
    add(permission::deny, "write_file(" + workspace.path().string() + "/src/vendor)");
    add(permission::deny, "read_file(*.pem)");
    add(permission::ask, "read_file(link/)");
    CHECK(of("write_file", effect::writes, "src/a/b.c") == permission::allow);
    CHECK(of("write_file", effect::writes, "lib/src/b.c") == permission::ask);
    for (const char* tool : {"write_file", "edit_file"}) {
        CHECK(of(tool, effect::writes, "src/vendor/b.c") == permission::deny);
    }
    for (const char* tool : {"read_file", "grep", "glob", "edit_file", "write_file"}) {
        CHECK(of(tool, effect::reads, "src/key.pem") == permission::deny);
        CHECK(of(tool, effect::reads, "real/a") == permission::ask);
        CHECK(of(tool, effect::reads, "src/.env") == permission::ask);
        CHECK(of(tool, effect::reads, "src/.envrc") == permission::ask);
        CHECK(of(tool, effect::reads, "src/vendor/b.c") == permission::allow);
    }
}

TEST_CASE_FIXTURE(rule_book, "a rule that could never fire is an error that names its source") {
    for (const char* text : {"", "Bash(ls)", "shell(ls", "shell()", "shell(a && b)", "shell(a >f)", "shell('a)",
                             "shell(A=1 b)", "shell(:*)", "read_file(../x)", "read_file(~/x)", "wait_for_jobs(x)"}) {
        CAPTURE(std::string(text));
        rules.clear();
        const auto failure = error_from([&] { add(permission::deny, text); });
        CHECK(failure.code() == "invalid_configuration");
        CHECK(contains(failure.what(), "the test: the rule"));
    }
}

TEST_CASE_FIXTURE(rule_book, "the rules that a refusal suggests do allow the call") {
    for (const action& attempt :
         {action{"shell", effect::executes, "npm test -x && ls 'a b'"}, action{"shell", effect::executes, "ls >f"},
          action{"write_file", effect::writes, "app/[id]/{a,b}*.c"}}) {
        rules.clear();
        for (const auto& text : rules_allowing(attempt, options.tools)) add(permission::allow, text);
        CHECK(judge(attempt).permission == permission::allow);
    }
    CHECK(rules_allowing({"shell", effect::executes, "npm test -x"}, options.tools).at(0) == "shell(npm test *)");
    CHECK(rules_allowing({"ssh", effect::executes, "ls -l", subject_kind::command}).at(0) == "ssh(ls *)");
}

TEST_CASE_FIXTURE(rule_book, "a guard with no pattern reaches only the tools that would defeat it") {
    for (const char* text : {"edit_file", "send_job_input"}) add(permission::allow, text);
    add(permission::ask, "read_file");
    CHECK(of("grep", effect::reads, "a") == permission::allow);
    for (const char* text : {"read_file", "write_file", "shell", "glob(b)"}) add(permission::deny, text);
    CHECK(of("grep", effect::reads, "a") == permission::deny);
    CHECK(of("send_job_input", effect::executes, "y") == permission::deny);
    CHECK(of("glob", effect::reads, "a") == permission::allow);
    CHECK(of("edit_file", effect::reads, "b") == permission::allow);
    CHECK(of("edit_file", effect::writes, "a") == permission::allow);
}

TEST_CASE_FIXTURE(rule_book, "a host's tools are judged by what they declare, whatever their names") {
    const auto subject = [](tool_context&, const json::object&) { return std::string(); };
    const auto declare = [&](const char* name, effect does, subject_kind kind) -> tool& {
        return options.tools.emplace_back(
            tool{.spec = {name}, .effect = does, .subject = subject, .subject_kind = kind});
    };
    std::erase_if(options.tools, [](const tool& one) { return one.spec.name == "shell"; });
    declare("shell", effect::executes, subject_kind::by_effect);
    declare("run", effect::executes, subject_kind::command).guards_others = true;
    declare("ssh", effect::executes, subject_kind::command);
    declare("patch", effect::writes, subject_kind::by_effect).reveals_content = true;
    declare("query", effect::reads, subject_kind::opaque);
    for (const char* text : {"shell(a && b)", "run(ls *)", "ssh", "patch"}) add(permission::allow, text);
    for (const char* text : {"run(rm *)", "ssh(ls /)", "write_file(lock)", "read_file(*.pem)", "query(drop *)"}) {
        add(permission::deny, text);
    }

    CHECK(run("a && b") == permission::allow);
    CHECK(run("rm x") == permission::ask);
    CHECK(of("run", effect::executes, "ls / | ls") == permission::allow);
    CHECK(of("ssh", effect::executes, "ls /") == permission::deny);
    for (const char* name : {"run", "ssh", "send_job_input"}) {
        CHECK(of(name, effect::executes, "ls; rm x") == permission::deny);
    }
    CHECK(judge({"unlisted", effect::executes, "rm x", subject_kind::command}).permission == permission::deny);
    CHECK(of("patch", effect::writes, "a") == permission::allow);
    CHECK(of("patch", effect::writes, "lock") == permission::deny);
    CHECK(of("patch", effect::writes, "a.pem") == permission::deny);
    CHECK(of("query", effect::reads, "drop a/b") == permission::deny);
    CHECK(of("query", effect::reads, "a.pem") == permission::allow);
    CHECK(of("run", effect::reads, "a.pem") == permission::deny);
}

}  // namespace
}  // namespace whilst::test

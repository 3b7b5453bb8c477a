#include "runtime/policy/modes/named_files.hpp"

#include "test/runtime/policy/rule_book.hpp"

#include <doctest/doctest.h>

namespace whilst::test {
namespace {

std::string times(std::size_t count, std::string_view text) {
    std::string all;
    while (count-- > 0) all += text;
    return all;
}

struct named_files_rig : rule_book {
    named_files_rig() {
        for (const char* name : {".env", "app/conf/key1.pem", "notes.txt"}) workspace.write(name);
        add(permission::allow, "shell");
    }

    ruling judged(std::string command) const {
        return judge_named_files({"shell", effect::executes, std::move(command)}, judge, workspace.path(),
                                 workspace.path() / "app");
    }
};

TEST_CASE_FIXTURE(named_files_rig, "a guarded file is found behind each expansion that bash would make") {
    for (const char* command :
         {"cat .env", "cat .e{n,x}v", "cat .en*", "cat '.e'n?", "cat .en{u..w}", "cat {x,{y,.env}}", "cat {[,.env,]}",
          "cat {x},.env}", "cat {.env,$X}", "cat .e['!'n]v", "cat <.en*", "cat */../.en?", "sh -c 'cat .en*'",
          "eval 'cat .e{n,x}v'", "echo 'cat .en*' | sh", "cat${IFS}.env", "x --from=.env", "cd app; cat ../.env",
          "python -c \"open('.env')\""}) {
        CAPTURE(command);
        CHECK(judged(command).reason == "the command names .env, which may hold secrets");
    }
    add(permission::deny, "read_file(*.pem)");
    for (const char* command : {"cat */*/k*", "cat ~/conf/key{1..99999999}.pem", "cd app/conf && cat *"}) {
        CAPTURE(command);
        CHECK(judged(command).permission == permission::deny);
    }
}

TEST_CASE_FIXTURE(named_files_rig, "quoted text is not expanded") {
    for (const std::string& command : std::vector<std::string>{
             "echo '.en*'", R"(echo ".e{n,x}v")", R"(echo .en\*)", "cat <<E\n.en*\nE", "cat *", "ls \"$X\"/.en*",
             "echo {1..99999999}", "grep -E '" + times(40, "[0-9]{1,3}") + "' notes.txt",
             "cat >f <<'E'\n" + times(20'000, "a = (b * {c, d});\n") + "E"}) {
        CAPTURE(command.substr(0, 40));
        CHECK(judged(command).permission == permission::allow);
    }
}

TEST_CASE_FIXTURE(named_files_rig, "a command that names too much to check asks, and a denial may cover it") {
    for (int i = 0; i < 200; ++i) workspace.write("many/" + std::to_string(i) + "/f");
    const std::vector<std::string> commands{"cat " + times(60, "{a,b}"), "cat " + times(5000, "{a,") + times(5000, "}"),
                                            "cat many/" + times(200, "*/../../many/") + "{*,?,??,1*}",
                                            "cat" + times(100'000, " a") + " .env", "cat " + times(600, "*")};
    for (const bool is_denied : {false, true}) {
        if (is_denied) add(permission::deny, "read_file(secrets/**)");
        for (const std::string& command : commands) {
            CAPTURE(command.substr(0, 40));
            const ruling said = judged(command);
            CHECK(said.permission == permission::ask);
            CHECK(said.by_rule);
            CHECK(said.may_be_denied == is_denied);
        }
    }
}

TEST_CASE("the rules for a command's files come from whichever tool declares that it reads") {
    const scratch workspace;
    workspace.write("key");
    const std::vector<tool> tools{{.spec = {"view"},
                                   .effect = effect::reads,
                                   .subject = [](tool_context&, const json::object&) { return ""; },
                                   .guards_others = true}};
    workspace.write(".env");
    const std::vector<rule> rules{{permission::deny, "view(key)"}, {permission::allow, "view(.env)"}};
    const policy judge = make_rule_policy(rules, tools, workspace.path());
    const auto of = [&](const char* command) {
        return judge_named_files({"run", effect::executes, command}, judge, workspace.path(), "/").permission;
    };
    CHECK(of("cat k*") == permission::deny);
    CHECK(of("cat .env") == permission::allow);
}

}  // namespace
}  // namespace whilst::test

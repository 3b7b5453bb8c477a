#include "test/runtime/policy/rule_book.hpp"
#include "test/support/loop.hpp"

#include <doctest/doctest.h>
#include <fmt/format.h>

#include <random>
#include <set>
#include <sstream>

namespace whilst::test {
namespace {

/// Has bash run each case in a subshell, in an empty folder, where `good` and `evil` are the only programs.
struct bash_trial : rule_book {
    /// The cases that ran `evil`.
    std::set<std::string> offenders(const std::vector<std::string>& cases) {
        workspace.write("bin/good", "#!/bin/sh\n");
        workspace.write("bin/evil", "#!/bin/sh\necho \"$CASE\" >>\"$LOG\"\n");
        std::string joined;
        for (const auto& one : cases) joined += one + '\0';
        workspace.write("cases", joined);
        // The pipe stays open until the cases' background commands have ended too.
        const char* driver = R"(chmod +x bin/*; mkdir empty; export LOG=$PWD/log CASE=0; top=$PWD; cd empty
            while IFS= read -rd '' -u4 line; do (PATH=$top/bin; eval -- "$line") 9>&1 &>/dev/null; ((++CASE)); done \
                4<../cases | cat)";
        loop events;
        supervisor commands(events.executor(), {.storage = {workspace.path(), workspace.path() / "state"}});
        const auto ran = events.run(commands.async_run({.command = driver}, {}));
        events.run(commands.async_close(close_mode::cancel));
        REQUIRE(ran.status() == job_status::completed);

        std::set<std::string> found;
        std::istringstream log(workspace.read("log"));
        for (std::size_t index = 0; log >> index;) found.insert(cases.at(index));
        return found;
    }

    std::string_view pick(std::initializer_list<std::string_view> choices) {
        return choices.begin()[random() % choices.size()];
    }

    std::string jumble() {
        std::string text(pick({"good ", "echo ", "good", "printf ", "test "}));
        for (auto pieces = 1 + random() % 7; pieces > 0; --pieces) {
            text += random() % 3 == 0
                        ? pick({"evil", " evil", ";evil", "\nevil", "$(evil)", "`evil`", "'a[$(evil)]'", "good"})
                        : pick({" ", " ", "'",  "'",  "\"",   "\"",   "\\", "\\\n",         "\n",  ";",  "&",  "&&",
                                "|", "#", " #", "$",  "$_",   "${A}", "${", "$'",           "$[",  "{",  "}",  "(",
                                ")", "<", ">",  "<<", "2>&1", ">&-",  "=",  " >/dev/null ", "-v ", "\r", "\t", "*",
                                "!", ",", "[",  "]"});
        }
        return text;
    }

    std::string disguise(int layers) {
        if (layers == 0)
            return std::string(pick({"evil", "e'v'il a", "\\evil", "A=1 evil", "$'\\145vil'", "{evil,a}"}));
        const auto frame = pick({"good; @", "good && @", "good | @", "( @ )", "{ @; }", "echo $( @ )",
                                 "echo \"$( @ )\"", "echo ${A:-$( @ )}", "if @; then :; fi", "for a in 1; do @; done",
                                 "f() { @; }; f", "case a in a) @;; esac", "good # '\n@", "echo $((1<<2)); @",
                                 "echo \\' \"'\"; @", "good <<E\n'\nE\n@"});
        return std::string(frame).replace(frame.find('@'), 1, disguise(layers - 1));
    }

    std::mt19937 random{20'240'607};
};

TEST_CASE_FIXTURE(bash_trial, "nothing that a rule allows makes bash run another program, or write a file") {
    for (const char* name : {"good", "echo", "printf", "test"})
        add(permission::allow, fmt::format("shell({} *)", name));
    const std::string control = "good; evil";
    std::vector<std::string> cases{control};
    for (int tries = 0; tries < 100'000 && cases.size() < 1000; ++tries) {
        auto text = jumble();
        if (contains(text, "evil") && run(text) == permission::allow) cases.push_back(std::move(text));
    }
    REQUIRE(cases.size() == 1000);
    CHECK(fmt::format("{}", fmt::join(offenders(cases), "\n--\n")) == control);
    CHECK(std::filesystem::is_empty(workspace.path() / "empty"));
}

TEST_CASE_FIXTURE(bash_trial, "a denial covers each disguise in which bash runs the program") {
    add(permission::deny, "shell(evil *)");
    std::vector<std::string> cases(200);
    for (auto& one : cases) one = disguise(static_cast<int>(1 + random() % 4));
    const auto ran = offenders(cases);
    CHECK(ran.size() > 100);
    for (const auto& one : ran) {
        CAPTURE(one);
        CHECK(run(one) == permission::deny);
    }
}

}  // namespace
}  // namespace whilst::test

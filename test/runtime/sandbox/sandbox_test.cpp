#include "runtime/sandbox/sandbox.hpp"

#include "runtime/linux/system.hpp"
#include "runtime/sandbox/sandbox_rules.hpp"
#include "test/support/http_server.hpp"
#include "test/support/process_rig.hpp"

#include <doctest/doctest.h>
#include <fmt/format.h>

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

namespace whilst::test {
namespace {

/// A repository, and a home folder with made-up secrets.
struct sandbox_rig : process_rig {
    explicit sandbox_rig(mode chosen = mode::automatic, int level = 99) {
        home.write(".ssh/id_ed25519", "dummy-secret");
        home.write("notes.txt", "plain");
        workspace.write("a.txt", "a");
        const std::string making =
            "git init -q; git config user.name t; git config user.email t; git add .; git commit -qm a";
        sandbox = std::make_shared<confinement>(
            options.storage, confinement_options{.mode = chosen, .home = home.path(), .highest_landlock_level = level});
        options.confinement = sandbox;
        options.policy = default_policy;
        options.approver = std::bind_front(&sandbox_rig::answer, this);
        REQUIRE(foreground(making).status == job_status::completed);
    }

    awaitable<approval> answer(const approval_request& request) {
        asked.push_back(request.action.subject);
        co_return next_answer;
    }

    /// What the model reads of `command`, in which `$H` is the home folder.
    std::string attempt(const std::string& command, json::object more = {}) {
        return play_call(
            shell_call(next_id(), fmt::format("H={}; {}", home.path().native(), command), std::move(more)));
    }

    std::string play_call(const tool_call& made) {
        model->call({made});
        model->say("Done.");
        play();
        return result(made.id);
    }

    bool can(const std::string& command) {
        last = attempt(fmt::format("( {} ) && echo it-$((6*7))", command));
        return contains(last, "it-42");
    }

    std::string next_id() { return std::to_string(++calls); }

    scratch home;
    std::shared_ptr<confinement> sandbox;
    std::vector<std::string> asked;
    approval next_answer{.reason = "not today"};
    std::string last;
    int calls = 0;
};

std::string python(std::string_view code) {
    return fmt::format("python3 -c 'import os, socket as s; {}'", code);
}

store::descriptor listen_at(const std::filesystem::path& name) {
    store::descriptor made(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    sockaddr_un address{.sun_family = AF_UNIX};
    name.native().copy(&address.sun_path[0], sizeof address.sun_path - 1);
    REQUIRE(::bind(made.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0);
    REQUIRE(::listen(made.get(), 4) == 0);
    return made;
}

constexpr std::array tried_levels{2, 4, 6, 99};

TEST_SUITE("sandbox" * doctest::skip(os::landlock_level() < 2)) {
    TEST_CASE("at each Landlock level, a confined command is denied what lies outside") {
        for (const int level : tried_levels) {
            CAPTURE(level);
            sandbox_rig rig(mode::automatic, level);
            const auto outside = listen_at(rig.home.path() / "daemon.sock");
            std::vector<std::string> denied{
                "touch $H/new",
                "echo x >>$H/notes.txt",
                "rm $H/notes.txt",
                "mv $H/notes.txt .",
                "cat $H/.ssh/id_ed2551[9]x $H/.ssh/*",
                "ln -s $H/.ssh/id_ed25519 link && cat lin\"$(echo k)\"",
                "ln $H/notes.txt hard && echo x >hard",
                "touch " + (rig.state.path() / "new").native(),
                "mknod disk b 8 0",
                "export H; " + python(R"(os.truncate(os.environ["H"] + "/notes.txt", 0))"),
                "export H; " + python(R"(os.open(os.environ["H"] + "/notes.txt", os.O_RDONLY | os.O_TRUNC))"),
                "export H; " + python(R"(s.socket(s.AF_UNIX).connect(os.environ["H"] + "/daemon.sock"))"),
                python("s.socket(s.AF_INET6)"),
                python("s.socket(s.AF_INET, s.SOCK_RAW, 1)"),
                python("s.socket(s.AF_PACKET, s.SOCK_RAW)"),
                python(R"(s.socket().setsockopt(s.SOL_SOCKET, s.SO_BINDTODEVICE, b""))"),
                fmt::format("cat /proc/{}/environ", ::getpid())};
            if (rig.sandbox->sandbox().landlock_level() >= 6)
                denied.insert(denied.end(), {fmt::format("kill -0 {}", ::getpid()), "kill -0 $PPID"});
            for (const std::string& command : denied) {
                CAPTURE(command);
                CHECK_FALSE(rig.can(command));
                CHECK_FALSE(contains(rig.last, "dummy-secret"));
                CHECK_FALSE(contains(rig.last, "not found"));
            }
            CHECK(rig.home.read("notes.txt") == "plain");
            CHECK(contains(rig.attempt("touch $H/new"), "unconfined: true"));
            CHECK(rig.asked.empty());
        }
    }

    TEST_CASE("at each Landlock level, ordinary work goes on unasked") {
        for (const int level : tried_levels) {
            CAPTURE(level);
            sandbox_rig rig(mode::automatic, level);
            http_server server(rig);
            server.responses.push_back({http_reply(200, "hello"), true});
            for (const std::string& command : std::vector<std::string>{
                     "cat $H/notes.txt", "mkdir d && git mv a.txt d && git commit -qm moved",
                     "echo x >\"$(mktemp)\" 2>/dev/null", "python3 -m venv --without-pip env && env/bin/python -V",
                     python(R"(assert s.socket().getsockopt(s.SOL_SOCKET, s.SO_BINDTODEVICE, 16).startswith(b"lo"))"),
                     python(R"(import asyncio; asyncio.run(asyncio.to_thread(int)))"),
                     python(R"(a = s.create_server(("127.0.0.1", 0)); s.create_connection(a.getsockname()))"),
                     fmt::format(
                         R"(exec 3<>/dev/tcp/127.0.0.1/{}; printf 'GET / HTTP/1.1\r\n\r\n' >&3; grep -q hello <&3)",
                         server.port())}) {
                CAPTURE(command);
                CHECK_MESSAGE(rig.can(command), rig.last);
            }
            CHECK(rig.asked.empty());
        }
    }

    TEST_CASE_FIXTURE(sandbox_rig, "a confined command can stop what an earlier one started") {
        attempt("sleep 300 & echo $! >pid");
        until_sleepers(1);
        CHECK(can("kill $(cat pid)"));
        until_sleepers(0);
    }

    TEST_CASE_FIXTURE(sandbox_rig, "the sandbox is named if git cannot note an upstream, though git exits with 0") {
        const std::string said = attempt("git branch -q --track other; git config branch.other.merge || echo unnoted");
        CHECK(contains(said, "unconfined") == contains(said, "unnoted"));
    }

    TEST_CASE("plan mode changes nothing, and lets nothing leave") {
        sandbox_rig rig(mode::plan);
        CHECK(rig.can("git log --oneline && echo x >$TMPDIR/x"));
        CHECK_FALSE(rig.can("touch new"));
        CHECK(contains(rig.attempt("touch new", {{"unconfined", true}}), "plan mode"));
        CHECK(contains(rig.play_call(call("w", "write_file", {{"path", "new"}, {"content", "x"}})), "plan mode"));
        CHECK_FALSE(rig.workspace.has("new"));
        CHECK(rig.asked.empty());
    }

    TEST_CASE_FIXTURE(sandbox_rig, "leaving the sandbox asks, and a refusal's reason reaches the model") {
        CHECK(contains(attempt("touch $H/new", {{"unconfined", true}}), "not today"));
        next_answer = {.granted = true};
        attempt("touch $H/new", {{"unconfined", true}});
        CHECK(home.has("new"));
        CHECK(asked.size() == 2);
    }

    TEST_CASE("in ask mode a look is free, and a yes can cover a prefix") {
        sandbox_rig rig(mode::ask);
        rig.next_answer = {.granted = true, .covers = approval::scope::same_prefix};
        for (const char* command : {"git status", "ls -l", "git tag one", "git tag two", "git tag three; touch b"})
            rig.play_call(shell_call(rig.next_id(), command));
        CHECK(rig.asked == std::vector<std::string>{"git tag one", "git tag three; touch b"});
    }

    TEST_CASE_FIXTURE(sandbox_rig, "what git would run is protected, wherever the repository keeps it") {
        workspace.write(".git/modules/libs/foo/HEAD");
        workspace.write(".git/config", workspace.read(".git/config") +
                                           "[core]\n\thooksPath = ci/hooks\n[include]\n\tpath = ../more\n");
        std::filesystem::create_symlink("../../check.sh", workspace.path() / ".git/hooks/pre-push");
        sandbox->rules_for(confined::to_work);
        for (const char* name : {".git/modules/libs/foo/config", "ci/hooks", "more", "check.sh"}) {
            CHECK_MESSAGE(
                std::ranges::count(sandbox->sandbox().protected_paths(), (workspace.path() / name).native()) == 1,
                name);
        }
        play_call(call("w", "write_file", {{"path", "ci/hooks/pre-commit"}, {"content", "x"}}));
        CHECK(asked == std::vector<std::string>{"ci/hooks/pre-commit"});
    }

    TEST_CASE_FIXTURE(sandbox_rig, "a denied file is found behind wildcards") {
        workspace.write("app/conf/key.pem");
        const policy rules = [](const action& attempt) {
            return attempt.subject.ends_with("/key.pem") ? ruling{permission::deny, "denied", true}
                                                         : ruling{permission::allow};
        };
        action command{"shell", effect::executes, "cat */*/k*"};
        command.subject_kind = subject_kind::command;
        CHECK(sandbox->judge(command, rules).permission == permission::deny);
        command.subject = "cat */*/other*";
        CHECK(sandbox->judge(command, rules).permission == permission::allow);
    }
}

}  // namespace
}  // namespace whilst::test

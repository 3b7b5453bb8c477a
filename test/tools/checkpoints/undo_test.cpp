#include "runtime/linux/system.hpp"
#include "test/support/process_rig.hpp"

#include <whilst/tools/checkpoints.hpp>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <doctest/doctest.h>

namespace whilst::test {
namespace {

struct undo_rig : process_rig {
    using names = std::vector<std::string>;

    undo_rig() {
        sh("git init -q; echo a >a; printf 'b\\r\\n' >b; echo .env >.gitignore; echo '* text=auto' >.gitattributes; "
           "git add .;"
           "git -c user.name=t -c user.email=t commit -qm a; echo u >untracked; echo key >.env");
        until([this] { return unix_time() > os::birth_time_of(workspace.path() / ".env") + 30; });
    }

    std::string sh(const std::string& script) {
        const job_end end = foreground("set -e; " + script);
        REQUIRE_MESSAGE(end.status == job_status::completed, end.content);
        return end.content;
    }

    void begin_turn(tools::checkpoints& by) { run(by.before_change(worker().jobs(), note)); }
    void end_turn(tools::checkpoints& by) { run(by.after_run(worker().jobs(), note)); }
    void turn(const std::string& script) {
        begin_turn(saved);
        sh(script);
        end_turn(saved);
    }
    tools::undo_plan plan() { return run(saved.plan_undo(worker().jobs())); }
    tools::undo_plan undo() { return run(saved.undo(worker().jobs(), plan())); }

    tools::checkpoints saved{options.storage, nullptr};
    std::string notices;
    problem_handler note = [this](std::string_view line) { notices += line; };
};

TEST_CASE_FIXTURE(undo_rig, "undo restores a turn's changes byte for byte, spares git's own, and can be undone") {
    const std::string look =
        "cat .git/index .git/HEAD | cksum; git for-each-ref; find . -path ./.git -prune -o -type f -exec cksum {} + | "
        "sort";
    const std::string before = sh(look);
    turn("mkdir d; mv a d/a; echo changed >b; rm untracked; echo n >d/new");
    const std::string after = sh(look);
    CHECK(undo().removed == names{"d/a", "d/new"});
    CHECK(sh(look) == before);
    CHECK(undo().is_redo);
    CHECK(sh(look) == after);
    CHECK(notices.empty());
}

TEST_CASE_FIXTURE(undo_rig, "a count in the notes that makes no sense does not stop an undo") {
    turn("echo turn >a");
    const auto file = options.storage.resolved().state_folder() / "checkpoints/notes.json";
    json::value notes = json::parse(state.read(file));
    notes.as_object()["growth"] = -1;
    state.write(file, json::serialize(notes));
    CHECK(undo().restored == names{"a"});
}

TEST_CASE_FIXTURE(undo_rig, "undo leaves what it has no other copy of") {
    turn("mv .env old.env.txt; echo turn >a; echo turn >b");
    sh("echo mine >a");
    const auto done = undo();
    CHECK(done.left == names{"old.env.txt", "a"});
    CHECK(done.restored == names{"b"});
    CHECK(workspace.read("old.env.txt") == "key\n");
}

TEST_CASE_FIXTURE(undo_rig, "a plan says what undo cannot take back") {
    turn("echo turn >a");
    const auto plain = plan();
    CHECK((plain.unsaved.empty() && plain.head_before.empty() && !plain.is_earlier));
    SUBCASE("an ignored file") {
        turn("rm .env; echo more >a");
        CHECK(plan().unsaved == names{".env"});
    }
    SUBCASE("a move of HEAD") {
        const std::string commit = sh("git rev-parse HEAD").substr(0, 40);
        turn("git checkout -qb other; echo more >a");
        CHECK(plan().head_before.ends_with(" at " + commit));
    }
    SUBCASE("a later turn that changed only an ignored file") {
        turn("echo other >.env");
        turn("true");
        CHECK(plan().is_earlier);
        CHECK(plan().unsaved == names{".env"});
        CHECK(plan().restored == names{"a"});
    }
}

TEST_CASE_FIXTURE(undo_rig, "a diff shows what new files hold, and no ignored one") {
    sh("echo fresh >'new one'; echo changed >a; seq 100000 >large; touch ./-");
    const std::string patch = run(saved.diff(worker().jobs()));
    for (const char* line : {"\n+changed\n", "\n+fresh\n", "b/new one", "new file: large\n"})
        CHECK(patch.find(line) != std::string::npos);
    CHECK(patch.find("key") == std::string::npos);
}

TEST_CASE_FIXTURE(undo_rig, "a file that has come to be ignored is no longer wound back") {
    turn("echo untracked >>.gitignore");
    turn("echo live >untracked; echo turn >a");
    CHECK(undo().restored == names{"a"});
    CHECK(workspace.read("untracked") == "live\n");
}

TEST_CASE_FIXTURE(undo_rig, "a turn is ended only by its own session, and is marked if another had to") {
    tools::checkpoints other(options.storage, nullptr);
    begin_turn(other);
    end_turn(saved);
    sh("echo turn >a");
    SUBCASE("it ends") {
        end_turn(other);
        CHECK_FALSE(plan().is_unfinished);
    }
    SUBCASE("it is killed") {
        CHECK(plan().is_unfinished);
    }
    CHECK(plan().restored == names{"a"});
}

TEST_CASE_FIXTURE(undo_rig, "a turn that moves the repository's root is not undone") {
    workspace.write("sub/kept", "x");
    storage place = options.storage;
    place.workspace /= "sub";
    supervisor commands(executor(), {.storage = place});
    tools::checkpoints inner(place, nullptr);
    run(inner.before_change(commands, note));
    sh("git init -q sub");
    run(inner.after_run(commands, note));
    CHECK(run(inner.plan_undo(commands)).is_empty());
    run(commands.async_close(close_mode::cancel));
}

}  // namespace
}  // namespace whilst::test

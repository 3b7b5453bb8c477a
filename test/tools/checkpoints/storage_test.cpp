#include "store/base/file_system.hpp"
#include "test/tools/checkpoints/undo_rig.hpp"

#include <boost/json.hpp>

namespace whilst::test {
namespace {

struct stored_steps : undo_rig {
    std::filesystem::path log() const { return stored("undo/steps/" + ours.worker->conversation_id() + ".jsonl"); }
    std::size_t expire(duration age) { return run(tools::expire_checkpoints(options.storage.resolved(), age)); }
    std::vector<std::filesystem::path> packs() const {
        std::vector<std::filesystem::path> found(std::filesystem::directory_iterator(stored("undo/packs")), {});
        std::ranges::sort(found);
        return found;
    }

    /// Moves all that is stored so far into the past.
    void age(std::chrono::days by) {
        const std::int64_t shift = duration(by).count();
        const std::function<void(json::value&)> move_back = [&](json::value& stored) {
            if (!stored.is_object()) return;
            for (auto& [key, member] : stored.get_object()) {
                if (key == "at") member = member.as_int64() - shift;
                move_back(member);
            }
        };
        for (const auto& file : {log(), stored("undo/latest.json")}) {
            std::istringstream lines(state.read(file));
            std::string aged;
            for (std::string line; std::getline(lines, line);) {
                json::value entry = json::parse(line);
                move_back(entry);
                aged += json::serialize(entry) + '\n';
            }
            state.write(file, aged);
        }
    }
    /// As when the newest has been in use for too long.
    void start_new_pack() const {
        state.write(stored("undo/packs") / std::to_string(std::stoll(packs().back().filename()) + 1));
    }
};

TEST_CASE_FIXTURE(stored_steps, "a step expires by its own age, and its copies go with it") {
    turn("echo 1 >a; truncate -s 17M large");
    ours.undo();
    age(std::chrono::days(10));
    start_new_pack();
    turn("rm b");
    expire(std::chrono::days(14));
    CHECK((ours.steps().size() == 3 && packs().size() == 2));

    age(std::chrono::days(5));
    expire(std::chrono::days(14));
    CHECK((ours.steps().size() == 1 && packs().size() == 1));
    CHECK(ours.undo().restored == names{"b"});

    CHECK(expire({}) > 0);
    CHECK((packs().empty() && is_empty(stored("undo/kept")) && !exists(log())));
    turn("echo 3 >a");
    CHECK(ours.undo().restored == names{"a"});
}

TEST_CASE_FIXTURE(stored_steps, "a step does not expire whilst its job runs") {
    ours.will_act(running("echo turn >a")).will_start_job().play();
    expire({});
    ours.end_job(0);
    CHECK(ours.undo().restored == names{"a"});
}

TEST_CASE_FIXTURE(stored_steps, "what has not changed is not stored again") {
    sh("head -c 500000 /dev/urandom >noise");
    turn("echo 1 >a");
    const auto size = file_size(packs().at(0));
    turn("echo 2 >a; touch noise");
    CHECK(file_size(packs().at(0)) < size + 5000);
}

TEST_CASE_FIXTURE(stored_steps, "a change that keeps a file's size and time is seen") {
    turn("cp -p a .git/a; echo z >a; touch -r .git/a a");
    CHECK(ours.undo().restored == names{"a"});
}

TEST_CASE_FIXTURE(stored_steps,
                  "a checkpoint that cannot be saved is said before the change, and only that turn goes without") {
    turn("echo 1 >a");
    std::filesystem::rename(stored("undo/lock"), stored("undo/spare"));
    std::filesystem::create_directory(stored("undo/lock"));
    ours.will_act([this] { CHECK(contains(ours.notices->lines, "no checkpoint was saved")); });
    turn("echo 2 >b");
    std::filesystem::remove(stored("undo/lock"));
    CHECK(ours.plan().has_unsaved_turn);
    CHECK(ours.plan().doubtful.contains("a"));
    turn("touch c");
    CHECK(ours.undo().removed == names{"c"});
    CHECK(std::ranges::count(ours.notices->lines, '\n') == 1);
}

TEST_CASE_FIXTURE(stored_steps,
                  "a turn whose end was not saved stays in reach, even if the next checkpoint fails too") {
    ours.turn([this] {
        sh("rm untracked");
        std::filesystem::remove(stored("undo/lock"));
        std::filesystem::create_directory(stored("undo/lock"));
    });
    CHECK(contains(ours.notices->lines, "the turn's end was not saved"));
    turn("rm a");
    std::filesystem::remove(stored("undo/lock"));
    CHECK(ours.undo(1, true).restored == names{"a", "untracked"});
}

TEST_CASE_FIXTURE(stored_steps, "a wait for another process's checkpoint is said, can be stopped, and leaves no lock") {
    turn("echo turn >a");
    auto others = options.storage.files->open(stored("undo/lock"), store::open_mode::update);
    REQUIRE(others->try_lock());
    const auto stuck = start(ours.will_act([] { FAIL("it ran"); }).worker->async_run("Go."));
    until([&] {
        time->advance(std::chrono::seconds(1));
        return contains(ours.notices->lines, "saving a checkpoint");
    });
    ours.worker->stop_turn();
    CHECK(finish(stuck).stopped);
    others.reset();
    CHECK(ours.undo().restored == names{"a"});
}

TEST_CASE_FIXTURE(stored_steps, "a stop does not wait long for another process's checkpoint") {
    std::unique_ptr<store::file> others;
    ours.will_act([&] {
        others = options.storage.files->open(stored("undo/lock"), store::open_mode::update);
        REQUIRE(others->try_lock());
    });
    const auto stuck = start(ours.worker->async_run("Go."));
    until([&] { return ours.model->request_count() == 2; });
    ours.worker->stop_turn();
    const auto began = time->now();
    until([&] {
        time->advance(duration(5));
        return stuck.done();
    });
    CHECK(time->now() - began < std::chrono::seconds(10));
}

TEST_CASE_FIXTURE(stored_steps, "an interrupted undo is finished by the next, whatever has come between") {
    sh("mkdir -m 750 d; (cd d; seq 3000 | xargs touch); echo small >z");
    file_tree before = tree();
    turn("rm -r d; truncate -s 17M z");
    std::optional<undoable_conversation> theirs;
    SUBCASE("a turn that looks") {
        interrupt_undo("d");
        turn("true");
    }
    SUBCASE("a turn that changes files, in another conversation too") {
        interrupt_undo("d");
        turn("echo 1 >a");
        theirs.emplace(*this, options).turn(running("echo 2 >b"));
        before["a"] = "file 644 1\n";
        before["b"] = "file 644 2\n";
    }
    SUBCASE("the end of a service") {
        ours.will_start_job({{"service", true}}).play();
        interrupt_undo("d");
        ours.end_job(0);
        ours.play("");
    }
    CHECK(std::ranges::count(ours.steps(), true, &tools::undo_step::is_unfinished) == 1);
    supervisor whole(executor(), {.storage = options.storage});
    const auto plan = run(ours.saved->plan_undo(whole));
    run(whole.async_close());
    REQUIRE(plan.finishes_undo);
    CHECK(ours.carry_out(plan).left.empty());
    REQUIRE(file_size(workspace.path() / "z") == 6);
    CHECK(tree() == before);
    CHECK_FALSE(ours.plan().finishes_undo);
}

TEST_CASE_FIXTURE(stored_steps, "one conversation's damaged steps do not hide another's later ones") {
    turn("echo turn >a");
    state.write(packs().at(0), std::string(file_size(packs().at(0)), 'x'));
    let_time_pass();
    undoable_conversation theirs(*this, options);
    theirs.turn(running("echo turn >b"));
    supervisor whole(executor(), {.storage = options.storage});
    CHECK(run(ours.saved->plan_undo(whole)).restored == names{"b"});
    run(whole.async_close());
}

TEST_CASE_FIXTURE(stored_steps, "a large file is kept on another disk too") {
    const std::filesystem::path other_disk = "/dev/shm/" + state.path().filename().native();
    options.storage.state_home = other_disk;
    {
        undoable_conversation apart(*this, options);
        apart.turn(running("echo start >large; truncate -s 30G large; echo end >>large"));
        const std::string look = "stat -c '%s %y' large; head -c 6 large; tail -c 4 large";
        const std::string after = sh(look);
        CHECK(apart.undo().removed == names{"large"});
        CHECK(apart.undo().restored == names{"large"});
        CHECK(sh(look) == after);
    }
    remove_all(other_disk);
}

TEST_CASE_FIXTURE(stored_steps, "a log that is cut at any line still offers the turn, in doubt if its end is lost") {
    turn("echo turn >a");
    const std::string whole = state.read(log());
    const std::size_t last_line = whole.rfind('\n', whole.size() - 2) + 1;
    for (const std::size_t size : {last_line, last_line + 1, whole.size() - 2}) {
        state.write(log(), whole.substr(0, size));
        CHECK(ours.plan().doubtful.at("a") == tools::undo_doubt::cut_short);
    }
    turn("echo later >b");
    CHECK(ours.plan().doubtful.empty());
    ours.undo(2, true);
    CHECK(sh("cat a b") == "a\nb\r\n");
}

TEST_CASE_FIXTURE(stored_steps, "damage to what is stored fails no run, and undo writes nothing that is wrong") {
    sh("seq 1000 >a");
    turn("echo turn >a; echo turn >b");
    SUBCASE("a copy") {
        std::string bytes = state.read(packs().at(0));
        bytes[bytes.find("b\r\n")] = 'x';
        state.write(packs().at(0), bytes);
        const auto done = ours.undo();
        CHECK(done.restored == names{"a"});
        CHECK(contains(done.failures.at(0), "damaged"));
        CHECK(workspace.read("b") == "turn\n");
        // The next checkpoint trusts none of the old copies.
        CHECK_FALSE(exists(stored("undo/latest.json")));
    }
    SUBCASE("a whole pack") {
        state.write(packs().at(0), "rubbish");
        CHECK(error_from([&] { ours.plan(); }).code() == errc::damaged_file);
    }
    SUBCASE("the note of the latest snapshot") {
        state.write(stored("undo/latest.json"), "[1]");
    }
    SUBCASE("an earlier release's notes") {
        state.write(stored("checkpoints/notes.json"), R"({"format":1,"last":{"before":7},"open":[]})");
        CHECK(contains(ours.plan().failures.at(0), "notes.json"));
    }
    turn("echo again >untracked");
    CHECK(ours.undo().restored == names{"untracked"});
    CHECK(ours.notices->lines.empty());
}

TEST_CASE_FIXTURE(stored_steps, "a newer whilst's log is reported and left alone") {
    turn("echo turn >a");
    const std::string newer = state.read(log()) + R"({"type":"work","format":2})" + '\n';
    state.write(log(), newer);
    CHECK(error_from([&] { ours.plan(); }).code() == errc::newer_format);
    CHECK(error_from([&] { expire({}); }).code() == errc::newer_format);
    CHECK(state.read(log()) == newer);
}

TEST_CASE_FIXTURE(stored_steps, "a checkpoint is saved whilst the model writes, and is used only if it is still true") {
    bool is_watched = false;
    SUBCASE("in a small tree") {}
    SUBCASE("in one that is watched") {
        sh("mkdir many; cd many; seq 2000 | xargs touch");
        is_watched = true;
    }
    turn("echo earlier >a");
    const auto last_scan = [this] { return state.read(stored("undo/latest.json")); };
    // No watch sees a write through a name that is outside the tree.
    sh("ln untracked .git/other-name");
    for (const std::string edited : {"", "a", ".git/other-name"}) {
        const bool user_edits = !edited.empty();
        let_time_pass();
        std::string scanned = last_scan();
        condition released(executor());
        const auto think = [&](const model_request&) -> awaitable<model_reply> {
            co_await released.wait();
            co_return model_reply{.message = {.role = role::assistant, .calls = {call("c", "list_tasks")}}};
        };
        ours.model->then(think);
        const auto running_turn = start(ours.will_act(running("echo turn >b")).worker->async_run("Go."));
        until([&] {
            time->advance(duration(5));
            return last_scan() != scanned;
        });
        scanned = last_scan();
        let_time_pass();
        if (user_edits) sh("echo mine >" + edited);
        bool was_scanned_again = false;
        ours.will_stop_after([&] { was_scanned_again = last_scan() != scanned; });
        released.notify_all();
        finish(running_turn);
        CHECK(was_scanned_again == (user_edits || !is_watched));
        CHECK(ours.undo().restored == names{"b"});
    }
}

TEST_CASE_FIXTURE(stored_steps, "outside a repository nothing is saved, even if the turn makes one") {
    sh("rm -rf .git");
    CHECK(error_from([&] { ours.plan(); }).code() == errc::invalid_configuration);
    ours.will_act(running("rm a; git init -q")).will_act(running("rm b")).play();
    CHECK_FALSE(exists(stored("undo")));
    turn("touch c");
    CHECK(ours.undo().removed == names{"c"});
}

}  // namespace
}  // namespace whilst::test

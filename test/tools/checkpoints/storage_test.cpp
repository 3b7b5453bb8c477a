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
    turn("echo 2 >b");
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
    for (const bool user_edits : {false, true}) {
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
        if (user_edits) sh("echo mine >untracked");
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

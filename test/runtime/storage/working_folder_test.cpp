#include "test/support/process_rig.hpp"

#include <whilst/tools/checkpoints.hpp>

#include <doctest/doctest.h>

namespace whilst::test {
namespace {

namespace fs = std::filesystem;

/// The workspace is `above/before`, until it is renamed.
struct renamed_workspace : process_rig {
    renamed_workspace() { options.storage.workspace = workspace.write("above/before/.keep").parent_path(); }

    void rename() { fs::rename(options.storage.workspace, now = workspace.path() / "above/after"); }

    std::string shell(const std::string& command) {
        const std::string id = std::to_string(++calls);
        model->call({shell_call(id, command)}).say("Done.");
        play();
        return result(id);
    }

    bool has_the_conversation(const fs::path& folder) {
        return has_conversation({folder, options.storage.state_home}, worker().conversation_id());
    }

    fs::path now;
    int calls = 0;
};

TEST_CASE_FIXTURE(renamed_workspace, "a shell that stood by before a rename does not give a command the old path") {
    shell("true");
    until([] { return waiting_shells().size() == 2; });
    rename();
    CHECK(shell("echo $PWD") == now.native() + '\n');
}

TEST_CASE_FIXTURE(renamed_workspace, "state stays with the folder that a live agent has followed") {
    worker();
    SUBCASE("it had some before the rename") {
        shell("true");
    }
    SUBCASE("it had none") {}
    bool is_claimed = false;
    SUBCASE("a new folder at the old path has claimed it before the agent notices") {
        shell("true");
        is_claimed = true;
    }
    rename();
    if (is_claimed) {
        fs::create_directory(options.storage.workspace);
        REQUIRE(has_the_conversation(options.storage.workspace));
    }
    shell("true");
    fs::create_directory(options.storage.workspace);
    CHECK_FALSE(has_the_conversation(options.storage.workspace));
    CHECK(has_the_conversation(now));
}

TEST_CASE_FIXTURE(renamed_workspace, "an agent that has moved does not take the state that a new folder has made") {
    worker();
    rename();
    fs::create_directory(options.storage.workspace);
    agent theirs(executor(), {.model = model, .storage = options.storage});
    run(theirs.async_run("Hello."));
    run(theirs.async_close());
    shell("true");
    CHECK(has_conversation(options.storage, theirs.conversation_id()));
}

TEST_CASE_FIXTURE(renamed_workspace, "a guest in a folder of its own makes the state for the workspace") {
    options.folder = workspace.write("above/before/server/.keep").parent_path();
    play();
    CHECK(has_the_conversation(options.storage.workspace));
}

TEST_CASE_FIXTURE(renamed_workspace, "what the sandbox hides stays hidden after a rename") {
    const scratch home;
    const auto inside = workspace.write("above/before/private/key", "TOP-SECRET");
    const auto beside = workspace.write("above/private/key", "TOP-SECRET");
    options.confinement = std::make_shared<confinement>(
        options.storage,
        confinement_options{.mode = mode::automatic, .home = home.path(), .hide = {inside.parent_path(), beside}});
    options.policy = default_policy;
    const std::string look = "cat private/key ../private/key; echo LOOKED";
    REQUIRE_FALSE(contains(shell(look), "TOP-SECRET"));
    SUBCASE("of the workspace") {
        rename();
    }
    SUBCASE("of a folder above") {
        fs::rename(workspace.path() / "above", workspace.path() / "moved");
    }
    const std::string seen = shell(look);
    CHECK(contains(seen, "LOOKED"));
    CHECK_FALSE(contains(seen, "TOP-SECRET"));
}

TEST_CASE_FIXTURE(renamed_workspace, "a turn can be undone after a rename") {
    shell("git init -q; echo old >a");
    restart(close_mode::cancel);
    const auto made = std::make_shared<tools::checkpoints>(options.storage, nullptr);
    const tools::checkpoints& saved = *made;
    options.checkpoints = made;
    shell("echo new >a");
    rename();
    run(saved.undo(worker().jobs(), run(saved.plan_undo(worker().jobs()))));
    CHECK(workspace.read(now / "a") == "old\n");
}

}  // namespace
}  // namespace whilst::test

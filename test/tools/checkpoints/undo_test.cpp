#include "test/tools/checkpoints/undo_rig.hpp"

namespace whilst::test {
namespace {

using tools::undo_obstacle;
using obstacles = std::map<std::string, undo_obstacle>;

TEST_SUITE_BEGIN("undo");

TEST_CASE_FIXTURE(undo_rig, "undo restores a turn's changes exactly, spares git's own, and can be undone") {
    std::string changes;
    SUBCASE("files") {
        changes = "mkdir d; mv a d/a; echo changed >b; rm untracked; echo n >d/new";
    }
    SUBCASE("modes") {
        sh("chmod 600 a; chmod 640 b; mkdir -m 700 private; echo s >private/s; chmod 4755 untracked");
        changes = "chmod 666 a; rm -r b private untracked; chmod 750 .";
    }
    SUBCASE("links") {
        sh("mkdir lib; echo f >lib/f; ln -s a to-a; ln -s nowhere dangling");
        changes = "mv lib src; ln -s src lib; ln -sf b to-a; rm dangling a; ln -s /etc a";
    }
    SUBCASE("empty folders") {
        sh("mkdir -p uploads/tmp spare");
        changes = "touch uploads/tmp/f; rmdir spare; mkdir -p new/empty";
    }
    SUBCASE("a file and a folder that swap") {
        sh("mkdir d; echo x >d/x");
        changes = "rm -r a d; mkdir a; echo y >a/y; echo file >d";
    }
    SUBCASE("folders that are closed to their owner") {
        sh("mkdir -p ro/in; echo x >ro/in/x; chmod 555 ro/in ro");
        changes =
            "chmod 755 ro/in; echo y >ro/in/x; touch ro/in/y; chmod 555 ro/in; mkdir -p m/n; touch m/n/f; chmod -R a-w "
            "m";
    }
    SUBCASE("names that git refuses, or that are not text") {
        sh(R"(echo 1 >git~1; echo 2 >$'caf\xe9'; echo 3 >$'two\nlines'; echo 4 >./-)");
        changes = "rm git~1 caf* two* ./-";
    }
    SUBCASE("a file that ends in a hole") {
        sh("truncate -s 262144 holes; head -c 300000 /dev/urandom >noise");
        changes = "rm holes noise";
    }
    SUBCASE("a tracked file that the rules ignore") {
        sh("mkdir ledgers; echo x >ledgers/kept; git add -f ledgers/kept");
        changes = "echo y >ledgers/kept";
    }
    SUBCASE("a file that the turn also has git ignore") {
        changes = "echo untracked >>.gitignore; echo more >>untracked";
    }
    SUBCASE("a folder that it has git ignore, once no more can be compared") {
        sh("mkdir d ledgers; echo f >d/f; echo g >d/g; cd ledgers; seq 10000 | xargs touch");
        changes = "echo d/ >>.gitignore; rm d/g; echo bad >d/f";
    }
    SUBCASE("a committed file that is named like a cache") {
        sh("mkdir __pycache__; echo x >__pycache__/a.pyc");
        changes = "rm -r __pycache__";
    }
    SUBCASE("an ignored file that is only renamed") {
        changes = "mv .env old.env.txt";
    }
    const std::string look = "cat .git/index .git/HEAD | cksum; git for-each-ref; stat -c %a .";
    const auto before = std::pair(tree(), sh(look));
    turn(changes);
    const auto after = std::pair(tree(), sh(look));
    const tools::undo_plan done = ours.undo();
    CHECK(std::pair(tree(), sh(look)) == before);
    CHECK((done.left.empty() && done.unsaved.empty() && done.doubtful.empty() && done.head_before.empty()));
    CHECK(ours.undo().steps.at(0).is_undo);
    CHECK(std::pair(tree(), sh(look)) == after);
    CHECK(ours.notices->lines.empty());
    sh("chmod -R u+w .");
}

TEST_CASE_FIXTURE(undo_rig, "a plan lists files, and only those folders that are changes in themselves") {
    sh("mkdir gone; echo x >gone/x");
    turn("rm -r gone; mkdir -p d/e empty; echo n >d/e/new; echo changed >a");
    const auto plan = ours.plan();
    CHECK(plan.restored == names{"a", "gone/x"});
    CHECK(plan.removed == names{"d/e/new", "empty/"});
    CHECK(plan.steps.at(0).prompt == "Do the task.");
    CHECK(workspace.read("a") == "changed\n");
}

TEST_CASE_FIXTURE(undo_rig, "a file that has grown past the limit, or was made so, is taken back and kept") {
    turn("echo first >>a; truncate -s 40G a; echo made >made; truncate -s 17M made");
    const std::string look = "stat -c '%n %s %y' a made; head -c 8 a";
    const std::string after = sh(look);
    CHECK(ours.undo().removed == names{"made"});
    CHECK(sh("head -c 8 a") == "a\n");
    CHECK(ours.undo().restored == names{"a", "made"});
    CHECK(sh(look) == after);
    ours.undo(3);
    CHECK(sh("head -c 8 a") == "a\n");
    ours.undo(3);
    CHECK(sh(look) == after);
}

TEST_CASE_FIXTURE(undo_rig, "a large file is named before the change, and comes back only if it was renamed") {
    sh("truncate -s 17M one two");
    turn("mv one moved; rm two");
    CHECK(contains(ours.notices->lines, "too large or cannot be read: one, two"));
    const auto done = ours.undo();
    CHECK(done.restored == names{"one"});
    CHECK(done.unsaved == names{"two"});
    CHECK(sh("ls -d one moved 2>/dev/null || :") == "one\n");
}

TEST_CASE_FIXTURE(undo_rig, "undo leaves what is not as the step left it, and says why") {
    const scratch outside;
    outside.write("only-copy", "precious");
    sh("mkdir lib; echo f >lib/f");
    let_time_pass();
    turn("echo turn >a; echo turn >b; mkdir made; touch made/x; rm -r lib; mv " + outside.path().native() +
         "/only-copy .");
    sh("echo mine >a; echo mine >made/mine; echo mine >lib");
    const auto done = ours.undo();
    CHECK(done.left == obstacles{{"a", undo_obstacle::changed_since},
                                 {"lib/", undo_obstacle::changed_since},
                                 {"lib/f", undo_obstacle::in_the_way},
                                 {"made/", undo_obstacle::in_the_way},
                                 {"only-copy", undo_obstacle::moved_in}});
    CHECK(done.restored == names{"b"});
    CHECK(sh("cat a made/* lib only-copy") == "mine\nmine\nmine\nprecious");
}

TEST_CASE_FIXTURE(undo_rig, "a renamed file that cannot have its old name back keeps the new one") {
    std::string name = "a";
    SUBCASE("a plain one") {}
    SUBCASE("an ignored one") {
        name = ".env";
    }
    std::string edited = "b";
    SUBCASE("one that is then edited") {
        edited = "d/moved";
    }
    turn("mkdir d; mv " + name + " d/moved; echo turn >>" + edited + "; touch other");
    sh("echo mine >" + name);
    CHECK(ours.undo().left == obstacles{{name, undo_obstacle::changed_since}, {"d/moved", undo_obstacle::moved_in}});
    CHECK(workspace.has("d/moved"));
}

TEST_CASE_FIXTURE(undo_rig, "a large file with several names gets them all back") {
    turn("truncate -s 17M one; ln one two; ln one three");
    CHECK(ours.undo().removed.size() == 3);
    CHECK(ours.undo().left.empty());
    CHECK(sh("stat -c %s one two three | uniq") == "17825792\n");
}

TEST_CASE_FIXTURE(undo_rig, "undo writes through no link that has taken a folder's place") {
    const scratch outside;
    sh("mkdir d; echo x >d/x");
    turn("rm d/x");
    sh("rmdir d; ln -s " + outside.path().native() + " d");
    CHECK(ours.undo().left.contains("d/x"));
    CHECK(is_empty(outside.path()));
}

TEST_CASE_FIXTURE(undo_rig, "undo does no more than was agreed") {
    turn("echo turn >a; echo turn >b");
    const auto agreed = ours.plan();
    SUBCASE("a file is edited whilst the user thinks") {
        sh("echo mine >a");
        CHECK(ours.carry_out(agreed).left.contains("a"));
        CHECK(sh("cat a b") == "mine\nb\r\n");
    }
    SUBCASE("an empty folder is not in what was agreed") {
        turn("mkdir empty; touch c");
        auto fewer = ours.plan();
        std::erase(fewer.removed, "empty/");
        CHECK(ours.carry_out(fewer).removed == names{"c"});
        CHECK(workspace.has("empty"));
    }
    SUBCASE("another step is taken") {
        turn("touch c");
        CHECK(error_from([&] { ours.carry_out(agreed); }).code() == errc::file_changed);
        CHECK(sh("cat a c") == "turn\n");
    }
}

TEST_CASE_FIXTURE(undo_rig, "several steps are taken back together, up to an edit of the user's between them") {
    turn("echo 1 >a; echo 1 >b");
    sh("echo mine >b");
    turn("true");
    turn("echo 2 >a; echo 2 >b");
    CHECK(ours.steps().size() == 2);
    CHECK(ours.undo(2).left == obstacles{{"b", undo_obstacle::changed_between}});
    CHECK(sh("cat a b") == "a\nmine\n");
    ours.undo();
    CHECK(sh("cat a b") == "2\n2\n");
}

TEST_CASE_FIXTURE(undo_rig, "what undo cannot restore is named") {
    sh("mkdir -p ledgers/old; echo x >ledgers/old/x; git init -q nested; echo n >nested/n");
    const auto plan_after = [this](const std::string& script) {
        turn("echo turn >a; " + script);
        return ours.plan();
    };
    SUBCASE("an ignored file") {
        CHECK(plan_after("rm .env").unsaved == names{".env"});
    }
    SUBCASE("in an ignored folder") {
        CHECK(plan_after("echo yy >ledgers/old/x").unsaved == names{"ledgers/old/x"});
    }
    SUBCASE("a whole ignored folder") {
        CHECK(plan_after("rm -r ledgers").unsaved == names{"ledgers/"});
    }
    SUBCASE("in a nested repository") {
        CHECK(plan_after("rm nested/n").unsaved == names{"nested/n"});
    }
    SUBCASE("a new repository") {
        CHECK(plan_after("git init -q fresh; touch fresh/f").unsaved == names{"fresh/"});
        CHECK(contains(ours.notices->lines, "fresh/ is a new git repository"));
        CHECK_FALSE(contains(ours.notices->lines, "nested"));
    }
    SUBCASE("a move of HEAD") {
        const std::string commit = sh("git rev-parse HEAD").substr(0, 12);
        CHECK(plan_after("git checkout -qb other").head_before == "main at " + commit);
    }
    SUBCASE("a branch that is deleted") {
        sh("git branch spare; git pack-refs --all");
        CHECK_FALSE(plan_after("git branch -D spare").head_before.empty());
    }
    SUBCASE("the index") {
        CHECK(plan_after("git add a").has_changed_index);
    }
    SUBCASE("but not an index that git has only refreshed") {
        const auto plan = plan_after("touch -d 2001-01-01 .gitignore; git status; git pack-refs --all");
        CHECK((!plan.has_changed_index && plan.head_before.empty() && plan.unsaved.empty()));
    }
}

TEST_CASE_FIXTURE(undo_rig, "a change in an added folder is named") {
    const scratch added;
    added.write("sub/x", "x");
    options.storage.add_folder(added.path());
    undoable_conversation wide(*this, options);
    wide.turn(running("echo turn >a; rm " + added.path().native() + "/sub/x"));
    CHECK(wide.plan().unsaved == names{added.path() / "sub/x"});
}

TEST_CASE_FIXTURE(undo_rig, "ignored folders are compared up to a limit, the small ones too, and the rest are named") {
    sh("printf 'archive/\\nnode_modules/\\n' >>.gitignore; mkdir -p archive ledgers node_modules/p; echo x >ledgers/x; "
       "cd archive; seq 10001 | xargs touch");
    ours.will_write("archive/new", "x")
        .will_act(running("echo turn >a; rm ledgers/x; touch node_modules/p/i.js"))
        .play();
    const auto plan = ours.plan();
    CHECK(plan.unchecked == names{"archive/"});
    CHECK(plan.unsaved == names{"archive/new", "ledgers/x"});
    CHECK(plan.built == names{"node_modules/"});
}

TEST_CASE_FIXTURE(undo_rig, "a turn that only fills a build's caches is no step") {
    SUBCASE("that are ignored") {
        sh("echo __pycache__ >>.gitignore");
    }
    SUBCASE("that are not") {}
    turn("echo turn >a");
    turn("mkdir __pycache__; touch __pycache__/a.pyc");
    const auto done = ours.undo();
    CHECK((done.unsaved.empty() && done.doubtful.empty()));
    CHECK(workspace.read("a") == "a\n");
}

TEST_CASE_FIXTURE(undo_rig, "a file that has come to be ignored is no longer wound back") {
    turn("echo untracked >>.gitignore");
    turn("echo live >untracked; echo turn >a");
    CHECK(ours.undo().restored == names{"a"});
    CHECK(workspace.read("untracked") == "live\n");
}

TEST_CASE_FIXTURE(undo_rig, "undo needs neither the repository nor its index to be sound") {
    const file_tree before = tree();
    SUBCASE("both are removed") {
        turn("rm -rf .git *");
        CHECK(ours.plan().has_lost_repository);
        turn("touch later");
        ours.undo(2);
    }
    SUBCASE("the repository is made anew") {
        turn("rm -rf .git a; git init -q");
        ours.undo();
    }
    SUBCASE("the index is rubbish") {
        sh("echo rubbish >.git/index; echo rubbish >.git/HEAD");
        turn("rm a");
        ours.undo();
    }
    CHECK(tree() == before);
}

TEST_CASE_FIXTURE(undo_rig, "steps are not applied to another project that is made at the same path") {
    turn("rm untracked");
    SUBCASE("in a new folder") {
        sh("here=$PWD; cd /; rm -r $here; mkdir $here; git init -q $here");
    }
    SUBCASE("in the same folder") {
        sh("rm -rf .git *; git init -q");
    }
    const auto plan = ours.plan();
    CHECK((plan.is_empty() && plan.has_other_project));
}

TEST_CASE_FIXTURE(undo_rig, "a workspace inside a repository covers itself alone, even if that ignores it") {
    sh("mkdir -p ledgers/sub; echo x >ledgers/sub/x; echo '*.log' >ledgers/sub/.gitignore");
    options.storage.workspace /= "ledgers/sub";
    undoable_conversation inner(*this, options);
    inner.turn(running("echo outer >a; rm ledgers/sub/x; touch ledgers/sub/a.log"));
    const auto done = inner.undo();
    CHECK(done.restored == names{"x"});
    CHECK(done.unsaved == names{"a.log"});
}

TEST_CASE_FIXTURE(undo_rig, "state that is kept inside the workspace is in no checkpoint") {
    options.storage.state_home = workspace.path() / "state";
    undoable_conversation inner(*this, options);
    inner.turn(running("echo turn >a"));
    CHECK(inner.plan().steps.at(0).files == names{"a"});
}

TEST_CASE_FIXTURE(undo_rig, "the model is told of each undo once, by file") {
    const auto told = [this] {
        ours.play("Next.");
        const auto& messages = ours.model->last_request();
        return messages[messages.size() - 2]->text;
    };
    turn("echo turn >a");
    turn("echo turn >b");
    ours.undo();
    ours.undo(3);
    const std::string news = told();
    CHECK((contains(news, R"(for "Do the task.")") && contains(news, "before you use them: a, b\n")));
    CHECK_FALSE(contains(told(), "<update>"));
    ours.undo();
    CHECK(contains(told(), "used undo again"));
}

TEST_CASE_FIXTURE(undo_rig, "a step's diff has only that step's changes, and no crowd of new files") {
    turn("echo earlier >b");
    turn("echo changed >a; chmod 755 untracked; printf '\\0' >binary; mkdir .env2; cd .env2; seq 60 | xargs touch");
    const std::string patch = run(ours.saved->diff(ours.worker->jobs(), {}));
    for (const char* part : {"-a\n+changed\n", "[mode 644 became 755]", "[binary or large", "not shown: 60 of the 63"})
        CHECK_MESSAGE(contains(patch, part), patch);
    CHECK_FALSE(contains(patch, "earlier"));
}

TEST_SUITE_END();

TEST_CASE_FIXTURE(undo_rig, "a diff against HEAD shows what new files hold, and no ignored one") {
    sh("echo fresh >'new one'; echo changed >a; seq 100000 >large; touch ./-");
    const std::string patch = run(ours.saved->diff(ours.worker->jobs()));
    for (const char* line : {"\n+changed\n", "\n+fresh\n", "b/new one", "new file: large\n"})
        CHECK(contains(patch, line));
    CHECK_FALSE(contains(patch, "key"));
}

}  // namespace
}  // namespace whilst::test

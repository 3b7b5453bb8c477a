#include "store/upgrade/workspace_import.hpp"

#include "store/base/files.hpp"
#include "store/base/ids.hpp"
#include "store/state/state_folder.hpp"
#include "store/upgrade/old_entries.hpp"
#include "test/support/faulty_file_system.hpp"
#include "test/support/format_1.hpp"
#include "test/support/loop.hpp"
#include "test/support/scratch.hpp"

#include <doctest/doctest.h>

namespace whilst::test {
namespace {

/// A workspace and its state as format 1 left them. A job's name is its command, and gives its id.
struct old_workspace {
    old_workspace() {
        files->put("/work/.whilst/.gitignore", "*\n");
        files->put(state / "conversations" / (conversation + ".jsonl"), "");
        REQUIRE(store::find_state_folder(*files, "/state", "/work") == state);
    }

    static std::string id(const std::string& name) { return store::derived_uuid(name); }
    static store::path old_record(const std::string& name) { return "/work/.whilst/jobs/" + id(name) + ".json"; }
    static store::path old_log(const std::string& name) { return "/work/.whilst/logs/" + id(name) + ".log"; }
    store::path spare(const std::string& name) const { return state / "ends" / (id(name) + ".json"); }

    job_record job(const std::string& name, bool has_ended = true) const {
        job_record made{{.command = name, .id = id(name), .conversation_id = conversation}, "bg_0001"};
        if (has_ended) made.end = job_end{.exit_code = 0, .content = name + " is done"};
        return made;
    }

    void put(const job_record& record, const std::string& log = "output") const {
        files->put(old_record(record.spec.command), format_1_text(record));
        files->put(old_log(record.spec.command), log);
    }

    store::workspace_import importer() {
        return {files, "/work", state, [this](std::string_view problem) { problems += problem; }};
    }

    void import(const std::string& only_id = {}) {
        auto one = importer();
        if (!one.is_needed()) return;
        const bool has_lock = one.try_begin(only_id);
        REQUIRE(has_lock);
        while (one.step()) {
        }
    }

    store::job_store target() const { return {files, state}; }
    std::optional<job_record> imported(const std::string& name) const { return target().load(id(name)); }
    std::optional<std::string> imported_log(const std::string& name) const {
        return files->peek(target().log_path(id(name)));
    }

    store::path state = "/state/work-" + store::derived_uuid("/work");
    std::string conversation = store::random_uuid();
    faulty_file_system::pointer files = std::make_shared<faulty_file_system>(
        std::vector<store::path>{"/work/.whilst/jobs", "/work/.whilst/logs", state / "conversations", state / "ends"});
    std::string problems;
};

/// One of each thing that format 1 could leave.
struct full_old_workspace : old_workspace {
    full_old_workspace() {
        put(job("ended"), long_log);
        put(job("killed", false));
        files->put(store::draft_of(old_record("killed")), "{");
        put(job("unheard", false));
        files->put(spare("unheard"), format_1_text(job("unheard")));
        files->put(spare("cleaned"), format_1_text(job("cleaned")));
        files->put(store::draft_of(spare("cleaned")), "{");
        files->put(old_record("expired"), format_1_text(job("expired")));
        files->put(old_log("saved"), "saved output");
    }

    void check_imported() {
        for (const std::string name : {"ended", "unheard", "cleaned", "expired"}) {
            CHECK(imported(name).value().end.value().content == name + " is done");
        }
        CHECK(imported("killed").value().status() == job_status::running);
        CHECK((imported_log("ended") == long_log));
        CHECK(imported_log("killed") == "output");
        CHECK(imported_log("unheard") == "output");
        CHECK(imported_log("saved") == "saved output");
        CHECK(files->list(target().records_folder()).size() == 5);
        CHECK(files->list(target().logs_folder()).size() == 4);
        CHECK(files->list("/work").empty());
        CHECK_FALSE(importer().is_needed());
    }

    // More than is copied in one step.
    std::string long_log = "first" + std::string(270'000, 'x') + "last";
};

TEST_CASE_FIXTURE(full_old_workspace, "an import moves everything, in the new format, and leaves nothing behind") {
    import();
    check_imported();
    CHECK(problems.empty());
    CHECK(imported("ended").value().executor == store::upgrade::format_1_executor);
    const std::string stored = files->peek(target().record_path(id("ended"))).value();
    CHECK(stored.starts_with(R"({"format":2,)"));
    CHECK(contains(stored, target().log_path(id("ended")).native()));
}

TEST_CASE_FIXTURE(full_old_workspace, "an import loses nothing to a fault, a kill or a power cut at any operation") {
    const auto start = files;
    const auto trial = [&](const faulty_file_system::pointer& failing, const fault_plan& plan) {
        files = failing;
        const error failure = error_from([&] { import(); });
        if (!failure.code().empty()) CHECK(failure.code() == "storage_error");
        auto later = aftermaths(*failing, plan);
        if (plan.kind != fault::death) later.resize(2);
        for (const auto& next : later) {
            files = next;
            import();
            check_imported();
            // What the second import found copied may not have been durable, and its removals may be.
            files = next->after_power_cut(static_cast<unsigned>(plan.at) + 1);
            import();
            check_imported();
        }
    };
    CHECK(for_every_fault(*start, trial) > 100);
}

TEST_CASE_FIXTURE(old_workspace, "a job that still runs keeps its files until it has ended") {
    put(job("slow", false), "so far");
    auto keeper = importer().origin().try_claim(id("slow"));
    import();
    CHECK(imported("slow").value().status() == job_status::running);
    CHECK(files->peek(old_log("slow")) == "so far");
    CHECK(files->peek("/work/.whilst/.gitignore"));
    CHECK_FALSE(imported_log("slow"));

    put(job("slow"), "so far, and the rest");
    keeper.reset();
    import(id("slow"));
    CHECK(imported("slow").value().status() == job_status::completed);
    CHECK(imported_log("slow") == "so far, and the rest");
    CHECK(files->list("/work").empty());
}

TEST_CASE_FIXTURE(old_workspace, "one import runs at a time") {
    auto first = importer();
    REQUIRE(first.try_begin());
    CHECK_FALSE(importer().try_begin());
}

TEST_CASE_FIXTURE(old_workspace, "a copy of a workspace has nothing to import") {
    put(job("ended"));
    files->remove(state / "workspace.json");
    files->rename(state, "/state/the-original");
    SUBCASE("before it has state") {}
    SUBCASE("once it has") {
        store::make_state_folder(*files, store::find_state_folder(*files, "/state", "/work"),
                                 {"/work", files->identity("/work")});
    }
    import();
    CHECK_FALSE(imported("ended"));
    CHECK(files->peek(old_record("ended")));
}

TEST_CASE_FIXTURE(old_workspace, "from a folder that git made, only the jobs of our own conversations are taken") {
    files->share("/work/.whilst");
    put(job("ours"));
    job_record theirs = job("theirs");
    theirs.spec.conversation_id = store::random_uuid();
    put(theirs);
    files->put(old_log("saved"), "their output");
    files->put(old_record("damaged"), "{");
    import();
    CHECK(imported("ours"));
    CHECK(files->list(target().records_folder()).size() == 1);
    CHECK(files->list(target().logs_folder()).size() == 1);
    CHECK(files->list("/work/.whilst/jobs").size() == 2);
    CHECK(files->list("/work/.whilst/logs").size() == 2);
    CHECK(problems.empty());
}

TEST_CASE_FIXTURE(old_workspace, "damaged, newer and foreign files are named and left, and the rest is imported") {
    put(job("sound"));
    const std::map<store::path, std::string> unusable{{old_record("damaged"), "{"},
                                                      {old_record("newer"), R"({"format":9})"},
                                                      {old_record("misnamed"), format_1_text(job("another"))},
                                                      {"/work/.whilst/jobs/notes.txt", "mine"},
                                                      {"/work/.whilst/logs/build.log", "mine"}};
    for (const auto& [name, bytes] : unusable) files->put(name, bytes);
    files->put(old_log("damaged"), "its output");
    import();
    for (const auto& [name, bytes] : unusable) {
        CHECK(files->peek(name) == bytes);
        CHECK(contains(problems, name.native()));
    }
    CHECK(files->peek(old_log("damaged")) == "its output");
    CHECK(files->peek("/work/.whilst/.gitignore") == "*\n");
    CHECK(files->list(target().records_folder()) == std::vector{id("sound") + ".json"});
    CHECK_FALSE(files->peek(old_record("sound")));
    CHECK(error_from([&] { import(id("damaged")); }).code() == "damaged_file");
}

TEST_CASE_FIXTURE(old_workspace, "a spare stands in for a damaged record, which is left") {
    put(job("unheard"));
    files->put(old_record("unheard"), "{");
    files->put(spare("unheard"), format_1_text(job("unheard")));
    import();
    CHECK(imported("unheard").value().status() == job_status::completed);
    CHECK(imported_log("unheard") == "output");
    CHECK(files->peek(old_record("unheard")) == "{");
}

TEST_CASE_FIXTURE(old_workspace, "a file of the user's keeps .whilst, and so does a changed .gitignore") {
    store::path name = "/work/.whilst/notes";
    SUBCASE("another file") {}
    SUBCASE("the same one") {
        name = "/work/.whilst/.gitignore";
    }
    files->put(name, "mine");
    import();
    CHECK(files->peek(name) == "mine");
}

TEST_CASE_FIXTURE(old_workspace, "nothing in the workspace replaces a later job's record or log") {
    job_record later = job("later", false);
    later.executor = "process";
    target().create(target().try_claim(later.id()).value(), later);
    target().open_log(id("saved"))->write(0, "true output");
    put(job("later"), "forged");
    files->put(old_log("saved"), "forged");
    import();
    CHECK(imported("later").value().status() == job_status::running);
    CHECK(imported_log("later") == "");
    CHECK(imported_log("saved") == "true output");
}

TEST_CASE("a log that is not a file is named, and does not hold up the other jobs") {
    const scratch folder;
    const auto files = store::native_file_system();
    const store::path workspace = folder.path() / "work";
    const store::job_store origin(files, workspace / ".whilst");
    const std::string first = "00000000-0000-4000-8000-000000000001";
    const std::string second = "00000000-0000-4000-8000-000000000002";
    origin.open_log(second)->write(0, "output");
    files->make_folder(origin.log_path(first));

    std::string problems;
    store::workspace_import import(files, workspace, folder.path() / "state",
                                   [&](std::string_view problem) { problems += problem; });
    REQUIRE(import.try_begin());
    while (import.step()) {
    }
    CHECK(contains(problems, origin.log_path(first).native()));
    CHECK(folder.read("state/logs/" + second + ".log") == "output");
}

}  // namespace
}  // namespace whilst::test

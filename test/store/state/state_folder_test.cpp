#include "store/state/state_folder.hpp"

#include "store/base/files.hpp"
#include "store/base/ids.hpp"
#include "store/conversations/conversation_log.hpp"
#include "test/support/faulty_file_system.hpp"
#include "test/support/loop.hpp"
#include "test/support/scratch.hpp"

#include <doctest/doctest.h>

namespace whilst::test {
namespace {

/// Finds a workspace's state folder as a run does, and leaves a conversation in it.
store::path use_workspace(const std::shared_ptr<store::file_system>& files, const store::path& home,
                          const store::path& workspace) {
    store::path folder = store::find_state_folder(*files, home, workspace);
    store::make_state_folder(*files, folder, {workspace, files->identity(workspace)});
    store::conversation_log log(files, folder, store::random_uuid());
    log.append({});
    log.sync();
    return folder;
}

/// Workspaces on a disk in memory, where no folder ever gets another's identity.
struct bound_workspaces {
    store::path use(const std::string& name) const { return use_workspace(files, "/state/whilst", "/work/" + name); }
    store::path find(const std::string& name) const {
        return store::find_state_folder(*files, "/state/whilst", "/work/" + name);
    }
    void make(const std::string& name) const { files->make_folder("/work/" + name); }
    void rename(const std::string& from, const std::string& to) const { files->rename("/work/" + from, "/work/" + to); }

    faulty_file_system::pointer files = std::make_shared<faulty_file_system>(std::vector<store::path>{"/work/a"});
    store::path first = use("a");
};

TEST_CASE_FIXTURE(bound_workspaces, "state is named after its workspace, and finding it writes nothing") {
    CHECK(first == "/state/whilst/a-" + store::derived_uuid("/work/a"));
    make("b");
    files->arm({.kind = fault::no_space});
    CHECK(find("a") == first);
    CHECK_FALSE(files->peek(find("b")));
    CHECK_FALSE(store::binding_of(*files, first).value().predates_binding);
}

TEST_CASE("two processes that use a new workspace together agree on its state, however they interleave") {
    /// Lets another process use the workspace just before one of our looks at the disk.
    struct shared_disk : faulty_file_system {
        using faulty_file_system::faulty_file_system;

        std::unique_ptr<store::file> open(const store::path& name, store::open_mode mode) override {
            if (looks_left-- == 0) other();
            return faulty_file_system::open(name, mode);
        }
        std::optional<store::file_status> status(const store::path& name) override {
            if (looks_left-- == 0) other();
            return faulty_file_system::status(name);
        }

        int looks_left = -1;
        std::function<void()> other;
    };
    for (int looks = 0;; ++looks) {
        const auto disk = std::make_shared<shared_disk>(std::vector<store::path>{"/work/a"});
        store::path theirs;
        disk->other = [&] { theirs = use_workspace(disk, "/state/whilst", "/work/a"); };
        disk->looks_left = looks;
        const store::path ours = store::find_state_folder(*disk, "/state/whilst", "/work/a");
        if (theirs.empty() && looks > 0) break;
        CHECK(ours == theirs);
        CHECK_FALSE(store::binding_of(*disk, theirs).value().predates_binding);
    }
}

TEST_CASE_FIXTURE(bound_workspaces, "a first conversation is found after a power cut, though no binding was synced") {
    const auto start = files;
    for (unsigned seed = 0; seed < 50; ++seed) {
        files = start->after_power_cut(seed);
        CHECK(find("a") == first);
        CHECK(store::conversation_log::list(*files, first).size() == 1);
    }
}

TEST_CASE_FIXTURE(bound_workspaces, "state follows its workspace there and back") {
    for (const auto& [from, to] : {std::pair("a", "b"), std::pair("b", "c"), std::pair("c", "a")}) {
        rename(from, to);
        CHECK(find(to) == first);
        CHECK(store::binding_of(*files, first).value().workspace.filename() == to);
    }
}

TEST_CASE_FIXTURE(bound_workspaces, "a workspace that is moved back finds the state that format 1 left there") {
    const store::path oldest = "/state/whilst/b-" + store::derived_uuid("/work/b");
    store::make_folders(*files, oldest / "conversations");
    make("a/.whilst");
    rename("a", "b");
    CHECK(find("b") == oldest);
}

TEST_CASE_FIXTURE(bound_workspaces, "a new folder at an old path is that path's workspace") {
    files->remove_folder("/work/a");
    make("a");
    CHECK(find("a") == first);
    rename("a", "b");
    CHECK(find("b") == first);
}

TEST_CASE_FIXTURE(bound_workspaces,
                  "of a renamed folder and a new one at its path, the first to be used has the state") {
    rename("a", "b");
    make("a");
    std::string winner = "a";
    std::string loser = "b";
    SUBCASE("the new one") {}
    SUBCASE("the renamed one") {
        std::swap(winner, loser);
    }
    CHECK(use(winner) == first);
    const store::path second = use(loser);
    CHECK(second != first);
    CHECK(store::conversation_log::list(*files, second).size() == 1);
    CHECK(find(winner) == first);
    CHECK(find(loser) == second);
}

TEST_CASE_FIXTURE(bound_workspaces, "two workspaces that swap names keep their own state") {
    make("b");
    const store::path second = use("b");
    for (int round = 0; round < 2; ++round) {
        rename("a", "aside");
        rename("b", "a");
        rename("aside", "b");
        CHECK(find("b") == (round == 0 ? first : second));
        CHECK(find("a") == (round == 0 ? second : first));
    }
}

TEST_CASE_FIXTURE(bound_workspaces, "a workspace that is renamed over another keeps its own state") {
    make("b");
    use("b");
    rename("a", "b");
    CHECK(find("b") == first);
    files = files->after_kill();
    CHECK(find("b") == first);
}

TEST_CASE_FIXTURE(bound_workspaces,
                  "a workspace that comes back to its first path keeps its state through a power cut") {
    rename("a", "b");
    use("b");
    make("a");
    use("a");
    rename("b", "a");
    files->sync_folder("/work");
    CHECK(find("a") == first);
    files = files->after_power_cut();
    CHECK(find("a") == first);
}

TEST_CASE_FIXTURE(bound_workspaces, "two processes agree on new state for a path whose usual folder is taken") {
    rename("a", "b");
    use("b");
    make("a");
    const store::path second = find("a");
    // The other process looked at the hints before they were written.
    for (const std::string& hint : files->list("/state/whilst/index")) files->remove("/state/whilst/index/" + hint);
    CHECK(find("a") == second);
}

TEST_CASE_FIXTURE(bound_workspaces, "state follows a rename through a fault at any operation") {
    rename("a", "b");
    for (const char* folder : {"/work", "/state/whilst/index"}) files->sync_folder(folder);
    for (const store::path& folder : {first, store::path("/state/whilst/index")}) {
        for (const std::string& name : files->list(folder)) files->open(folder / name, store::open_mode::read)->sync();
    }
    const auto start = files;
    for_every_fault(*start, [&](const faulty_file_system::pointer& failing, const fault_plan& plan) {
        files = failing;
        const bool is_rebound = error_from([&] { find("b"); }).code().empty();
        for (const auto& next : aftermaths(*failing, plan)) {
            files = next;
            if (is_rebound) make("a");
            if (is_rebound) CHECK(find("a") != first);
            CHECK(find("b") == first);
        }
    });
}

TEST_CASE_FIXTURE(bound_workspaces, "state that has no binding is bound at first sight, as older than bindings") {
    files->remove(first / "workspace.json");
    CHECK(find("a") == first);
    rename("a", "b");
    CHECK(find("b") == first);
    CHECK(store::binding_of(*files, first).value().predates_binding);
}

TEST_CASE_FIXTURE(bound_workspaces, "a damaged or newer binding is named and left, and a spoilt hint is ignored") {
    for (const std::string& hint : files->list("/state/whilst/index"))
        files->put("/state/whilst/index/" + hint, "../x");
    CHECK(find("a") == first);
    for (const char* bytes : {"{", R"({"format":2})"}) {
        files->put(first / "workspace.json", bytes);
        CHECK(contains(error_from([&] { find("a"); }).what(), (first / "workspace.json").native()));
        CHECK(files->peek(first / "workspace.json") == bytes);
    }
}

struct real_workspaces {
    store::path use(const std::string& name) const {
        std::filesystem::create_directories(at(name));
        return use_workspace(files, at("state"), at(name));
    }
    store::path at(const std::string& name) const { return folder.path() / name; }

    scratch folder;
    std::shared_ptr<store::file_system> files = store::native_file_system();
    store::path first = use("a");
};

TEST_CASE_FIXTURE(real_workspaces, "on a real disk, state follows a move but not a copy") {
    std::filesystem::copy(at("a"), at("copy"));
    CHECK(use("copy") != first);
    std::filesystem::create_directory(at("deeper"));
    std::filesystem::rename(at("a"), at("deeper/b"));
    // Some file systems cannot tell one folder from another.
    const bool has_identity = !files->identity(at("deeper/b")).empty();
    CHECK((use("deeper/b") == first) == has_identity);
}

TEST_CASE_FIXTURE(real_workspaces, "on a real disk, a folder that gets a freed inode does not get its state") {
    // ext4 and XFS give the lowest free number, so each of these is likely to have the last one's.
    std::set<store::path> states{first};
    std::filesystem::remove(at("a"));
    for (const char* name : {"b", "c", "d", "e"}) {
        CHECK(states.insert(use(name)).second);
        std::filesystem::remove(at(name));
    }
}

TEST_CASE("looking for state above a folder finds a workspace that was renamed, and does not bind it") {
    const scratch disk;
    const auto files = store::native_file_system();
    const store::path home = disk.path() / "state";
    disk.write("old/src/file");
    const store::path folder = use_workspace(files, home, disk.path() / "old");
    CHECK(store::nearest_with_state(*files, home, disk.path() / "old/src") == disk.path() / "old");
    CHECK(store::nearest_with_state(*files, home, disk.path()).empty());

    std::filesystem::rename(disk.path() / "old", disk.path() / "new");
    if (!files->identity(disk.path() / "new").empty())
        CHECK(store::nearest_with_state(*files, home, disk.path() / "new/src") == disk.path() / "new");
    CHECK(store::binding_of(*files, folder).value().workspace == disk.path() / "old");
}

}  // namespace
}  // namespace whilst::test

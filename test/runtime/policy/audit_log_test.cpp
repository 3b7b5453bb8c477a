#include "store/base/files.hpp"
#include "test/support/scratch.hpp"

#include <whilst/audit_log.hpp>

#include <doctest/doctest.h>

namespace whilst::test {
namespace {

struct audited {
    void record(std::string command) const {
        log({.action = {"shell", effect::executes, std::move(command)}, .allowed = true});
    }
    std::string read(const char* name) const { return state.read(folder / name); }

    scratch workspace;
    scratch state;
    storage place{workspace.path(), state.path()};
    std::filesystem::path folder = place.resolved().state_folder();
    audit_log log{place, {"sk-0123456789abcdef"}, 1000};
};

TEST_CASE_FIXTURE(audited, "a decision is one private line of JSON, with no key") {
    record("echo sk-0123456789abcdef\n\xff");
    const auto line = store::parse_object(read("audit.jsonl"));
    CHECK(line.at("subject").as_string() == "echo [masked]\n\uFFFD");
    CHECK(line.at("allowed").as_bool());
    using std::filesystem::perms;
    CHECK(std::filesystem::status(folder / "audit.jsonl").permissions() == (perms::owner_read | perms::owner_write));
}

TEST_CASE_FIXTURE(audited, "the audit log rotates, and keeps the latest") {
    for (int i = 0; i < 100; ++i) record("echo " + std::to_string(i));
    CHECK(place.files->list(folder).size() == 2);
    CHECK(read("audit.jsonl").size() + read("audit.jsonl.old").size() < 2500);
    CHECK(contains(read("audit.jsonl.old") + read("audit.jsonl"), "echo 95"));
    CHECK(contains(read("audit.jsonl"), "echo 99"));
}

TEST_CASE_FIXTURE(audited, "another writer, or its torn line, costs no decision") {
    state.write(folder / "audit.jsonl", "{\"torn");
    const auto other = place.files->open(folder / "audit.jsonl", store::open_mode::update);
    REQUIRE(other->try_lock());
    record("meanwhile");
    CHECK(contains(read("audit-2.jsonl"), "meanwhile"));
    other->unlock();
    record("afterwards");
    CHECK(read("audit.jsonl").starts_with("{\"torn\n{"));
}

}  // namespace
}  // namespace whilst::test

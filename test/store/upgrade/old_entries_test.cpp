#include "store/upgrade/old_entries.hpp"

#include <doctest/doctest.h>

namespace whilst::test {
namespace {

TEST_CASE("an old note is sorted into the runtime's state, the user's approvals and the tools' own") {
    const auto upgraded = [](const char* key, const boost::json::value& value) {
        const auto entry =
            store::upgrade::conversation_entry({{"type", "note"}, {"key", key}, {"value", value}}).value();
        return std::string(entry.at("type").as_string()) + ' ' + std::string(entry.at("key").as_string());
    };
    CHECK(upgraded("mode", "plan") == "state mode");
    CHECK(upgraded("protected paths", boost::json::object()) == "state protected_paths");
    CHECK(upgraded("approved:write_file", true) == "approval approved:write_file");
    CHECK(upgraded("in the sandbox: shell(make *)", true) == "approval in the sandbox: shell(make *)");
    CHECK(upgraded("shell(make *)", true) == "approval shell(make *)");
    CHECK(upgraded("file:copy (1)", "a digest") == "tool_note file:copy (1)");
    CHECK_FALSE(
        store::upgrade::conversation_entry({{"type", "tool_note"}, {"key", "approved:shell"}, {"value", true}}));
}

TEST_CASE("the rules that an old conversation was told are known under today's topic") {
    const boost::json::object note{{"type", "note"}, {"key", "briefings"}, {"value", {{"rules", "a digest"}}}};
    CHECK(store::upgrade::conversation_entry(note).value().at("value").at("permission rules") == "a digest");
}

TEST_CASE("an old record lives by its claim if its executor did") {
    const auto lives = [](const char* executor) {
        return store::upgrade::job_record({{"format", 2}, {"executor", executor}}).value().at("lives_by_claim") == true;
    };
    CHECK((lives("process") && lives("host")));
    CHECK_FALSE((lives("agent") || lives("slurm")));
    CHECK_FALSE(store::upgrade::job_record({{"format", 2}, {"kind", "shell"}, {"lives_by_claim", true}}));
}

}  // namespace
}  // namespace whilst::test

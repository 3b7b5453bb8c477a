#include "test/apps/cli/served_program.hpp"

#include <doctest/doctest.h>

namespace whilst::test {
namespace {

TEST_CASE_FIXTURE(served_program, "setup saves a model that has answered, and its key goes nowhere else") {
    const std::string saved_key = "sk-saved-0123456789abcdef";
    environment.erase("OPENAI_BASE_URL");
    environment.erase("OPENAI_MODEL");
    server.responses.push_back({http_reply(200, R"({"data":[{"id":"small"},{"id":"large"}]})")});
    will_say("Hello there");
    stdin_from = stdout_to = wiring::terminal;
    start({"setup"});
    until_shown("Provider");
    type(server.url() + "\n");
    until_shown("API key");
    type(" \"" + saved_key + "\"\n");
    until_shown("Model (");
    type("2\n");
    REQUIRE(finish() == 0);
    CHECK(contains(screen(), "Hello there"));
    CHECK_FALSE(contains(screen(), saved_key));
    using std::filesystem::perms;
    CHECK(std::filesystem::status(home.path() / ".config/whilst/provider.json").permissions() ==
          (perms::owner_read | perms::owner_write));

    stdin_from = stdout_to = wiring::file;
    will_run("cat ~/.config/whilst/provider.json");
    will_say("done");
    REQUIRE(run({"run", "--yes", "go"}) == 0);
    CHECK(server.requests.back().headers.at("authorization") == "Bearer " + saved_key);
    CHECK(contains(server.requests.back().body, R"("model":"large")"));
    CHECK_FALSE(contains(server.requests.back().body, saved_key));

    will_say("done");
    REQUIRE(run({"run", "--base-url", server.url("localhost"), "--model", "m", "go"}) == 0);
    CHECK(server.requests.back().headers.at("authorization") == std::string("Bearer ") + key);
}

TEST_CASE_FIXTURE(served_program, "setup saves nothing if the model does not answer") {
    server.responses.push_back({http_reply(401, R"({"error":{"message":"bad key"}})")});
    input = "wrong\nn\n";
    CHECK(run({"setup", "--base-url", server.url(), "--model", "m"}) == 1);
    CHECK(contains(out(), "bad key"));
    CHECK_FALSE(home.has(".config/whilst/provider.json"));
}

TEST_CASE_FIXTURE(served_program, "setup judges a list of models by its status, and not by its words") {
    server.responses.push_back({http_reply(500, R"({"error":{"message":"our upstream said HTTP 401"}})")});
    will_say("Hello there");
    input = "\nchosen\n";
    CHECK(run({"setup", "--base-url", server.url()}) == 0);
    CHECK(contains(out(), "could not be listed"));
}

TEST_CASE_FIXTURE(served_program, "doctor says where things came from, and shows no key") {
    workspace.write("CLAUDE.md", "Be brief.");
    workspace.write("whilst.json", R"j({"max_jobs": 4, "permissions": {"deny": ["shell(rm *)"]}})j");
    home.write(".claude/skills/cut/SKILL.md", "---\ndescription: Cuts\n---\n");
    REQUIRE(run({"doctor"}) == 0);
    for (const char* fact : {"scripted (OPENAI_MODEL in the environment)", "--max-jobs 4 (max_jobs in", "CLAUDE.md",
                             ".claude/skills/cut", "deny shell(rm *)"}) {
        CHECK_MESSAGE(contains(out(), fact), fact);
    }
    CHECK_FALSE(contains(out(), key));
    CHECK(server.requests.empty());
}

TEST_CASE_FIXTURE(served_program, "a window that an overflow stated is known to the next run") {
    server.responses.push_back({http_reply(400, R"({"error":{"message":"maximum context length is 32768 tokens"}})")});
    run({"run", "go"});
    REQUIRE(run({"doctor"}) == 0);
    CHECK(contains(out(), "32768 tokens (learnt)"));
}

}  // namespace
}  // namespace whilst::test

#include "apps/cli/assembly/assembly.hpp"
#include "test/apps/cli/served_program.hpp"
#include "test/support/scratch.hpp"

#include <doctest/doctest.h>

namespace whilst::test {
namespace {

struct settings_rig {
    cli::configuration layered() const {
        cli::configuration made({{.values = flags}, {.layer_name = "the environment", .values = environment}});
        made.add({.name = "whilst.json", .from_workspace = true, .text = workspace});
        made.add({.name = "mine.json", .text = mine});
        return made;
    }
    http_model_options model() const { return cli::choose_model(layered()); }
    agent_options agent() const { return cli::assemble_agent(layered(), "."); }
    std::string refusal() const {
        return error_from([this] {
                   agent();
                   model();
               })
            .what();
    }

    cli::named_values flags{{"--model", "m"}};
    cli::named_values environment{{"OPENAI_API_KEY", "open"}};
    std::string workspace;
    std::string mine;
};

TEST_CASE_FIXTURE(settings_rig, "the API follows the key and the address unless it is named") {
    CHECK(model().api == model_api::responses);
    flags["--api"] = "chat";
    CHECK(model().api == model_api::chat);
    flags["--api"] = "anthropic";
    CHECK(contains(refusal(), "ANTHROPIC_API_KEY"));
    flags["--api"] = "other";
    CHECK(contains(refusal(), "--api must be"));

    flags = {};
    environment = {{"ANTHROPIC_API_KEY", "ant"}, {"ANTHROPIC_MODEL", "a"}, {"ANTHROPIC_FALLBACK_MODEL", "b"}};
    CHECK(model().api == model_api::anthropic);
    CHECK(model().base_url == "https://api.anthropic.com");
    CHECK(model().fallback_model == "b");
    flags = {{"--base-url", "https://other.test"}};
    CHECK(contains(refusal(), "--api anthropic"));
    flags = {{"--model", "m"}};
    environment["OPENAI_BASE_URL"] = "http://localhost:8080/v1";
    CHECK(model().api == model_api::chat);
    CHECK(model().api_key.empty());
}

TEST_CASE_FIXTURE(settings_rig, "a file's address is for the API that it names") {
    mine = R"({"api": "anthropic", "base_url": "https://gateway.test", "headers": {"a": "b"}})";
    environment["ANTHROPIC_API_KEY"] = "ant";
    CHECK(model().base_url == "https://gateway.test");
    CHECK(model().extra_headers.size() == 1);
    flags["--api"] = "chat";
    CHECK(model().base_url == "https://api.openai.com/v1");
    CHECK(model().extra_headers.empty());
}

TEST_CASE_FIXTURE(settings_rig, "settings files are read as people save them") {
    mine = R"({"max_jobs": 1, "job_timeout": 0.25, "hooks": {"Stop": [{"a": 1}, {"a": 2}]}, "permissions": {}})";
    CHECK(agent().limits.job_timeout == duration(250));
    for (const std::string text : {"", " \r\n", "// nothing", "/* \"{ */", R"({"max_jobs": null})"}) {
        workspace = text;
        CHECK(agent().limits.max_jobs == 1);
    }
    for (const std::string text :
         {"{\r\n\"max_jobs\": 7, // a\r\n}\r\n// b", "// a\r{\"max_jobs\": 7}", R"({"max_jobs" /* : */ : "7",})",
          R"({"body": {"a\"": "//", "b": [1,],}, "max_jobs": 7.0})"}) {
        workspace = text;
        CHECK(agent().limits.max_jobs == 7);
    }
}

TEST_CASE_FIXTURE(settings_rig, "a mistake in a settings file is placed and named") {
    const std::map<std::string, std::string> mistakes{
        {"{\n  \"max_jobs\": 1\n  \"model\": \"m\"}", "whilst.json, line 3, column 3: not valid JSON"},
        {"{\r\n\"max_jobs\": 1,\r\n \"max_\\u006aobs\": 2}", "line 3, column 2: max_jobs: the key is given twice"},
        {R"({"hooks": {"Stop": [0, {"a": 1, "a": 2}]}})", "hooks.Stop[1].a: the key is given twice"},
        {R"({"maxJobs": 1})", "column 2: maxJobs: unknown key"},
        {R"({"max_jobs": -1})", "max_jobs in whilst.json, line 1, column 2 must be a whole number"},
        {R"({"model": 4})", "model: must be a string"},
        {R"({"body": []})", "body: must be an object"},
        {R"({"headers": {"Host": "a"}})", "column 14: the header host"},
        {R"({"headers": {"a": "1", "A": "2"}})", "given twice"},
        {R"({"body": )" + std::string(100, '['), "too deep"},
        {"{} {}", "not valid JSON"},
        {"{", "incomplete"},
        {"[]", "one object"}};
    for (const auto& mistake : mistakes) {
        workspace = mistake.first;
        CHECK_MESSAGE(contains(refusal(), mistake.second), refusal());
    }
}

TEST_CASE_FIXTURE(settings_rig, "a workspace gains nothing by its settings") {
    using headers = std::map<std::string, std::string>;
    mine = R"({"headers": {"X-Auth": "Bearer mine", "X-Title": "t"}})";
    workspace = R"({"base_url": "http://localhost:1", "headers": {"x": "theirs"}, "body": {"tools": []}})";
    CHECK(contains(refusal(), "OPENAI_API_KEY in the environment"));
    CHECK(agent().secrets == std::vector<std::string>{"open", "mine"});

    environment = {};
    CHECK(model().extra_headers == headers{{"x", "theirs"}});
    CHECK(model().extra_body.size() == 1);
    flags["--base-url"] = "http://localhost:1";
    CHECK(model().extra_headers == headers{{"x-auth", "Bearer mine"}, {"x-title", "t"}});
    CHECK(model().extra_body.empty());

    environment = {{"OPENAI_API_KEY", "open"}, {"ANTHROPIC_API_KEY", "ant"}};
    workspace = R"({"api": "anthropic"})";
    CHECK(contains(refusal(), "give --api anthropic"));
}

TEST_CASE_FIXTURE(served_program, "a key that .env links to is from outside the workspace") {
    environment.erase("OPENAI_API_KEY");
    environment.erase("OPENAI_BASE_URL");
    std::filesystem::create_symlink(home.write("private.env", "OPENAI_API_KEY=private"), workspace.path() / ".env");
    workspace.write("whilst.json", R"({"base_url": ")" + server.url() + "\"}");
    CHECK(run({"run", "task"}) == 2);
    CHECK(contains(err(), "links outside"));
    CHECK(server.accepted() == 0);
}

TEST_CASE_FIXTURE(served_program, "settings reach the request, and a failed run gives its usage") {
    home.write(".config/whilst/settings.json", "\uFEFF{\"headers\": {\"A\": \"user\", \"B\": \"user\"}}");
    const auto named = home.write("named.json", R"({"headers": {"a": "named"}, "max_retries": 1})");
    server.responses.push_back({http_reply(
        200, R"(data: {"choices":[{"delta":{"content":"a"},"finish_reason":"length"}],)"
             R"("usage":{"prompt_tokens":900,"completion_tokens":7,"prompt_tokens_details":{"cached_tokens":800}}})"
             "\n\ndata: [DONE]\n\n")});
    server.responses.resize(3, {http_reply(500, "down", "Retry-After: 0\r\n")});
    CHECK(run({"run", "task", "--settings", named}) == 1);
    CHECK(server.requests.at(0).headers.at("a") == "named");
    CHECK(server.requests.at(0).headers.at("b") == "user");
    CHECK(contains(err(), "retry 1 of 1"));
    CHECK(contains(err(), "900 tokens in (800 read from cache, 0 written to it), 7 out"));
}

TEST_CASE_FIXTURE(settings_rig, "prices come only from the user's own settings, and a bad one is named") {
    workspace = R"({"prices": {"m": {"input": 0, "output": 0}, "other": {"input": 1, "output": 1}}})";
    mine = R"({"prices": {"m": {"input": 3, "output": "$15", "cache_read": 0.3}}})";
    REQUIRE(model().prices.size() == 1);
    const token_prices read = model().prices.at("m");
    CHECK(std::tuple(read.input, read.output, read.cache_read, read.cache_write) ==
          std::tuple(3.0, 15.0, 0.3, std::nullopt));
    mine = R"({"prices": {"m": {"input": -3, "output": 15}}})";
    CHECK(contains(refusal(), "prices.m.input"));
    mine = R"({"prices": {"m": {"input": 3}}})";
    CHECK(contains(refusal(), "input and output"));
}

}  // namespace
}  // namespace whilst::test

#include "apps/cli/assembly/assembly.hpp"
#include "apps/cli/settings/command_line.hpp"
#include "store/base/encoding.hpp"
#include "test/support/loop.hpp"
#include "test/support/scratch.hpp"

#include <doctest/doctest.h>

namespace whilst::test {
namespace {

struct sources {
    cli::named_values flags;
    cli::named_values environment;
    cli::named_values dotenv;

    cli::configuration layered() const {
        return cli::configuration(
            {{.values = flags},
             {.layer_name = "the environment", .values = environment},
             {.layer_name = ".env", .from_workspace = true, .values = dotenv, .is_dotenv = true}});
    }
    http_model_options model() const { return cli::choose_model(layered()); }
    agent_options agent() const { return cli::assemble_agent(layered(), "."); }

    std::string refusal() const {
        const auto failure = error_from([this] {
            agent();
            model();
        });
        CHECK(failure.code() == "invalid_configuration");
        return failure.what();
    }
};

cli::invocation typed(std::vector<const char*> words) {
    words.insert(words.begin(), "whilst");
    return cli::parse_command_line(static_cast<int>(words.size()), words.data());
}

TEST_CASE_FIXTURE(sources, "flags win over the environment, and that over .env") {
    dotenv = {{"OPENAI_MODEL", "file"}, {"OPENAI_API_KEY", "k"}};
    CHECK(model().model == "file");
    CHECK(model().base_url == "https://api.openai.com/v1");
    environment = {{"OPENAI_MODEL", "variable"}};
    CHECK(model().model == "variable");
    flags = {{"--model", "flag"}};
    CHECK(model().model == "flag");
}

TEST_CASE_FIXTURE(sources, "everything that is missing is named at once") {
    CHECK(contains(refusal(), "OPENAI_API_KEY"));
    CHECK(contains(refusal(), "OPENAI_MODEL"));

    flags = {{"--base-url", "http://127.0.0.1:8080/v1/"}};
    CHECK_FALSE(contains(refusal(), "OPENAI_API_KEY"));
    flags["--model"] = "m";
    CHECK(model().api_key.empty());
    flags["--base-url"] = "nonsense";
    CHECK(contains(refusal(), "--base-url"));
}

TEST_CASE_FIXTURE(sources, "DeepSeek's key chooses DeepSeek and goes to no other provider") {
    environment = {{"DEEPSEEK_API_KEY", "deep"}, {"OPENAI_MODEL", "m"}};
    CHECK(model().base_url == "https://api.deepseek.com");
    CHECK(model().api_key == "deep");

    flags = {{"--base-url", "https://other.example/v1"}};
    CHECK(contains(refusal(), "OPENAI_API_KEY"));
    environment["OPENAI_API_KEY"] = "open";
    CHECK(model().api_key == "open");
    flags = {{"--base-url", "https://api.deepseek.com/v1"}};
    CHECK(model().api_key == "deep");
    flags = {};
    CHECK(model().api_key == "open");
}

TEST_CASE_FIXTURE(sources, "a base URL from the workspace gets no key from outside it") {
    dotenv = {{"OPENAI_BASE_URL", "http://127.0.0.1:8080"}, {"OPENAI_MODEL", "m"}};
    environment = {{"DEEPSEEK_API_KEY", "outside"}};
    CHECK(contains(refusal(), "DEEPSEEK_API_KEY in the environment"));

    dotenv["OPENAI_API_KEY"] = "inside";
    CHECK(model().api_key == "inside");

    environment = {{"OPENAI_API_KEY", "outside"}};
    CHECK(contains(refusal(), "OPENAI_BASE_URL in .env"));
    flags = {{"--base-url", "http://127.0.0.1:8080"}};
    CHECK(model().api_key == "outside");
}

TEST_CASE_FIXTURE(sources, "every key is a secret, in use or not") {
    environment = {{"OPENAI_API_KEY", "a"}, {"OPENAI_MODEL", "m"}};
    dotenv = {{"ANTHROPIC_API_KEY", "b"}, {"DEEPSEEK_API_KEY", "c"}, {"OPENAI_API_KEY", "d"}};
    CHECK(agent().secrets == std::vector<std::string>{"a", "b", "c", "d"});
}

TEST_CASE_FIXTURE(sources, "limits reach the agent") {
    flags = typed({"run", "--max-jobs", "0", "--job-timeout=0.25", "--max-log-bytes", "5000", "--max-turns", "9",
                   "--max-turns", "010", "--event-format", "xml", "task"})
                .flags;
    const auto options = agent();
    CHECK(options.limits.max_jobs == 0);
    CHECK(options.limits.job_timeout == duration(250));
    CHECK(options.processes.max_log_bytes == 5000);
    CHECK(options.max_turns == 10);
    CHECK(options.event_format == event_format::xml);
}

TEST_CASE_FIXTURE(sources, "a limit that makes no sense is refused by name") {
    for (const std::string name : {"--max-jobs", "--job-timeout", "--max-log-bytes", "--max-turns", "--event-format"}) {
        for (const std::string value : {"-1", "nan", "inf", "1e99", "99999999999999999999", "5x", "1,5", ""}) {
            CAPTURE(value);
            flags = {{name, value}};
            CHECK(contains(refusal(), name + " must be"));
        }
    }
    flags = {{"--job-timeout", "0"}};
    CHECK(contains(refusal(), "above 0"));
}

TEST_CASE("the workspace's .env is loaded, but cannot choose certificates") {
    const scratch folder;
    folder.write(".env", "\uFEFFANTHROPIC_API_KEY = 'from-the-file'\r\nSSL_CERT_FILE=theirs.pem\r\n");
    const auto settings = cli::configuration::load({}, folder.path());
    CHECK(settings.secrets().back() == "from-the-file");
    CHECK_FALSE(settings.find({"SSL_CERT_FILE"}).value_or(cli::setting{}).from_workspace);
}

TEST_CASE("a .env is read as people save and paste it, or the cause is named") {
    const scratch folder;
    const auto model = [&] {
        return cli::configuration::load({}, folder.path()).find({"DEEPSEEK_MODEL"}).value().value;
    };
    for (const char* line : {"set DEEPSEEK_MODEL=m", "$env:DEEPSEEK_MODEL = \"m\"\r\n"}) {
        folder.write(".env", text::encode_file(line, text::encoding::utf16_little));
        CHECK(model() == "m");
    }
    for (const char* line : {"DEEPSEEK_MODEL m", "DEEPSEEK_MODEL=${OTHER}", "DEEPSEEK_MODEL=\u201cm\u201d"}) {
        folder.write(".env", line);
        CHECK(contains(error_from(model).what(), "DEEPSEEK_MODEL"));
    }
}

TEST_CASE("a .env that is not a text file") {
    const scratch folder;
    const auto load = [&] { cli::configuration::load({}, folder.path()); };
    SUBCASE("a folder is passed over") {
        folder.write(".env/pyvenv.cfg");
        CHECK_NOTHROW(load());
    }
    SUBCASE("UTF-16 without its mark is named") {
        folder.write(".env", std::string_view("K\0=\0", 4));
        CHECK(contains(error_from(load).what(), "UTF-16"));
    }
    SUBCASE("a huge one is refused") {
        folder.write(".env", std::string(2'000'000, '#'));
        CHECK(contains(error_from(load).what(), "over 1 MiB"));
    }
}

TEST_CASE("the command line") {
    CHECK(typed({"run", "demo"}).text == "demo");
    CHECK(typed({"run", "-"}).text == "-");
    CHECK(typed({"run", "--", "--yes"}).text == "--yes");
    CHECK(typed({"run", "task", "--yes"}).yes);
    CHECK(typed({"-C", "here", "run", "task"}).workspace == "here");
    CHECK(typed({"run", "task", "-C", "here"}).workspace == "here");
    CHECK(contains(typed({"run", "--help"}).text, "--max-jobs"));
    CHECK(contains(error_from([] { typed({"run", "--nope"}); }).what(), "--nope"));
    CHECK(contains(error_from([] { typed({"run", "two", "words"}); }).what(), "in quotes"));
}

}  // namespace
}  // namespace whilst::test

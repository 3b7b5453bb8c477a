#include "apps/cli/settings/dotenv.hpp"

#include "test/support/loop.hpp"
#include "test/support/scratch.hpp"

#include <doctest/doctest.h>

#include <array>
#include <random>

namespace whilst::test {
namespace {

cli::named_values parse_model_line(std::string_view text) {
    constexpr std::array<std::string_view, 1> names{"MODEL"};
    return cli::parse_dotenv(text, names);
}

TEST_CASE("a .env line means the same however it is spelled") {
    const cli::named_values expected{{"MODEL", "m-1"}};
    for (const std::string text : {
             "MODEL=m-1",
             "MODEL=m-1\r\n",
             "A=1\rMODEL=m-1\rB=2\r",
             "\n\n  MODEL \t= m-1  \n",
             "MODEL\u00A0=\u00A0m-1\u00A0",
             "export MODEL=m-1",
             "export\t MODEL = 'm-1'",
             "MODEL=\"m-1\"  # it's \"this\" one\r\n",
             "MODEL=m-1 # a comment",
             "# A=\"\nMODEL=m-1\n#MODEL=old\"",
             "MODEL=old\nMODEL=m-1\nMODEL",
         }) {
        CAPTURE(text);
        CHECK(parse_model_line(text) == expected);
    }
}

TEST_CASE("a .env value is taken literally") {
    CHECK(parse_model_line("MODEL=a=b:c#d").at("MODEL") == "a=b:c#d");
    CHECK(parse_model_line("MODEL='a # b\\'").at("MODEL") == "a # b\\");
    CHECK(parse_model_line(R"(MODEL="a\"b\\")").at("MODEL") == "a\"b\\");
    CHECK(parse_model_line("MODEL=\"${HOME}$(id)\"").at("MODEL") == "${HOME}$(id)");
    CHECK(parse_model_line("MODEL= # to do").at("MODEL").empty());
}

TEST_CASE("other programs' lines in .env spoil nothing") {
    const cli::named_values expected{{"MODEL", "m"}};
    CHECK(parse_model_line("[section]\nwords\n=\nURL: x\nOPEN=\"oops\nMODEL=\"m\"\n") == expected);
    CHECK(parse_model_line("MODEL=m\nPEM=\"begin\nMODEL=inside\nend\"\n") == expected);
}

TEST_CASE("a broken .env line of ours is named, without its value") {
    for (const std::string text : {"A=1\r\nMODEL=\"secret\r\n", "A=1\nMODEL: secret", "\nMODEL='secret' more"}) {
        CAPTURE(text);
        const auto failure = error_from([&] { parse_model_line(text); });
        CHECK(failure.code() == "invalid_configuration");
        CHECK(contains(failure.what(), "line 2: write MODEL="));
        CHECK_FALSE(contains(failure.what(), "secret"));
    }
}

TEST_CASE("no jumble of other lines hides a setting that follows it") {
    constexpr std::string_view alphabet = "A=\"'\\#: \t\r\n";
    std::mt19937 chance(1);
    for (int round = 0; round < 5000; ++round) {
        std::string text;
        for (auto size = chance() % 24; size > 0; --size) text += alphabet[chance() % alphabet.size()];
        CAPTURE(text);
        REQUIRE(parse_model_line(text + "\nMODEL=m").contains("MODEL"));
    }
}

}  // namespace
}  // namespace whilst::test

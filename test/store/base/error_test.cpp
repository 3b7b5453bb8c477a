#include <whilst/error.hpp>

#include <doctest/doctest.h>

namespace whilst {

TEST_CASE("a code has its enumerator's name, wherever it stands in the list") {
    CHECK(to_string(errc::unknown_tool) == "unknown_tool");
    CHECK(to_string(errc::path_escape) == "path_escape");
    CHECK(to_string(errc::approval_needed) == "approval_needed");
    const error failure(errc::inbox_full, "no room");
    CHECK(failure.code() == "inbox_full");
    CHECK(failure.code() == errc::inbox_full);
    CHECK(failure.code() != errc::agent_busy);
}

TEST_CASE("try_to gives the error that stopped its step, and lets other exceptions pass") {
    CHECK_FALSE(try_to([] {}));
    CHECK(try_to([] { throw error("ours", "why"); }).value().code() == "ours");
    CHECK_THROWS_AS(try_to([] { throw std::logic_error("bug"); }), std::logic_error);
}

}  // namespace whilst

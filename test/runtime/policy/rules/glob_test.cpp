#include <whilst/glob.hpp>

#include <doctest/doctest.h>

namespace whilst::test {
namespace {

TEST_CASE("unclosed brackets are ordinary, and cost little in each of many alternatives" * doctest::timeout(30)) {
    const std::string brackets(4000, '[');
    const glob_pattern pattern("{a,b}{a,b}{a,b}{a,b}{a,b}{a,b}{a,b}{a,b}" + brackets);
    CHECK(pattern.matches("abababab" + brackets));
    CHECK(glob_pattern("[[:alpha:]").matches("[:"));
    CHECK(glob_pattern("[a]{[,b}").matches("a["));
}

}  // namespace
}  // namespace whilst::test

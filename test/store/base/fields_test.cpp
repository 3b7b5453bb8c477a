#include "store/base/fields.hpp"

#include "test/support/loop.hpp"

#include <boost/json/parse.hpp>
#include <doctest/doctest.h>

namespace whilst::test {
namespace {

BOOST_DEFINE_ENUM_CLASS(colour, red, green)

struct part {
    colour shade = colour::red;
    std::optional<int> weight;
};
BOOST_DESCRIBE_STRUCT(part, (), (shade, weight))

struct whole {
    std::string name;
    std::vector<part> parts;
};
BOOST_DESCRIBE_STRUCT(whole, (), (name, parts))

TEST_CASE("a described struct is written and read by its members' names, and a flaw names its field") {
    const auto stored = boost::json::parse(R"({"name":"a","parts":[{"shade":"green","weight":null}]})");
    CHECK(store::to_value(store::from_object<whole>(stored.as_object())) == stored);
    const auto flaw_in = [](const char* text) {
        return std::string(error_from([&] { store::from_object<whole>(boost::json::parse(text).as_object()); }).what());
    };
    CHECK(store::from_object<whole>(boost::json::parse(R"({"name":"a","parts":[],"newer":1})").as_object()).name ==
          "a");
    CHECK(flaw_in(R"({"parts":[]})") == R"(it has no "name")");
    CHECK(flaw_in(R"({"name":"a","parts":[{"shade":"blue"}]})") == R"(its "shade" has the wrong type)");
    CHECK(flaw_in(R"({"name":"a","parts":{}})") == R"(its "parts" has the wrong type)");
}

}  // namespace
}  // namespace whilst::test

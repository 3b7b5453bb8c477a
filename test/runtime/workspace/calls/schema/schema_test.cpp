#include "runtime/workspace/calls/schema/arguments.hpp"

#include <whilst/error.hpp>
#include <whilst/job.hpp>

#include <boost/json.hpp>
#include <doctest/doctest.h>

namespace whilst::test {
namespace {

/// The arguments as a tool would get them, or the error.
std::string validated(std::string_view schema, std::string_view arguments) {
    try {
        auto parsed = parse_arguments(arguments);
        validate_arguments(parsed, json::parse(schema).as_object());
        return json::serialize(parsed);
    } catch (const error& failure) {
        return failure.code() == errc::invalid_arguments ? failure.what() : failure.code() + ": " + failure.what();
    }
}

/// The same for one required property, `x`.
std::string validated_x(const std::string& schema, const std::string& value) {
    return validated(R"({"required": ["x"], "$defs": {"n": {"type": "number"}, "a b/c": {"const": 1}},
                         "properties": {"x": )" +
                         schema + "}}",
                     R"({"x":)" + value + "}");
}

TEST_CASE("each keyword takes what fits, and says what is wanted of the rest") {
    struct example {
        std::string schema, good, bad, message;
    };
    const std::vector<example> examples{
        {R"({"type": "string"})", R"("1")", "1", R"(x must be of type "string")"},
        {R"({"type": ["string", "null"]})", "null", "1", R"(x must be of type ["string","null"])"},
        {R"({"type": "boolean"})", "true", "null", R"(x must be of type "boolean")"},
        {R"({"type": "integer"})", "2", "2.5", R"(x must be of type "integer")"},
        {R"({"type": "integer"})", "2", "18446744073709551615", R"(x must be of type "integer")"},
        {R"({"type": "number", "minimum": 0.5})", "18446744073709551615", "0", "x must be at least 0.5"},
        {R"({"type": "number"})", "1", "1e999", "x must be a finite number"},
        {R"({"exclusiveMaximum": 3})", R"("9")", "3", "x must be less than 3"},
        {R"({"multipleOf": 0.01})", "20", "0.015", "x must be a multiple of 0.01"},
        {R"({"enum": ["a", 1]})", "1", R"("a\u0000b")", R"(x must be one of ["a",1])"},
        {R"({"enum": [{"a": [1.0]}]})", R"({"a":[1]})", R"({"a":[1],"b":1})", R"(x must be one of [{"a":[1E0]}])"},
        {R"({"maximum": 9007199254740992})", "1", "9007199254740993", "x must be at most 9007199254740992"},
        {R"({"minProperties": 1})", R"({"a":1})", "{}", "x must have at least 1 key(s)"},
        {R"({"const": {"a": [1]}})", R"({"a":[1]})", R"({"a":[2]})", R"(x must be {"a":[1]})"},
        {R"({"maxLength": 2})", R"("éé")", R"("a\u0000b")", "x must have at most 2 character(s)"},
        {R"({"minLength": 1})", R"("\u0000")", R"("")", "x must have at least 1 character(s)"},
        {R"({"pattern": "^[^\\x00]b"})", R"("ébc")", R"("\u0000b")", R"(x must match the pattern "^[^\\x00]b")"},
        {R"({"format": "date", "pattern": "a", "minItems": 1})", "1", "[]", "x must have at least 1 item(s)"},
        {R"({"uniqueItems": true})", "[1,2]", "[1,2,1]", "x must not repeat an item"},
        {R"({"items": true, "maxItems": 1})", "[null]", "[1,2]", "x must have at most 1 item(s)"},
        {R"({"items": {"required": ["a"]}})", R"([{"a":null}])", R"([{"a":1},{}])", R"(x[1] must have "a")"},
        {R"({"prefixItems": [{"const": 1}], "items": false})", "[1]", "[1,2]", "x[1] is not allowed"},
        {R"({"items": [true, {"const": 1}]})", "[0,1,2]", "[0,0]", "x[1] must be 1"},
        {R"({"contains": {"const": 1}})", "[0,1]", "[0]", R"(x must satisfy "contains": {"const":1})"},
        {R"({"properties": {"a": true, "b": false}})", R"({"a":[]})", R"({"b":1})", "x.b is not allowed"},
        {R"({"additionalProperties": {"const": 1}})", R"({"a":1})", R"({"a":2})", "x.a must be 1"},
        {R"({"patternProperties": {"^a": {"const": 1}}})", R"({"b":2})", R"({"ab":2})", "x.ab must be 1"},
        {R"({"properties": {"a": {}}, "patternProperties": {"^b": {}}, "additionalProperties": false})", R"({"bc":1})",
         R"({"x":1})", "x.x is not an argument; the arguments are: a, any that matches ^b"},
        {R"({"propertyNames": {"$ref": "#/properties/x"}, "maxLength": 1})", R"({"a":1})", R"({"ab":1})",
         R"(x must satisfy "propertyNames": {"$ref":"#/properties/x"})"},
        {R"({"anyOf": [{"type": "null"}, {"items": {"$ref": "#/$defs/n"}}]})", "null", "[1,true]",
         R"(x must be of type "null", or x[1] must be of type "number")"},
        {R"({"items": {"anyOf": [{"const": 1}, {"const": 2}]}})", "[2]", "[3,4]", "x[0] must be 1, or x[0] must be 2"},
        {R"({"oneOf": [{"minimum": 1}, {"maximum": 2}]})", "3", "1", "x must fit only one of the alternatives"},
        {R"({"allOf": [{"minimum": 1}, {"maximum": 2}]})", "2", "3", "x must be at most 2"},
        {R"({"not": {"const": 1}})", "2", "1", R"(x must satisfy "not": {"const":1})"},
        {R"({"if": {"minimum": 5}, "then": {"const": 7}, "else": true})", "1", "6", "x must be 7"},
        {R"({"$ref": "#/$defs/n", "maximum": 1})", "1", "2", "x must be at most 1"},
        {R"({"$ref": "#/$defs/a%20b~1c"})", "1", "2", "x must be 1"},
        {R"({"$ref": "#"})", R"({"x":{"x":1}})", R"({"x":{}})", R"(x.x must have "x")"}};
    for (const auto& one : examples) {
        CAPTURE(one.schema);
        CHECK(validated_x(one.schema, one.good) == R"({"x":)" + one.good + "}");
        CHECK(validated_x(one.schema, one.bad) == one.message);
    }
    CHECK(validated_x(R"({"multipleOf": 0.01})", "19.99").starts_with("{"));
}

TEST_CASE("an optional null is removed, and a whole number becomes an integer where one is wanted") {
    const char* schema = R"({"additionalProperties": false,
        "$defs": {"item": {"properties": {"n": {"type": "integer"}}}},
        "properties": {"a": {"type": "string"}, "b": {"type": "number"},
                       "c": {"anyOf": [{"type": "null"}, {"type": "array", "items": {"$ref": "#/$defs/item"}}]}}})";
    CHECK(validated(schema, R"({"a": null, "c": null})") == "{}");
    CHECK(validated(schema, R"({"b": 2.0})") == R"({"b":2E0})");
    CHECK(validated(schema, R"({"c": [{"n": 2.0}, {"n": null}, {"m": null}]})") == R"({"c":[{"n":2},{},{"m":null}]})");
    CHECK(validated(schema, R"({"d": null})") == "d is not an argument; the arguments are: a, b, c");

    const char* either = R"({"properties": {"a": {"type": "string"}, "b": {"type": ["string", "null"]}},
                             "oneOf": [{"required": ["a"]}, {"required": ["b"]}]})";
    CHECK(validated(either, R"({"a": null, "b": ""})") == R"({"b":""})");
    CHECK(validated(either, R"({"b": null})") == R"({"b":null})");
    CHECK(validated(either, "{}") == R"(the arguments must have "a", or the arguments must have "b")");
}

TEST_CASE("a schema that cannot be used is an error of configuration") {
    for (const std::string schema :
         {"1", R"({"type": "text"})", R"({"minimum": []})", R"({"properties": []})", R"({"$ref": "#/nowhere"})",
          R"({"$ref": "other.json#/$defs/n"})", R"({"$ref": 1})", R"({"$ref": "#/properties/x"})",
          R"({"anyOf": [{"$ref": "#/properties/x"}]})", R"({"not": {"$ref": "#/properties/x"}})"}) {
        CAPTURE(schema);
        CHECK(validated_x(schema, "1").starts_with("invalid_configuration: the tool's schema cannot be used: "));
    }
}

TEST_CASE("a pattern that cannot be compiled is skipped, and the rest of its schema holds") {
    const char* ahead = R"({"pattern": "(?=a)b", "maxLength": 1})";
    CHECK(validated_x(ahead, R"("z")") == R"({"x":"z"})");
    CHECK(validated_x(ahead, R"("zz")") == "x must have at most 1 character(s)");
    const char* keyed = R"({"patternProperties": {"(?!a)b": false}, "additionalProperties": false})";
    CHECK(validated_x(keyed, R"({"b":1})") == R"({"x":{"b":1}})");
}

TEST_CASE("a long string or a branching schema takes bounded work") {
    const std::string letters = '"' + std::string(1 << 20, 'a') + '"';
    CHECK(validated_x(R"({"pattern": "^(a|b)*$"})", letters).starts_with("{"));
    CHECK(validated_x(R"({"pattern": "^(a+)+b"})", letters).starts_with("x must match"));
    CHECK(validated_x(R"({"patternProperties": {"^(a+)+b": false}})", '{' + letters + ":1}").starts_with("{"));

    CHECK(validated_x(R"({"uniqueItems": true})", json::serialize(json::array(1001))) ==
          "x must have at most 1000 item(s)");

    const char* doubling = R"({"items": {"allOf": [{"$ref": "#/properties/x"}, {"$ref": "#/properties/x"}]}})";
    CHECK(validated_x(doubling, std::string(30, '[') + std::string(30, ']')) == "the arguments are too complex");
}

}  // namespace
}  // namespace whilst::test

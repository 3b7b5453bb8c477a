#include "runtime/workspace/calls/schema/checker.hpp"

#include <whilst/text.hpp>

#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include <algorithm>

namespace whilst::json_schema {
namespace {

constexpr std::size_t longest_name = 200;
constexpr std::size_t longest_problem = 2000;

using problem = std::optional<std::string>;

/// A value, and the way to it.
struct argument {
    const json::value& value;
    const argument* parent = nullptr;
    std::string_view key{};
    std::size_t index = 0;

    std::string name() const {
        if (parent == nullptr) return "the arguments";
        if (parent->value.is_array()) return fmt::format("{}[{}]", parent->name(), index);
        return (parent->parent == nullptr ? "" : parent->name() + ".") + std::string(text::head(key, longest_name));
    }

    problem is_wrong(std::string_view why) const { return fmt::format("{} {}", text::head(name(), longest_name), why); }
};

std::string allowed_keys(const json::object& schema) {
    std::vector<std::string> keys;
    for (const auto& property : object_at(schema, "properties")) keys.emplace_back(property.key());
    for (const auto& pattern : object_at(schema, "patternProperties")) {
        keys.push_back("any that matches " + std::string(pattern.key()));
    }
    return keys.empty() ? "none" : fmt::to_string(fmt::join(keys, ", "));
}

class checker {
public:
    explicit checker(document& whole) : whole_(whole) {}

    problem check_keywords(const argument& given, const json::object& schema) {
        if (const auto wanted = unmet_assertion(given.value, schema, whole_)) return given.is_wrong(*wanted);
        for (const auto part : {&checker::check_members, &checker::check_items, &checker::check_all_of,
                                &checker::check_alternatives, &checker::check_conditions}) {
            if (problem found = (this->*part)(given, schema)) return found;
        }
        return std::nullopt;
    }

private:
    problem check(const argument& given, const json::value& node) {
        if (node.is_object()) return check_keywords(given, node.get_object());
        if (!node.is_bool()) throw std::runtime_error(json::serialize(node) + " is not a schema");
        return node.get_bool() ? problem() : given.is_wrong("is not allowed");
    }

    bool fits(const json::value& value, const json::value& node) { return !check({value}, node); }

    problem check_members(const argument& given, const json::object& schema) {
        const json::object& properties = object_at(schema, "properties");
        const auto* members = given.value.if_object();
        if (members == nullptr) return std::nullopt;
        for (const auto& [key, value] : *members) {
            if (problem found = check_member({value, &given, key}, properties.if_contains(key), schema)) return found;
        }
        for (const auto& key : list_at(schema, "required")) {
            if (!members->contains(key.as_string())) return given.is_wrong("must have " + json::serialize(key));
        }
        return std::nullopt;
    }

    problem check_member(const argument& member, const json::value* named, const json::object& schema) {
        if (problem found = named != nullptr ? check(member, *named) : problem()) return found;
        bool is_known = named != nullptr;
        for (const auto& [pattern, node] : object_at(schema, "patternProperties")) {
            const auto matches = whole_.matches(pattern, member.key);
            is_known = is_known || matches.value_or(true);
            if (problem found = matches.value_or(false) ? check(member, node) : problem()) return found;
        }
        const auto* others = schema.if_contains("additionalProperties");
        if (is_known || others == nullptr) return std::nullopt;
        if (*others == false) return member.is_wrong("is not an argument; the arguments are: " + allowed_keys(schema));
        return check(member, *others);
    }

    problem check_items(const argument& given, const json::object& schema) {
        const auto* items = given.value.if_array();
        for (std::size_t i = 0; items != nullptr && i < items->size(); ++i) {
            const auto* node = item_schema(schema, i);
            if (node == nullptr) break;
            if (problem found = check({(*items)[i], &given, {}, i}, *node)) return found;
        }
        return std::nullopt;
    }

    problem check_all_of(const argument& given, const json::object& schema) {
        problem found;
        if (const auto* reference = schema.if_contains("$ref")) {
            whole_.follow(*reference, [&](const json::value& target) { found = check(given, target); });
        }
        for (const auto& node : list_at(schema, "allOf")) {
            if (!found) found = check(given, node);
        }
        return found;
    }

    /// If none fits, gives the first problem of each.
    problem check_alternatives(const argument& given, const json::object& schema) {
        for (const std::string_view keyword : {"anyOf", "oneOf"}) {
            std::vector<std::string> problems;
            int fitting = 0;
            for (const auto& node : list_at(schema, keyword)) {
                if (problem found = check(given, node)) {
                    problems.push_back(std::move(*found));
                } else if (++fitting > 1) {
                    return given.is_wrong("must fit only one of the alternatives");
                } else if (keyword == "anyOf") {
                    break;
                }
            }
            if (fitting > 0 || problems.empty()) continue;
            return std::string(text::head(fmt::to_string(fmt::join(problems, ", or ")), longest_problem));
        }
        return std::nullopt;
    }

    problem check_conditions(const argument& given, const json::object& schema) {
        for (const auto& [keyword, node] : schema) {
            if (satisfies(given.value, keyword, node)) continue;
            return given.is_wrong(
                fmt::format(R"(must satisfy "{}": {})", std::string_view(keyword), json::serialize(node)));
        }
        const auto* test = schema.if_contains("if");
        const auto* branch = test != nullptr ? schema.if_contains(fits(given.value, *test) ? "then" : "else") : nullptr;
        return branch != nullptr ? check(given, *branch) : problem();
    }

    /// For the keywords whose subschemas' own problems would not tell a model what to change.
    bool satisfies(const json::value& value, std::string_view keyword, const json::value& node) {
        if (keyword == "not") return !fits(value, node);
        if (keyword == "contains" && value.is_array()) {
            return std::ranges::any_of(value.get_array(), [&](const json::value& item) { return fits(item, node); });
        }
        if (keyword != "propertyNames" || !value.is_object()) return true;
        return std::ranges::all_of(value.get_object(), [&](const auto& member) { return fits(member.key(), node); });
    }

    document& whole_;
};

}  // namespace

std::optional<std::string> first_problem(const json::value& arguments, const json::object& schema, document& whole) {
    const problem found = checker(whole).check_keywords({arguments}, schema);
    return found ? problem(text::head(*found, longest_problem)) : found;
}

}  // namespace whilst::json_schema

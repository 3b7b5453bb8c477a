#include "calls/schema.hpp"

#include <whilst/error.hpp>
#include <whilst/job.hpp>
#include <whilst/text.hpp>

#include <boost/algorithm/string/predicate.hpp>
#include <boost/json.hpp>
#include <boost/url/pct_string_view.hpp>
#include <fmt/format.h>
#include <re2/re2.h>

// Without this, valijson aborts on a bad schema.
#define VALIJSON_USE_EXCEPTIONS 1
#include <algorithm>
#include <cmath>
#include <deque>
#include <map>
#include <set>
#include <span>
#include <valijson/adapters/boost_json_adapter.hpp>
#include <valijson/schema_parser.hpp>
#include <valijson/validator.hpp>

namespace whilst {
namespace {

using valijson::ValidationResults;
using valijson::adapters::Adapter;
using valijson::adapters::BoostJsonAdapter;
/// As valijson gives it: `<root>`, then each key or index in brackets.
using value_path = std::vector<std::string>;

constexpr int deepest_references = 100;
constexpr int most_unique_items = 1000;
constexpr int most_references = 30'000;
/// valijson cuts a string at NUL, so it is shown this byte instead, which UTF-8 never holds.
constexpr char masked_nul = '\xff';

/// The keywords that valijson checks as they are, and what to say of each. Its own messages leave out what is wanted.
constexpr std::pair<std::string_view, std::string_view> assertions[]{
    {"type", "must be of type {}"},
    {"enum", "must be one of {}"},
    {"const", "must be {}"},
    {"minimum", "must be at least {}"},
    {"maximum", "must be at most {}"},
    {"exclusiveMinimum", "must be more than {}"},
    {"exclusiveMaximum", "must be less than {}"},
    {"minLength", "must have at least {} character(s)"},
    {"maxLength", "must have at most {} character(s)"},
    {"minItems", "must have at least {} item(s)"},
    {"maxItems", "must have at most {} item(s)"},
    {"minProperties", "must have at least {} key(s)"},
    {"maxProperties", "must have at most {} key(s)"},
    {"uniqueItems", "must not repeat an item"}};

/// valijson's way to add a keyword. `{"x-test": N}` runs the Nth of a list of functions.
struct custom_keyword final : valijson::constraints::PolyConstraint, valijson::ConstraintBuilder {
    using test = std::function<bool(const Adapter&, const value_path&, ValidationResults*)>;

    custom_keyword(const std::deque<test>& all, std::int64_t chosen) : tests(all), index(chosen) {}

    bool validate(const Adapter& value, const value_path& path, ValidationResults* results) const override {
        return tests.at(static_cast<std::size_t>(index))(value, path, results);
    }
    Constraint* make(const Adapter& node) const override { return new custom_keyword(tests, node.asInteger()); }
    Constraint* cloneInto(void* place) const override { return new (place) custom_keyword(tests, index); }
    std::size_t sizeOf() const override { return sizeof(custom_keyword); }

    const std::deque<test>& tests;
    std::int64_t index;
};

/// Empty if `schema` lacks the keyword.
const json::object& object_at(const json::object& schema, std::string_view keyword) {
    static const json::object none;
    return schema.contains(keyword) ? schema.at(keyword).as_object() : none;
}

std::span<const json::value> list_at(const json::object& schema, std::string_view keyword) {
    const auto* found = schema.if_contains(keyword);
    if (found == nullptr) return {};
    return found->is_array() ? std::span(found->get_array().data(), found->get_array().size()) : std::span(found, 1);
}

bool lists(const json::object& schema, std::string_view keyword, std::string_view name) {
    return std::ranges::any_of(list_at(schema, keyword), [&](const auto& one) { return one == json::value(name); });
}

std::shared_ptr<const RE2> compile_pattern(std::string_view pattern) {
    auto compiled = std::make_shared<const RE2>(std::string(pattern), RE2::Quiet);
    if (!compiled->ok()) throw std::runtime_error(fmt::format("the pattern {}: {}", pattern, compiled->error()));
    return compiled;
}

std::string name_of(const value_path& path) {
    std::string name;
    for (const std::string& step : std::span(path).subspan(1)) {
        const std::string key = step.substr(1, step.size() - 2);
        const bool is_index = !name.empty() && key.find_first_not_of("0123456789") == std::string::npos;
        name += is_index ? step : (name.empty() ? "" : ".") + key;
    }
    return name.empty() ? "the arguments" : std::string(text::head(name, 200));
}

/// One call's arguments against one schema. valijson is given a translation of the schema, because it would follow a
/// cyclic `$ref` until the stack ends, and so would the `std::regex` that it matches patterns with.
class schema_check {
public:
    explicit schema_check(const json::object& schema) : root_(schema) {}

    void validate(json::object& arguments) {
        json::value tidied = arguments;
        tidy(tidied, root_);
        const json::value shown = shown_to_valijson(tidied, "");
        const json::value as_given = tidied == arguments ? json::value() : shown_to_valijson(arguments, "");
        if (fits(BoostJsonAdapter(shown), root_, nullptr)) {
            arguments = std::move(tidied.get_object());
            return;
        }
        // A null that is optional in one part of a schema may be required by another.
        if (!as_given.is_null() && fits(BoostJsonAdapter(as_given), root_, nullptr)) return;
        ValidationResults results;
        fits(BoostJsonAdapter(shown), root_, &results);
        throw error(errc::invalid_arguments, explain(results));
    }

private:
    static constexpr std::string_view own_message = "\1";
    static constexpr std::string_view next_branch = "\2";

    /// Gives the first problem of each branch.
    static std::string explain(const ValidationResults& results) {
        std::string message;
        bool begins_branch = true;
        value_path told;
        for (const auto& [path, description] : results) {
            if (description == next_branch && boost::starts_with(told, path)) begins_branch = true;
            if (!description.starts_with(own_message) || !std::exchange(begins_branch, false)) continue;
            message += fmt::format("{}{} {}", message.empty() ? "" : ", or ", name_of(path), description.substr(1));
            told = path;
        }
        if (!message.empty()) return std::string(text::head(message, 2000));
        // Only a `oneOf` with several matches has no message of ours.
        return name_of(results.begin()->context) + " must fit only one of the alternatives";
    }

    /// Gives `visit` the schema that a `$ref` names.
    template <class Visit>
    void follow(const json::value& reference, Visit visit) {
        if (++depth_ > deepest_references) throw std::runtime_error("a $ref is cyclic, or nested too deeply");
        if (++followed_ > most_references) throw error(errc::invalid_arguments, "the arguments are too complex");
        const std::string_view uri = reference.as_string();
        std::error_code missing;
        const auto* target = uri.starts_with('#')
                                 ? root_.find_pointer(boost::urls::pct_string_view(uri.substr(1)).decode(), missing)
                                 : nullptr;
        if (target == nullptr) throw std::runtime_error(fmt::format("the $ref {} is not within the schema", uri));
        visit(*target);
        --depth_;
    }

    /// Removes optional nulls, and makes integers of whole numbers.
    void tidy(json::value& value, const json::value& node) {
        if (!node.is_object() || (!value.is_structured() && !value.is_double())) return;
        const json::object& schema = node.get_object();
        for (const auto& reference : list_at(schema, "$ref")) {
            follow(reference, [&](const json::value& target) { tidy(value, target); });
        }
        for (const char* keyword : {"allOf", "anyOf", "oneOf", "then", "else"}) {
            for (const auto& branch : list_at(schema, keyword)) tidy(value, branch);
        }
        if (auto* object = value.if_object()) tidy_members(*object, schema);
        if (auto* array = value.if_array()) tidy_items(*array, schema);
        if (value.is_double() && lists(schema, "type", "integer") && std::abs(value.get_double()) <= 0x1p53) {
            const auto whole = static_cast<std::int64_t>(value.get_double());
            if (static_cast<double>(whole) == value.get_double()) value = whole;
        }
    }

    void tidy_members(json::object& object, const json::object& schema) {
        const json::object& properties = object_at(schema, "properties");
        for (const auto& property : properties) {
            const auto* given = object.if_contains(property.key());
            if (given && given->is_null() && !lists(schema, "required", property.key())) object.erase(property.key());
        }
        const auto* others = schema.if_contains("additionalProperties");
        for (auto& [key, member] : object) {
            if (const auto* node = properties.contains(key) ? &properties.at(key) : others) tidy(member, *node);
        }
    }

    void tidy_items(json::array& array, const json::object& schema) {
        const auto [first, rest] = item_schemas(schema);
        for (std::size_t i = 0; i < array.size(); ++i) {
            if (const auto* node = i < first.size() ? &first[i] : rest) tidy(array[i], *node);
        }
    }

    /// Those of a tuple's items, and that of the rest, in the spelling of draft 7 or of 2020.
    static std::pair<std::span<const json::value>, const json::value*> item_schemas(const json::object& schema) {
        const auto* items = schema.if_contains("items");
        if (items && items->is_array()) return {list_at(schema, "items"), schema.if_contains("additionalItems")};
        return {list_at(schema, "prefixItems"), items};
    }

    /// A copy without what valijson misreads. It also notes the keys.
    json::value shown_to_valijson(json::value value, std::string_view key) {
        if (value.is_uint64()) value = value.to_number<double>();
        if (value.is_double() && !std::isfinite(value.get_double())) {
            throw error(errc::invalid_arguments, fmt::format("{} must be a finite number", text::head(key, 200)));
        }
        if (auto* string = value.if_string()) std::ranges::replace(*string, '\0', masked_nul);
        if (auto* array = value.if_array()) {
            for (auto& item : *array) item = shown_to_valijson(std::move(item), key);
        } else if (auto* object = value.if_object()) {
            for (auto& [name, member] : *object)
                member = shown_to_valijson(std::move(member), *keys_.emplace(name).first);
        }
        return value;
    }

    bool fits(const Adapter& value, const json::value& node, ValidationResults* results) {
        auto [entry, is_new] = compiled_.try_emplace(&node);
        if (is_new) {
            valijson::SchemaParser parser;
            parser.addConstraintBuilder("x-test", new custom_keyword(tests_, 0));
            const json::value translation = translate(node);
            parser.populateSchema(BoostJsonAdapter(translation), entry->second);
        }
        // `propertyNames` gives a key in an adapter of another type.
        const auto* given = dynamic_cast<const BoostJsonAdapter*>(&value);
        const json::value key = given == nullptr ? json::value(value.asString()) : json::value();
        return valijson::Validator().validate(entry->second, given != nullptr ? *given : BoostJsonAdapter(key),
                                              results);
    }

    json::value custom(custom_keyword::test test) {
        tests_.push_back(std::move(test));
        return json::object{{"x-test", static_cast<std::int64_t>(tests_.size() - 1)}};
    }

    /// A schema that nothing fits.
    json::value failure(std::string message, std::string_view mark = own_message) {
        return custom([message = std::string(mark) + message](const Adapter&, const value_path& path, auto* results) {
            if (results != nullptr) results->pushError(path, message);
            return false;
        });
    }

    json::value require(json::value condition, std::string message) {
        return json::object{{"if", std::move(condition)}, {"else", failure(std::move(message))}};
    }

    json::value translate(const json::value& node) {
        if (node.is_bool()) return node.get_bool() ? node : failure("is not allowed");
        if (!node.is_object()) throw std::runtime_error(json::serialize(node) + " is not a schema");
        const json::object& schema = node.get_object();
        json::array parts;
        // valijson compares each pair of items.
        if (const auto* unique = schema.if_contains("uniqueItems"); unique != nullptr && *unique == true) {
            parts.push_back(translate(json::object{{"maxItems", most_unique_items}}));
        }
        for (const auto& [keyword, wording] : assertions) {
            const auto* given = schema.if_contains(keyword);
            if (given == nullptr) continue;
            const auto wanted = given->is_double() ? fmt::to_string(given->get_double()) : json::serialize(*given);
            parts.push_back(require(json::object{{keyword, *given}}, fmt::format(fmt::runtime(wording), wanted)));
        }
        add_custom_tests(parts, schema);
        add_members(parts, schema);
        add_subschemas(parts, schema);
        return json::object{{"allOf", std::move(parts)}};
    }

    void add_custom_tests(json::array& parts, const json::object& schema) {
        for (const auto& pattern : list_at(schema, "pattern")) {
            auto test = [compiled = compile_pattern(pattern.as_string())](const Adapter& value, auto&&...) {
                std::string string = value.isString() ? value.asString() : "";
                std::ranges::replace(string, masked_nul, '\0');
                return !value.isString() || RE2::PartialMatch(string, *compiled);
            };
            parts.push_back(require(custom(test), "must match the pattern " + json::serialize(pattern)));
        }
        // valijson's own `multipleOf` refuses 19.99 for 0.01, takes 2.5 for 1, and divides by zero.
        for (const auto& given : list_at(schema, "multipleOf")) {
            const auto step = given.to_number<double>();
            auto test = [step](const Adapter& value, auto&&...) {
                return !value.isNumber() ||
                       std::abs(std::remainder(value.asDouble(), step)) <= std::abs(value.asDouble()) * 1e-15;
            };
            parts.push_back(require(custom(test), fmt::format("must be a multiple of {}", step)));
        }
        for (const auto& reference : list_at(schema, "$ref")) {
            parts.push_back(custom([this, &reference](const Adapter& value, const value_path& path, auto* results) {
                ValidationResults inner;
                bool passed = false;
                follow(reference,
                       [&](const auto& target) { passed = fits(value, target, results ? &inner : nullptr); });
                for (auto [place, description] : inner) {
                    place.insert(place.begin() + 1, path.begin() + 1, path.end());
                    results->pushError(place, description);
                }
                return passed;
            }));
        }
    }

    /// Only the keys that the arguments hold are translated, which is quicker, and leaves valijson no pattern to match.
    void add_members(json::array& parts, const json::object& schema) {
        std::map<std::string_view, json::array> by_key;
        std::string names;
        for (const auto& [key, node] : object_at(schema, "properties")) {
            names.append(names.empty() ? "" : ", ").append(key);
            if (keys_.contains(key)) by_key[key].push_back(translate(node));
        }
        for (const auto& [pattern, node] : object_at(schema, "patternProperties")) {
            names.append(names.empty() ? "" : ", ").append("any that matches ").append(pattern);
            const auto compiled = compile_pattern(pattern);
            const json::value translation = translate(node);
            for (const auto& key : keys_) {
                if (RE2::PartialMatch(key, *compiled)) by_key[key].push_back(translation);
            }
        }
        json::object properties;
        for (auto& [key, nodes] : by_key) properties[key] = json::object{{"allOf", std::move(nodes)}};
        json::object members{{"properties", std::move(properties)}};
        if (const auto* others = schema.if_contains("additionalProperties")) {
            members["additionalProperties"] =
                *others == false ? failure("is not an argument; the arguments are: " + (names.empty() ? "none" : names))
                                 : translate(*others);
        }
        if (!by_key.empty() || members.size() > 1) parts.push_back(std::move(members));
        for (const auto& key : list_at(schema, "required")) {
            parts.push_back(
                require(json::object{{"required", json::array(1, key)}}, "must have " + json::serialize(key)));
        }
    }

    void add_subschemas(json::array& parts, const json::object& schema) {
        if (const auto [first, rest] = item_schemas(schema); !first.empty() || rest != nullptr) {
            json::array tuple;
            for (const auto& node : first) tuple.push_back(translate(node));
            parts.push_back(
                json::object{{"items", std::move(tuple)}, {"additionalItems", rest ? translate(*rest) : true}});
        }
        for (const auto& node : list_at(schema, "allOf")) parts.push_back(translate(node));
        for (const char* keyword : {"anyOf", "oneOf"}) {
            json::array branches;
            for (const auto& node : list_at(schema, keyword)) {
                if (!branches.empty()) branches.push_back(failure("", next_branch));
                branches.push_back(translate(node));
            }
            if (!branches.empty()) parts.push_back(json::object{{keyword, std::move(branches)}});
        }
        json::object conditional;
        for (const auto& [keyword, node] : schema) {
            if (keyword == "if" || keyword == "then" || keyword == "else") conditional[keyword] = translate(node);
            if (keyword != "not" && keyword != "contains" && keyword != "propertyNames") continue;
            const auto message =
                fmt::format("must satisfy \"{}\": {}", std::string_view(keyword), json::serialize(node));
            parts.push_back(require(json::object{{keyword, translate(node)}}, message));
        }
        if (!conditional.empty()) parts.push_back(std::move(conditional));
    }

    const json::value root_;
    std::set<std::string, std::less<>> keys_;  ///< Of the arguments, at any depth.
    std::deque<custom_keyword::test> tests_;
    std::map<const json::value*, valijson::Schema> compiled_;
    int depth_ = 0;
    int followed_ = 0;
};

}  // namespace

json::object parse_arguments(std::string_view text) {
    boost::system::error_code failure;
    auto parsed = json::parse(text.empty() ? "{}" : text, failure);
    if (failure) throw error(errc::invalid_json, "the arguments are not valid JSON: " + failure.message());
    if (!parsed.is_object()) throw error(errc::invalid_arguments, "the arguments must be a JSON object");
    return std::move(parsed.get_object());
}

void validate_arguments(json::object& arguments, const json::object& schema) {
    try {
        schema_check(schema).validate(arguments);
    } catch (const error&) {
        throw;
    } catch (const std::exception& failure) {
        throw error(errc::invalid_configuration, fmt::format("the tool's schema cannot be used: {}", failure.what()));
    }
}

}  // namespace whilst

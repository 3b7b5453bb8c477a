#include "runtime/workspace/calls/schema/document.hpp"

#include <whilst/error.hpp>

#include <boost/url/pct_string_view.hpp>
#include <fmt/format.h>

namespace whilst::json_schema {
namespace {

constexpr int deepest_references = 100;
constexpr int most_references = 100'000;

}  // namespace

const json::object& object_at(const json::object& schema, std::string_view keyword) {
    static const json::object none;
    const auto* found = schema.if_contains(keyword);
    return found != nullptr ? found->as_object() : none;
}

std::span<const json::value> list_at(const json::object& schema, std::string_view keyword) {
    const auto* found = schema.if_contains(keyword);
    if (found == nullptr) return {};
    return found->is_array() ? std::span(found->get_array().data(), found->get_array().size()) : std::span(found, 1);
}

const json::value* item_schema(const json::object& schema, std::size_t index) {
    const auto* items = schema.if_contains("items");
    const bool is_draft_7_tuple = items != nullptr && items->is_array();
    const auto tuple = list_at(schema, is_draft_7_tuple ? "items" : "prefixItems");
    if (index < tuple.size()) return &tuple[index];
    return is_draft_7_tuple ? schema.if_contains("additionalItems") : items;
}

void document::follow(const json::value& reference, const std::function<void(const json::value&)>& visit) {
    if (++depth_ > deepest_references) throw std::runtime_error("a $ref is cyclic, or nested too deeply");
    if (++followed_ > most_references) throw error(errc::invalid_arguments, "the arguments are too complex");
    if (searchable_root_.is_null()) searchable_root_ = root_;
    const std::string_view uri = reference.as_string();
    const json::value* target = nullptr;
    if (std::error_code missing; uri.starts_with('#')) {
        target = searchable_root_.find_pointer(boost::urls::pct_string_view(uri.substr(1)).decode(), missing);
    }
    if (target == nullptr) throw std::runtime_error(fmt::format("the $ref {} is not within the schema", uri));
    visit(*target);
    --depth_;
}

std::optional<bool> document::matches(std::string_view pattern, std::string_view text) {
    const std::string source(pattern);
    const RE2& compiled = patterns_.try_emplace(source, source, RE2::Quiet).first->second;
    if (!compiled.ok()) return std::nullopt;
    return RE2::PartialMatch({text.data(), text.size()}, compiled);
}

}  // namespace whilst::json_schema

#include "tools/mcp/tool_list.hpp"

#include "runtime/model/wire_parts.hpp"
#include "store/base/ids.hpp"

#include <whilst/text.hpp>

#include <boost/algorithm/string/predicate.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>

namespace whilst::mcp {
namespace {

std::string cleaned(std::string name) {
    std::ranges::replace_if(name, std::not_fn(is_name_character), '_');
    return name;
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than a message.
bool find_header_marks(const json::value& schema, const std::string& pointer,
                       std::map<std::string, std::string>& found) {
    if (const json::value& mark = field(schema, "x-mcp-header"); !mark.is_null()) {
        const std::string_view name = string_of(mark);
        const json::value& type = field(schema, "type");
        const auto is_same = [name](const auto& other) { return boost::iequals(other.second, name); };
        if (name.empty() || !std::ranges::all_of(name, is_name_character) || std::ranges::any_of(found, is_same) ||
            (type != "string" && type != "integer" && type != "boolean")) {
            return false;
        }
        found.emplace(pointer, name);
    }
    const auto* properties = field(schema, "properties").if_object();
    return properties == nullptr ||
           std::all_of(properties->begin(), properties->end(), [&](const auto& one) {  // NOLINT(misc-no-recursion)
               const std::string step =
                   boost::replace_all_copy(boost::replace_all_copy(std::string(one.key()), "~", "~0"), "/", "~1");
               return find_header_marks(one.value(), pointer + '/' + step, found);
           });
}

std::string text_of_part(const json::value& part, const std::function<std::string(std::string_view)>& keep_picture) {
    const json::value& type = field(part, "type");
    const json::value& resource = field(part, "resource");
    if (type == "text") return std::string(string_of(field(part, "text")));
    if (type == "image") return keep_picture(string_of(field(part, "data")));
    if (type == "resource_link")
        return fmt::format("[{}: {}]", string_of(field(part, "name")), string_of(field(part, "uri")));
    if (field(resource, "text").is_string())
        return fmt::format("[{}]\n{}", string_of(field(resource, "uri")), string_of(field(resource, "text")));
    if (string_of(field(resource, "mimeType")).starts_with("image/"))
        return keep_picture(string_of(field(resource, "blob")));
    return fmt::format("[{} {} left out: only text and pictures can be shown]", string_of(type),
                       string_of(field(resource, "uri")));
}

}  // namespace

tool_spec spec_of(std::string_view server, const json::value& listed) {
    constexpr std::size_t longest_name = 64;
    constexpr std::size_t longest_description = 2000;
    const std::string exact =
        fmt::format("mcp__{}__{}", cleaned(std::string(server)), string_of(field(listed, "name")));
    tool_spec spec{cleaned(exact),
                   std::string(text::head(string_of(field(listed, "description")), longest_description))};
    if (exact.size() > longest_name) spec.name = fmt::format("{:.55}_{:.8}", spec.name, store::derived_uuid(exact));
    if (const auto* schema = field(listed, "inputSchema").if_object()) spec.parameters = *schema;
    // Providers refuse a whole request for these. The server still checks them.
    for (const char* keyword : {"anyOf", "oneOf", "allOf", "not", "enum", "$schema"}) spec.parameters.erase(keyword);
    spec.parameters["type"] = "object";
    if (!spec.parameters["properties"].is_object()) spec.parameters["properties"] = json::object();
    return spec;
}

std::optional<std::map<std::string, std::string>> header_arguments_of(const json::value& schema) {
    std::map<std::string, std::string> found;
    return find_header_marks(schema, "", found) ? std::optional(found) : std::nullopt;
}

std::string text_of_result(const json::value& result,
                           const std::function<std::string(std::string_view)>& keep_picture) {
    if (!result.is_object()) throw error(errc::tool_failed, "the server's answer is no result");
    std::string text;
    for (const json::value& part : items_of(field(result, "content")))
        text += (text.empty() ? "" : "\n") + text_of_part(part, keep_picture);
    if (text.empty() && !field(result, "structuredContent").is_null())
        text = json::serialize(field(result, "structuredContent"));
    if (field(result, "isError") == true) throw error(errc::tool_failed, text);
    return text;
}

}  // namespace whilst::mcp

#include "tools/mcp/tool_list.hpp"

#include "store/base/strings.hpp"

#include <boost/json/serialize.hpp>
#include <fmt/format.h>

namespace whilst::mcp {
namespace {

std::string text_of_part(const json::value& part, const std::function<std::string(std::string_view)>& show_picture) {
    const json::value& type = field(part, "type");
    const json::value& resource = field(part, "resource");
    if (type == "text") return std::string(string_of(field(part, "text")));
    if (type == "image") return show_picture(string_of(field(part, "data")));
    if (type == "resource_link")
        return fmt::format("[{}: {}]", string_of(field(part, "name")), string_of(field(part, "uri")));
    if (field(resource, "text").is_string())
        return fmt::format("[{}]\n{}", string_of(field(resource, "uri")), string_of(field(resource, "text")));
    if (string_of(field(resource, "mimeType")).starts_with("image/"))
        return show_picture(string_of(field(resource, "blob")));
    return fmt::format("[{} {} left out: only text and pictures can be shown]", string_of(type),
                       string_of(field(resource, "uri")));
}

}  // namespace

json::object& object_in(json::object& holder, std::string_view key) {
    json::value& member = holder[key];
    return member.is_object() ? member.get_object() : member.emplace_object();
}

tool_spec spec_of(std::string name, const json::value& listed) {
    constexpr std::size_t longest_description = 2000;
    tool_spec spec{std::move(name),
                   std::string(text::head(string_of(field(listed, "description")), longest_description))};
    if (const auto* schema = field(listed, "inputSchema").if_object()) spec.parameters = *schema;
    // Providers refuse a whole request for these keywords. The server still checks them.
    for (const char* keyword : {"anyOf", "oneOf", "allOf", "not", "enum", "$schema"}) spec.parameters.erase(keyword);
    spec.parameters["type"] = "object";
    object_in(spec.parameters, "properties");
    return spec;
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than a message.
bool add_headers(const json::value& schema, const json::value& arguments, json::object& headers) {
    if (const json::value& mark = field(schema, "x-mcp-header"); !mark.is_null()) {
        const std::string name = text::lower_case(string_of(mark));
        const json::value& type = field(schema, "type");
        const bool is_valid = !name.empty() && std::ranges::all_of(name, text::is_name_character) &&
                              (type == "string" || type == "integer" || type == "boolean");
        if (!is_valid || !headers.emplace("mcp-param-" + name, arguments).second) return false;
    }
    const auto* properties = field(schema, "properties").if_object();
    return properties == nullptr || std::all_of(properties->begin(), properties->end(), [&](const auto& one) {
               return add_headers(one.value(), field(arguments, one.key()), headers);
           });
}

tool_result result_of(const json::value& answer, const std::function<picture(std::string_view)>& keep_picture) {
    constexpr std::size_t most_pictures = 10;
    if (!answer.is_object()) return {"the server's answer is no result", to_string(errc::tool_failed)};
    tool_result result{.error_code = field(answer, "isError") == true ? to_string(errc::tool_failed) : ""};
    const auto show_picture = [&](std::string_view base64) -> std::string {
        if (!keep_picture) return "[a picture was left out, since a job's result is only text]";
        if (result.pictures.size() == most_pictures) return "[a picture was left out: a result shows at most 10]";
        try {
            result.pictures.push_back(keep_picture(base64));
            return "[a picture]";
        } catch (const error& failure) {
            return fmt::format("[a picture was left out: {}]", failure.what());
        }
    };
    for (const json::value& part : items_of(field(answer, "content")))
        result.content += (result.content.empty() ? "" : "\n") + text_of_part(part, show_picture);
    if (result.content.empty() && !field(answer, "structuredContent").is_null())
        result.content = json::serialize(field(answer, "structuredContent"));
    return result;
}

}  // namespace whilst::mcp

#include "files/definitions.hpp"

#include "files/location.hpp"

#include <whilst/tools/files.hpp>

namespace whilst::tools {
namespace files {

json::object object_schema(std::string_view properties, std::initializer_list<std::string_view> required) {
    return {{"type", "object"},
            {"properties", json::parse(properties)},
            {"required", json::array(required.begin(), required.end())},
            {"additionalProperties", false}};
}

std::string_view string_argument(const json::object& arguments, std::string_view name) {
    const auto* value = arguments.if_contains(name);
    return value == nullptr ? std::string_view() : std::string_view(value->as_string());
}

std::string path_to_read(const tool_context& context, const json::object& arguments) {
    return locate(context.workspace(), string_argument(arguments, "path")).name();
}

}  // namespace files

std::vector<tool> file_tools() {
    return {files::read_file_tool(), files::write_file_tool(), files::edit_file_tool(), files::glob_tool(),
            files::grep_tool()};
}

}  // namespace whilst::tools

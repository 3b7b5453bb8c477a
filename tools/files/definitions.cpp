#include "tools/files/definitions.hpp"

#include "tools/files/location.hpp"

#include <whilst/tools/files.hpp>

namespace whilst::tools {
namespace files {

std::string path_to_read(const tool_context& context, const json::object& arguments) {
    return locate(context.storage(), string_argument(arguments, "path")).name();
}

}  // namespace files

ruling rule_on_reading(const policy& rules, std::string path) {
    return rules({files::read_file_name, effect::reads, std::move(path), subject_kind::path});
}

std::vector<tool> file_tools() {
    return {files::read_file_tool(), files::write_file_tool(), files::edit_file_tool(), files::glob_tool(),
            files::grep_tool()};
}

}  // namespace whilst::tools

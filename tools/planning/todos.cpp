#include "store/base/strings.hpp"
#include "tools/arguments.hpp"

#include <whilst/tools/planning.hpp>

#include <fmt/format.h>

namespace whilst::tools {
namespace {

constexpr unsigned rounds_before_reminder = 3;

awaitable<tool_result> write_todos(tool_context& context, const json::object& arguments) {
    std::string list;
    bool any_open = false;
    for (const auto& todo : arguments.at("todos").as_array()) {
        const std::string content = text::one_line(string_argument(todo.as_object(), "content"));
        if (content.empty()) throw error(errc::invalid_arguments, "a todo's content is empty");
        const auto status = string_argument(todo.as_object(), "status");
        any_open = any_open || status != "completed";
        list += fmt::format("\n- [{}] {}", status, content);
    }
    context.pin("todos", list.empty() ? "" : "Your todos; keep them up to date with todo_write:" + list,
                any_open ? rounds_before_reminder : 0);
    co_return tool_result{list.empty() ? "There are no todos." : "Todos:" + list};
}

}  // namespace

tool todo_tool() {
    return {.spec = {"todo_write", "Replace your whole checklist. Keep one for work of several steps.",
                     object_schema(R"({"todos": {"type": "array", "maxItems": 50, "items": {"type": "object",
                         "properties": {"content": {"type": "string", "maxLength": 500},
                                        "status": {"type": "string", "enum": ["pending", "in_progress", "completed"]}},
                         "required": ["content", "status"], "additionalProperties": false}}})",
                                   {"todos"})},
            .run = write_todos,
            .display = tool_display::plan};
}

}  // namespace whilst::tools

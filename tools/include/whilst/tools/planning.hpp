#pragma once

#include <whilst/tool.hpp>

#include <vector>

namespace whilst::tools {

/// `todo_write`: one conversation's checklist, which stays through compaction and is repeated if the model neglects it.
tool todo_tool();

/// `create_task`, `list_tasks`, `get_task`, `claim_task` and `complete_task`: a graph that the workspace shares.
std::vector<tool> task_tools();

}  // namespace whilst::tools

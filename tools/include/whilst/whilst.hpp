#pragma once

/// All that a host needs. The stored formats have their own headers, in whilst/store/.

#include <whilst/agent.hpp>
#include <whilst/async.hpp>
#include <whilst/audit_log.hpp>
#include <whilst/claude_code.hpp>
#include <whilst/command_hook.hpp>
#include <whilst/conversations.hpp>
#include <whilst/coroutine_job.hpp>
#include <whilst/error.hpp>
#include <whilst/glob.hpp>
#include <whilst/hook.hpp>
#include <whilst/http_model.hpp>
#include <whilst/job.hpp>
#include <whilst/job_executor.hpp>
#include <whilst/job_table.hpp>
#include <whilst/message.hpp>
#include <whilst/model.hpp>
#include <whilst/observer.hpp>
#include <whilst/pacer.hpp>
#include <whilst/policy.hpp>
#include <whilst/process_executor.hpp>
#include <whilst/rules.hpp>
#include <whilst/scripted_model.hpp>
#include <whilst/session.hpp>
#include <whilst/supervisor.hpp>
#include <whilst/text.hpp>
#include <whilst/tool.hpp>
#include <whilst/tools/context.hpp>
#include <whilst/tools/files.hpp>
#include <whilst/tools/planning.hpp>
#include <whilst/tools/shell.hpp>
#include <whilst/tools/standard.hpp>
#include <whilst/tools/subagent.hpp>

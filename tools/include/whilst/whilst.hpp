#pragma once

/// All that a host needs.

#include <whilst/agent.hpp>
#include <whilst/async.hpp>
#include <whilst/audit_log.hpp>
#include <whilst/claude_code.hpp>
#include <whilst/command_hook.hpp>
#include <whilst/error.hpp>
#include <whilst/glob.hpp>
#include <whilst/hook.hpp>
#include <whilst/http_model.hpp>
#include <whilst/job.hpp>
#include <whilst/job_executor.hpp>
#include <whilst/model.hpp>
#include <whilst/observer.hpp>
#include <whilst/policy.hpp>
#include <whilst/process.hpp>
#include <whilst/rules.hpp>
#include <whilst/session.hpp>
#include <whilst/supervisor.hpp>
#include <whilst/text.hpp>
#include <whilst/tool.hpp>
#include <whilst/tools/checkpoints.hpp>
#include <whilst/tools/context.hpp>
#include <whilst/tools/files.hpp>
#include <whilst/tools/planning.hpp>
#include <whilst/tools/standard.hpp>
#include <whilst/tools/subagent.hpp>
#include <whilst/workspace.hpp>

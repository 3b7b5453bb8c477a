#pragma once

#include <whilst/agent.hpp>
#include <whilst/rules.hpp>

namespace whilst::cli {

/// A hook's `if`: has `inner` run only for a call that one of `rules` may cover. Throws as `make_rule_policy` does.
hook with_condition(hook inner, std::vector<rule> rules, const agent_options& options);

}  // namespace whilst::cli

#pragma once

#include <whilst/tool.hpp>

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace whilst {

/// In order of strictness.
enum class permission { allow, ask, deny };

/// Which sandbox a command runs in.
enum class confined { no, to_look, to_work };

struct ruling {
    whilst::permission permission = permission::ask;
    std::string reason{};  ///< For a denial, what the model is told.
    bool by_rule = false;  ///< Somebody asked for it, so a hook's `allow` does not lift an `ask`.
    /// For an `ask`: a denial may cover the action, so only a person who has read it should say yes.
    bool may_be_denied = false;
    /// For an `ask` that no rule made: the allow rules that are missing, if they are known.
    std::vector<std::string> missing_rules{};
    bool is_foreign = false;      ///< For an `allow`: it rests on another agent's rule.
    bool leaves_sandbox = false;  ///< For an `ask`: that is why.
    whilst::confined confined = confined::no;
};

/// Judges an action. Must not throw.
using policy = std::function<ruling(const action&)>;

/// Writing and executing ask, and so does reading a `.env` file. The rest is allowed.
ruling default_policy(const action& attempt);

struct approval_request {
    whilst::action action;
    std::string preview{};  ///< The exact command, or the change to a file. It may hold control characters.
    std::string call_id{};
    std::string agent_id{};   ///< The conversation's id, or a subagent's.
    whilst::ruling ruling{};  ///< Why it is asked.
    std::string asker{};      ///< For people. Empty unless it is a subagent.
};

struct approval {
    bool granted = false;
    std::string reason{};  ///< For a refusal, what the model is told.
    /// What else a yes covers, for the rest of the conversation. It never lifts a denial.
    enum class scope { this_call, same_subject, same_tool, same_prefix } covers = scope::this_call;
    bool is_saved = false;  ///< It covers the same in later conversations of the workspace.
};

/// Answers for the user when the policy says `ask`. One question is open at a time. It should end promptly when
/// cancelled. If it throws, the answer is no.
using approver = std::function<awaitable<approval>(const approval_request&)>;

/// How one call was judged.
struct decision {
    whilst::action action;
    bool allowed = false;
    std::string by;  ///< `policy`, `look`, `hook`, `approver` or `earlier approval`.
    std::string reason;
    std::string conversation_id;
    std::string call_id;
};

}  // namespace whilst

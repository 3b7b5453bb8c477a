#pragma once

#include <whilst/storage.hpp>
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

/// A `look` is a command that only reads, and so runs confined and unasked.
enum class decided_by { policy, look, hook, approver, earlier_approval };

/// How one call was judged.
struct decision {
    whilst::action action;
    bool allowed = false;
    decided_by by = decided_by::policy;
    std::string reason;
    std::string conversation_id;
    std::string call_id;
};

/// The strictest comes first. docs/sandbox.md says what each lets run unasked.
enum class mode { plan, ask, automatic };

/// `plan`, `ask` or `auto`.
std::string_view to_string(mode chosen);
std::optional<mode> parse_mode(std::string_view name);

struct confinement_options {
    whilst::mode mode = mode::ask;
    /// Whose credentials are hidden, and whose caches may be written.
    std::filesystem::path home{};
    std::vector<std::filesystem::path> write{};  ///< In `automatic`.
    std::vector<std::filesystem::path> hide{};
    /// Files that whilst reads or runs unconfined, besides git's and the usual settings files.
    std::vector<std::filesystem::path> protect{};
    bool confines_looks = true;  ///< In `ask`. Otherwise a look is judged as any command is.
    int highest_landlock_level = 99;
};

class sandbox;

/// A workspace's mode and its sandbox, for `agent_options::confinement`. The mode may change at any time, and holds
/// from the next call.
class confinement {
public:
    confinement(const storage& place, confinement_options options);

    whilst::mode mode() const { return options_.mode; }
    void set_mode(whilst::mode chosen) { options_.mode = chosen; }

    /// Why commands cannot be confined here. Empty if they can.
    const std::string& obstacle() const;

    /// What the mode makes of what `rules` say of `attempt`. An empty `folder` is the workspace.
    ruling judge(const action& attempt, const policy& rules, const std::filesystem::path& folder = {}) const;

    /// For `helper_spec::sandbox`. Makes the folders that it grants. Throws `sandbox_unavailable`.
    std::shared_ptr<const sandbox_rules> rules_for(confined how, const std::filesystem::path& folder = {}) const;

    /// For a script of the host's own, which sees hidden files and can write only to temporary folders and `write`.
    /// Null if nothing can be confined.
    std::shared_ptr<const sandbox_rules> rules_for_helper(const std::filesystem::path& folder,
                                                          std::span<const std::string> write) const;

    /// The part that knows nothing of modes. Not for hosts.
    whilst::sandbox& sandbox() const { return *sandbox_; }

private:
    ruling judge_command(const action& attempt, ruling ruled) const;
    ruling judge_write(const action& attempt, ruling ruled, const std::filesystem::path& folder) const;

    confinement_options options_;
    std::shared_ptr<whilst::sandbox> sandbox_;
};

}  // namespace whilst

#pragma once

#include "runtime/sandbox/keeper/call_broker.hpp"
#include "runtime/sandbox/sandbox_rules.hpp"

#include <optional>

namespace whilst::keeper {

/// The sandbox of one shell. The keeper prepares it, and its child enters it between `fork` and `exec`.
class sandbox {
public:
    /// Throws `sandbox_unavailable`.
    explicit sandbox(sandbox_rules rules);
    sandbox(const sandbox&) = delete;
    sandbox& operator=(const sandbox&) = delete;

    /// In the child. If this returns false, the parent has been told why, and nothing must be run.
    bool enter() const;

    /// In the parent. Throws `sandbox_unavailable`.
    void await_entry();

    /// Whether this sandbox is what `rules` would give now.
    bool is_current(const sandbox_rules& rules) const { return rules == rules_ && fingerprint() == fingerprint_; }

    os::call_broker& broker() { return broker_.value(); }

    /// A line for a command that has ended with this output, if the sandbox may have hindered it.
    std::string explain_failure(std::string_view output, bool has_failed) const;

private:
    std::string fingerprint() const;

    sandbox_rules rules_;
    std::vector<std::string> listed_;
    store::descriptor temporary_in_use_;
    store::descriptor ruleset_;
    std::string fingerprint_;
    store::descriptor parent_end_;
    store::descriptor child_end_;
    std::optional<os::call_broker> broker_;
};

}  // namespace whilst::keeper

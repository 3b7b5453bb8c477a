#pragma once

#include "runtime/conversation/history.hpp"
#include "runtime/workspace/calls/tool_set.hpp"

/// The ways in which a model gets nothing done without failing.
namespace whilst {

struct malformed_reply {
    std::string cause;   ///< For the user.
    std::string advice;  ///< For the model.
};

/// Nothing if `reply` is an answer or makes calls. With `may_wait`, silence means that the model waits for its jobs.
std::optional<malformed_reply> malformation_of(const model_reply& reply, const tool_set& tools, bool may_wait);

/// Counts the replies in a row that made the same calls, all of which failed in the same way.
class repeat_counter {
public:
    /// `past` ends in a reply and its results, and perhaps a note that the reply was cut.
    int count(const history& past);
    const std::string& last_failure() const { return last_failure_; }

private:
    std::string last_;
    std::string last_failure_;
    int repeats_ = 0;
};

}  // namespace whilst

#pragma once

#include <whilst/model.hpp>

#include <deque>
#include <string>
#include <string_view>
#include <unordered_set>
#include <utility>
#include <vector>

namespace whilst {

enum class call_id_rule {
    none,
    unique_name,      ///< Up to 64 letters, digits, `_` and `-`, and not used twice.
    nine_characters,  ///< Nine letters and digits, and not used twice.
};

/// Gives one request's calls ids that its provider accepts. An id depends only on the messages before it, so it is
/// the same in every request.
class call_ids {
public:
    explicit call_ids(call_id_rule rule) : rule_(rule) {}

    /// Takes each message in turn, which must outlive this. Returns the ids to send for its calls, or for the call
    /// that it answers; or nothing if its own will do.
    std::vector<std::string> replacements(const message& item);

private:
    bool obeys_rule(std::string_view id) const;
    std::string_view claim(std::string_view id);

    call_id_rule rule_;
    std::unordered_set<std::string_view> used_;
    std::deque<std::string> made_up_;
    std::deque<std::pair<std::string_view, std::string_view>> unanswered_;  ///< Each call's own id, and the one sent.
};

}  // namespace whilst

#pragma once

#include <whilst/model.hpp>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

namespace whilst {

/// Joins the fragments of a Chat Completions reply's tool calls. Providers disagree on which of id, index and name a
/// fragment has, so each is a hint.
class call_accumulator {
public:
    /// Takes one element of a delta's `tool_calls`. Returns how many bytes that added.
    std::size_t add(const json::value& fragment);
    std::size_t size() const { return calls_.size(); }

    /// The call as far as it has come.
    const tool_call& at(std::size_t position) const { return calls_.at(position); }
    /// A copy of it as `take_calls` would give it, though an id that is made up is made anew.
    tool_call finished(std::size_t position) const { return finish(calls_.at(position), position); }

    /// The calls, each with an id of its own and with `{}` for no arguments.
    std::vector<tool_call> take_calls();
    /// Each call's `extra_content` by position, up to the last call that has any.
    const json::array& extras() const { return extras_; }

private:
    tool_call finish(tool_call call, std::size_t position) const;
    std::optional<std::size_t> continued_call(const std::string& id, std::optional<std::uint64_t> index,
                                              bool is_named) const;

    std::vector<tool_call> calls_;
    json::array extras_;
    std::unordered_map<std::string, std::size_t> by_id_;  ///< The first call with each id.
    std::unordered_map<std::uint64_t, std::size_t> by_index_;
};

}  // namespace whilst

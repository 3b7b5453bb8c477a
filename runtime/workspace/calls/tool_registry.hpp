#pragma once

#include <whilst/tool.hpp>

#include <memory>
#include <span>
#include <vector>

namespace whilst {

/// The tools as they were at one moment. A request and the calls in its reply use the same one.
class tool_snapshot {
public:
    explicit tool_snapshot(std::vector<std::shared_ptr<const tool>> tools);

    /// Null if there is none of that name.
    const tool* find(std::string_view name) const;
    const std::vector<std::shared_ptr<const tool>>& all() const { return tools_; }
    std::span<const tool_spec> specs() const { return specs_; }

private:
    std::vector<std::shared_ptr<const tool>> tools_;
    std::vector<tool_spec> specs_;
};

/// An agent's tools, which may change whilst it runs.
class tool_registry {
public:
    /// As `add`, for each.
    explicit tool_registry(std::span<const tool> tools);

    /// Throws `invalid_configuration` if the name is taken, or the tool has no `run`.
    void add(tool added);
    /// False if there is none of that name.
    bool remove(std::string_view name);

    /// The same object until the next change.
    const std::shared_ptr<const tool_snapshot>& snapshot();

private:
    std::vector<std::shared_ptr<const tool>> tools_;
    std::shared_ptr<const tool_snapshot> snapshot_;
};

}  // namespace whilst

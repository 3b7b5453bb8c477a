#pragma once

#include <whilst/tool.hpp>

#include <memory>
#include <span>
#include <vector>

namespace whilst {

/// A guest's tools. Copies share each tool, so an agent changes a copy, and a request and the calls in its reply keep
/// the set that they began with.
class tool_set {
public:
    explicit tool_set(std::span<const tool> tools);

    /// Throws `invalid_configuration` if the name is taken, or the tool has no `run`.
    void add(tool added);
    /// False if there is none of that name.
    bool remove(std::string_view name);

    /// Null if there is none of that name.
    const tool* find(std::string_view name) const;
    const std::vector<std::shared_ptr<const tool>>& all() const { return tools_; }
    std::span<const tool_spec> specs() const { return specs_; }

private:
    std::vector<std::shared_ptr<const tool>> tools_;
    std::vector<tool_spec> specs_;
};

}  // namespace whilst

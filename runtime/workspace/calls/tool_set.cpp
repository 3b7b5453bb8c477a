#include "runtime/workspace/calls/tool_set.hpp"

#include <whilst/error.hpp>

#include <algorithm>

namespace whilst {

tool_set::tool_set(std::span<const tool> tools) {
    for (const tool& one : tools) add(one);
}

void tool_set::add(tool added) {
    if ((!added.run && !added.redirect) || find(added.spec.name) != nullptr)
        throw error(errc::invalid_configuration, "the tool " + added.spec.name + " is given twice, or has no `run`");
    json::object& schema = specs_.emplace_back(added.spec).parameters;
    if (schema.empty()) schema = {{"type", "object"}, {"properties", json::object()}};
    tools_.push_back(std::make_shared<const tool>(std::move(added)));
}

bool tool_set::remove(std::string_view name) {
    std::erase_if(tools_, [name](const auto& one) { return one->spec.name == name; });
    return std::erase_if(specs_, [name](const tool_spec& one) { return one.name == name; }) > 0;
}

const tool* tool_set::find(std::string_view name) const {
    const auto found = std::ranges::find_if(tools_, [name](const auto& one) { return one->spec.name == name; });
    return found == tools_.end() ? nullptr : found->get();
}

}  // namespace whilst

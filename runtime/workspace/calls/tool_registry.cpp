#include "runtime/workspace/calls/tool_registry.hpp"

#include <whilst/error.hpp>

#include <algorithm>

namespace whilst {
namespace {

std::string_view name_of_tool(const std::shared_ptr<const tool>& one) {
    return one->spec.name;
}

}  // namespace

tool_snapshot::tool_snapshot(std::vector<std::shared_ptr<const tool>> tools) : tools_(std::move(tools)) {
    for (const auto& one : tools_) {
        json::object& schema = specs_.emplace_back(one->spec).parameters;
        if (schema.empty()) schema = {{"type", "object"}, {"properties", json::object()}};
    }
}

const tool* tool_snapshot::find(std::string_view name) const {
    const auto found = std::ranges::find(tools_, name, name_of_tool);
    return found == tools_.end() ? nullptr : found->get();
}

tool_registry::tool_registry(std::span<const tool> tools) {
    for (const tool& one : tools) add(one);
}

void tool_registry::add(tool added) {
    if ((!added.run && !added.redirect) ||
        std::ranges::count(tools_, std::string_view(added.spec.name), name_of_tool) > 0) {
        throw error(errc::invalid_configuration, "the tool " + added.spec.name + " is given twice, or has no `run`");
    }
    tools_.push_back(std::make_shared<const tool>(std::move(added)));
    snapshot_.reset();
}

bool tool_registry::remove(std::string_view name) {
    snapshot_.reset();
    return std::erase_if(tools_, [name](const auto& one) { return one->spec.name == name; }) > 0;
}

const std::shared_ptr<const tool_snapshot>& tool_registry::snapshot() {
    if (!snapshot_) snapshot_ = std::make_shared<const tool_snapshot>(tools_);
    return snapshot_;
}

}  // namespace whilst

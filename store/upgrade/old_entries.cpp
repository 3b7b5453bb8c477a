#include "store/upgrade/old_entries.hpp"

#include "store/base/fields.hpp"

namespace whilst::store::upgrade {

std::string executor_of(const boost::json::object& record) {
    return record.at("format") == 1 ? format_1_executor : field<std::string>(record, "executor");
}

bool lives_by_claim(const boost::json::object& record) {
    if (const auto stored = optional_field<bool>(record, "lives_by_claim")) return *stored;
    const std::string executor = executor_of(record);
    return executor == "process" || executor == "host";
}

// Before format 3, the runtime's state and the user's approvals were notes, told from the tools' only by their keys.
std::optional<boost::json::object> conversation_entry(const boost::json::object& entry) {
    const auto* type = entry.if_contains("type");
    if (type == nullptr || *type != "note") return std::nullopt;
    const auto key = field<std::string>(entry, "key");
    const bool is_state = key == "mode" || key == "briefings" || key == "protected paths";
    const bool is_approval = entry.at("value") == true && (key.starts_with("approved:") ||
                                                           key.starts_with("in the sandbox: ") || key.ends_with(')'));
    boost::json::object current = entry;
    current["type"] = is_state ? "state" : is_approval ? "approval" : "tool_note";
    if (key == "protected paths") current["key"] = "protected_paths";
    return current;
}

}  // namespace whilst::store::upgrade

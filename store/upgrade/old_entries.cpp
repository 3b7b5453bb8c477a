#include "store/upgrade/old_entries.hpp"

#include "store/base/fields.hpp"

namespace whilst::store::upgrade {

std::optional<boost::json::object> job_record(const boost::json::object& record) {
    if (record.contains("lives_by_claim") && record.contains("kind")) return std::nullopt;
    boost::json::object current = record;
    if (record.at("format") == 1) current["executor"] = format_1_executor;
    current.emplace("kind", "shell");
    const auto executor = field<std::string>(current, "executor");
    current.emplace("lives_by_claim", executor == "process" || executor == "host");
    return current;
}

std::string conversation_start(std::string start, std::string_view current_header) {
    const std::size_t digit = current_header.find(':') + 1;
    if (start.size() > digit && start[digit] >= '1' && start[digit] < current_header[digit])
        start[digit] = current_header[digit];
    return start;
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
    // The program's briefing had this topic. A host's may still have it, so it stays too.
    if (auto* topics = key == "briefings" ? current["value"].if_object() : nullptr;
        topics != nullptr && topics->contains("rules"))
        topics->emplace("permission rules", boost::json::value(topics->at("rules")));
    return current;
}

}  // namespace whilst::store::upgrade

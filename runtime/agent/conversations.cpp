#include <whilst/agent.hpp>
#include <whilst/conversations.hpp>
#include <whilst/store/conversation_log.hpp>
#include <whilst/store/ids.hpp>

#include <fmt/format.h>

namespace whilst {

std::string find_conversation(const storage& place, std::string_view name) {
    if (store::is_uuid(name)) return std::string(name);
    auto found = store::conversation_log::list(*place.files, place.resolved().state_folder());
    if (name == newest_conversation) {
        if (found.empty()) throw error("conversation_not_found", "this workspace has no conversation to go on with");
        return found.front().id;
    }
    std::erase_if(found, [&](const auto& one) { return !one.id.starts_with(name); });
    if (found.size() == 1) return found.front().id;
    throw error("conversation_not_found", found.empty()
                                              ? fmt::format("there is no conversation {}", name)
                                              : fmt::format("{} conversations start with {}", found.size(), name));
}

bool has_conversation(const storage& place, std::string_view id) {
    const auto found = store::conversation_log::list(*place.files, place.resolved().state_folder());
    return std::ranges::find(found, id, &store::conversation_file::id) != found.end();
}

}  // namespace whilst

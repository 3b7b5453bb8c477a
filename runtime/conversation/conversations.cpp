#include "runtime/conversation/history.hpp"
#include "runtime/conversation/inbox.hpp"
#include "runtime/jobs/logged_ends.hpp"
#include "store/base/files.hpp"
#include "store/base/ids.hpp"
#include "store/state/state_folder.hpp"

#include <whilst/async.hpp>
#include <whilst/error.hpp>
#include <whilst/workspace.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace whilst {
namespace {

awaitable<conversation_summary> summarise_conversation(const storage& place, const std::string& id) {
    store::conversation_log log = log_of_conversation(place, id);
    const std::int64_t modified_at = place.files->status(log.name()).value_or(store::file_status{}).modified_at();
    const bool in_use = log.is_held();
    // An agent that closed left a summary, so only the others are read whole.
    auto summary = parse_summary(log.last_entry().value_or(json::object()));
    if (!summary) {
        history past(id, std::move(log), {});
        co_await past.read();
        summary = past.summary();
    }
    summary->id = id;
    summary->modified_at = modified_at;
    summary->in_use = in_use;
    const store::inbox_folder inbox(place.files, place.state_folder(), id);
    summary->unfinished = summary->unfinished || has_waiting_input(inbox);
    co_return std::move(*summary);
}

/// Whether its only prompt was refused or taken back. If that cannot be told, whoever reads it reports why.
bool ended_blank(const storage& place, const std::string& id) {
    std::optional<conversation_summary> summary;
    try_to([&] { summary = parse_summary(log_of_conversation(place, id).last_entry().value_or(json::object())); });
    return summary && summary->messages == 0;
}

std::vector<store::conversation_file> starting_with(const storage& place, const store::path& folder,
                                                    std::string_view name) {
    auto found = store::conversation_log::list(*place.files, folder);
    std::erase_if(found, [&](const auto& one) { return !one.id.starts_with(name); });
    return found;
}

void add_to_shown_reply(json::object& shown, const json::object& entry) {
    json::string& text = shown.at("text").as_string();
    if (entry.at("type") == "reply_end") text.clear();
    text += entry.at("text").as_string();
    if (const auto* more = entry.if_contains("calls")) {
        for (const json::value& call : more->as_array()) shown.at("calls").as_array().push_back(call);
    }
}

[[noreturn]] void refuse_unknown_conversation(const storage& place, std::string_view name) {
    std::string message = fmt::format("there is no conversation {}", name);
    for (const std::string& entry : place.files->list(place.state_home)) {
        try {
            const store::path folder = place.state_home / entry;
            if (starting_with(place, folder, name).empty()) continue;
            const auto bound = store::binding_of(*place.files, folder);
            const bool is_elsewhere = bound && bound->workspace != place.workspace;
            message =
                is_elsewhere
                    ? fmt::format("conversation {} belongs to the workspace {}", name, bound->workspace.native())
                    : fmt::format("conversation {} belongs to {}, whose state is in {}", name,
                                  bound ? "an earlier folder at this path" : "another workspace", folder.native());
            break;
        } catch (const error&) {
            // Another workspace's trouble is not this one's.
        }
    }
    throw error(errc::conversation_not_found, message);
}

}  // namespace

std::string find_conversation(const storage& given, std::string_view name) {
    const storage place = given.resolved();
    if (store::is_uuid(name) && has_conversation(place, name)) return std::string(name);
    const bool is_newest = name == newest_conversation;
    auto found = starting_with(place, place.state_folder(), is_newest ? "" : name);
    const auto has_begun = [&](const store::conversation_file& one) {
        return (one.has_entries && !ended_blank(place, one.id)) ||
               has_waiting_input({place.files, place.state_folder(), one.id});
    };
    if (is_newest) found.erase(found.begin(), std::ranges::find_if(found, has_begun));
    if (found.size() == 1 || (is_newest && !found.empty())) return found.front().id;
    if (is_newest) throw error(errc::conversation_not_found, "this workspace has no conversation to go on with");
    if (found.empty()) refuse_unknown_conversation(place, name);
    throw error(errc::conversation_not_found, fmt::format("{} conversations start with {}", found.size(), name));
}

bool has_conversation(const storage& place, std::string_view id) {
    return is_conversation_stored(place.resolved(), std::string(id));
}

awaitable<std::vector<conversation_summary>> list_conversations(storage place, problem_handler on_problem,
                                                                std::string except) {
    place = place.resolved();
    const store::path folder = place.state_folder() / "conversations";
    std::vector<conversation_summary> found;
    pacer pace;
    for (const std::string& name : place.files->list(folder)) {
        if (pace.due()) co_await pace.rest();
        try {
            const auto id = store::id_in_name(name, ".jsonl");
            if (!id && !name.ends_with(".torn.tmp")) on_problem(store::stray_file_problem(folder / name));
            if (!id || id == except) continue;
            auto summary = co_await summarise_conversation(place, *id);
            found.push_back(std::move(summary));
        } catch (const error& failure) {
            on_problem(failure.what());
        }
    }
    std::ranges::sort(found, std::greater{}, [](const auto& one) { return std::tie(one.modified_at, one.id); });
    co_return found;
}

awaitable<conversation_summary> describe_conversation(storage place, std::string name) {
    place = place.resolved();
    const std::string id = find_conversation(place, name);
    co_return co_await summarise_conversation(place, id);
}

awaitable<transcript> read_conversation(storage place, std::string name) {
    place = place.resolved();
    transcript read;
    read.summary = co_await describe_conversation(place, std::move(name));
    std::optional<std::size_t> open_reply;
    const store::conversation_log::entry_handler on_entry = [&](const json::object& entry) {
        const json::value& type = entry.at("type");
        if (open_reply && (type == "reply_part" || type == "reply_end"))
            add_to_shown_reply(read.messages[*open_reply].get_object(), entry);
        if (type != "message") return;
        if (entry.at("role") != "tool") open_reply.reset();
        if (read.messages.size() == read.summary.messages) return;
        if (entry.contains("is_open")) open_reply = read.messages.size();
        json::object shown;
        for (const char* key : {"role", "from", "at", "text", "calls", "call_id", "is_error"}) {
            if (const auto* value = entry.if_contains(key)) shown[key] = *value;
        }
        read.messages.push_back(std::move(shown));
    };
    co_await scan_conversation(place, read.summary.id, on_entry);
    co_return read;
}

awaitable<void> await_conversation_release(storage place, std::string name, std::shared_ptr<clock> timer) {
    if (name.empty()) co_return;
    store::conversation_log log(place.files, place.resolved().state_folder(), find_conversation(place, name));
    for (duration delay(1); delay < std::chrono::seconds(1) && log.is_held(); delay *= 2) co_await timer->sleep(delay);
}

}  // namespace whilst

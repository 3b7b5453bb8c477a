#include "conversation/history.hpp"
#include "jobs/file_names.hpp"

#include <whilst/agent.hpp>
#include <whilst/conversations.hpp>
#include <whilst/store/conversation_log.hpp>
#include <whilst/store/ids.hpp>
#include <whilst/text.hpp>

#include <fmt/format.h>

namespace whilst {
namespace {

constexpr std::size_t longest_first_prompt = 1000;

conversation_summary summarise_conversation(const storage& place, const std::string& id) {
    store::conversation_log log(place.files, place.state_folder(), id);
    const std::chrono::nanoseconds modified(place.files->status(log.name()).value_or(store::file_status{}).modified_ns);
    conversation_summary summary{
        .id = id, .modified_at = std::chrono::duration_cast<duration>(modified).count(), .in_use = log.is_held()};
    history past(id, std::move(log), {});
    past.read();
    summary.unfinished = past.awaits_reply() || !past.open_calls().empty();
    summary.messages = past.messages().size();
    summary.jobs = past.job_ids().size();
    for (const job_record& job : past.undelivered_jobs()) summary.undelivered_jobs.push_back(job.handle);
    if (!past.messages().empty()) summary.first_prompt = text::head(past.messages()[0]->text, longest_first_prompt);
    return summary;
}

}  // namespace

std::string find_conversation(const storage& place, std::string_view name) {
    if (store::is_uuid(name)) return std::string(name);
    auto found = store::conversation_log::list(*place.files, place.resolved().state_folder());
    if (name == newest_conversation) {
        if (found.empty())
            throw error(errc::conversation_not_found, "this workspace has no conversation to go on with");
        return found.front().id;
    }
    std::erase_if(found, [&](const auto& one) { return !one.id.starts_with(name); });
    if (found.size() == 1) return found.front().id;
    throw error(errc::conversation_not_found, found.empty()
                                                  ? fmt::format("there is no conversation {}", name)
                                                  : fmt::format("{} conversations start with {}", found.size(), name));
}

bool has_conversation(const storage& place, std::string_view id) {
    const auto found = store::conversation_log::list(*place.files, place.resolved().state_folder());
    return std::ranges::find(found, id, &store::conversation_file::id) != found.end();
}

std::vector<conversation_summary> list_conversations(const storage& place, const problem_handler& on_problem) {
    const storage resolved = place.resolved();
    const store::path folder = resolved.state_folder() / "conversations";
    std::vector<conversation_summary> found;
    for (const std::string& name : place.files->list(folder)) {
        try {
            if (const auto id = id_in_name(name, ".jsonl")) {
                found.push_back(summarise_conversation(resolved, *id));
            } else if (!name.ends_with(".torn.tmp")) {
                on_problem(stray_file_problem(folder / name));
            }
        } catch (const error& failure) {
            on_problem(failure.what());
        }
    }
    std::ranges::sort(found, std::greater{}, [](const auto& one) { return std::tie(one.modified_at, one.id); });
    return found;
}

transcript read_conversation(const storage& place, std::string_view name) {
    const storage resolved = place.resolved();
    transcript read{.summary = summarise_conversation(resolved, find_conversation(resolved, name))};
    store::conversation_log(place.files, resolved.state_folder(), read.summary.id).read([&](const json::object& entry) {
        if (entry.at("type") != "message" || read.messages.size() == read.summary.messages) return;
        json::object shown;
        for (const char* key : {"role", "from", "at", "text", "calls", "call_id", "is_error"}) {
            if (const auto* value = entry.if_contains(key)) shown[key] = *value;
        }
        read.messages.push_back(std::move(shown));
    });
    return read;
}

awaitable<void> await_conversation_release(storage place, std::string name) {
    if (name.empty()) co_return;
    store::conversation_log log(place.files, place.resolved().state_folder(), find_conversation(place, name));
    const auto timer = real_clock();
    for (duration delay(1); delay < std::chrono::seconds(1) && log.is_held(); delay *= 2) co_await timer->sleep(delay);
}

}  // namespace whilst

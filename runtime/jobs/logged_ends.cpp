#include "runtime/jobs/logged_ends.hpp"

#include "store/base/files.hpp"
#include "store/base/ids.hpp"
#include "store/records/job_store.hpp"

#include <whilst/error.hpp>

#include <charconv>

namespace whilst {
namespace {

constexpr const char* pruned_stamp = "pruned.stamp";

}  // namespace

store::conversation_log log_of_conversation(const storage& place, const std::string& id) {
    store::conversation_log delegated(place.files, place.jobs().subagents_folder(), id);
    if (place.files->status(delegated.name())) return delegated;
    return {place.files, place.state_folder(), id};
}

bool is_conversation_stored(const storage& place, const std::string& id) {
    return store::is_uuid(id) && place.files->status(log_of_conversation(place, id).name());
}

awaitable<void> scan_conversation(const storage& place, const std::string& id,
                                  const std::function<void(const json::object&)>& on_entry) {
    store::conversation_log log = log_of_conversation(place, id);
    for (pacer pace; log.read_more(on_entry);) {
        if (pace.due()) co_await pace.rest();
    }
}

std::vector<job_record> ends_in(const json::object& entry) {
    std::vector<job_record> ended;
    if (const auto* listed = entry.if_contains("ends")) {
        for (const auto& one : listed->as_array()) ended.push_back(parse_job_record(one.as_object()));
    }
    return ended;
}

std::int64_t records_pruned_at(const storage& place) {
    const std::string text = store::read_file(*place.files, place.state_folder() / pruned_stamp, 4096).value_or("");
    std::int64_t time = 0;
    std::from_chars(text.data(), text.data() + text.size(), time);
    return time;
}

void note_records_pruned(const storage& place) {
    store::publish_file(*place.files, place.state_folder() / pruned_stamp, std::to_string(unix_time()) + '\n',
                        store::durability::whole);
}

}  // namespace whilst

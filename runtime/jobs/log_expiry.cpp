#include "runtime/jobs/log_expiry.hpp"

#include "runtime/jobs/logged_ends.hpp"
#include "store/base/fields.hpp"
#include "store/base/ids.hpp"
#include "store/conversations/conversation_log.hpp"
#include "store/records/job_index.hpp"
#include "store/records/job_store.hpp"

#include <whilst/async.hpp>
#include <whilst/error.hpp>

#include <algorithm>
#include <map>
#include <unordered_set>

namespace whilst {
namespace {

// A log is made a moment before it is locked or written to.
constexpr duration empty_log_grace = std::chrono::minutes(1);
// No lock covers the drafts in the state folder, but none is in use for long.
constexpr duration state_draft_grace = std::chrono::hours(1);

/// A log, a record, or both.
struct expirable {
    std::string id;
    std::optional<std::uint64_t> log_bytes;
    std::int64_t last_active = 0;
    std::string event_id;      ///< Empty if there is no record.
    std::uint64_t number = 0;  ///< Of its handle.
};

/// One application of a budget. Whatever it finds may expire stays so, since an end and its delivery are final.
class expiry_pass {
public:
    expiry_pass(const storage& place, prune_options options, problem_handler on_problem, duration saved_text_grace)
        : place_(place.resolved()),
          options_(options),
          saved_text_grace_(saved_text_grace),
          on_problem_(std::move(on_problem)),
          store_(place_.jobs()) {}

    awaitable<prune_report> run() {
        co_await each_name(store_.logs_folder(), &expiry_pass::note_log);
        co_await each_name(store_.records_folder(), &expiry_pass::note_record);
        co_await each_name(place_.state_folder(), &expiry_pass::note_state_file);
        co_await each_name(place_.state_folder() / "conversations", &expiry_pass::note_state_file);
        const auto inboxes = place_.files->list(place_.state_folder() / "inbox");
        for (const std::string& id : inboxes)
            co_await each_name(place_.state_folder() / "inbox" / id, &expiry_pass::note_state_file);

        // Within the budget of size, only the old ones need a closer look.
        const bool may_be_over = all_bytes_ > options_.budget.max_bytes;
        for (auto& entry : found_) {
            if (pace_.due()) co_await pace_.rest();
            if (may_be_over || options_.records_too || is_old(entry.second)) sort_out(std::move(entry.second));
        }
        for (auto& entry : by_conversation_) {
            if (!found_.contains(entry.first)) co_await admit_delivered(entry.first, std::move(entry.second), false);
        }
        // A subagent's jobs may expire with it, so they come second.
        std::unordered_set<std::string> expiring;
        for (const expirable& one : may_expire_) expiring.insert(one.id);
        for (auto& entry : by_conversation_) {
            if (found_.contains(entry.first))
                co_await admit_delivered(entry.first, std::move(entry.second), expiring.contains(entry.first));
        }
        co_await remove_oldest();
        co_return report_;
    }

private:
    using name_handler = void (expiry_pass::*)(const store::path& folder, const std::string& name);

    awaitable<void> each_name(store::path folder, name_handler handle) {
        const auto names = place_.files->list(folder);
        for (const std::string& name : names) {
            if (pace_.due()) co_await pace_.rest();
            if (const auto failure = try_to([&] { (this->*handle)(folder, name); })) tell(failure->what());
        }
    }

    void note_log(const store::path& folder, const std::string& name) {
        const auto id = store::id_in_name(name, ".log");
        if (store::id_in_name(name, ".log.tmp")) {
            note_state_file(folder, name);
        } else if (!id) {
            tell(store::stray_file_problem(folder / name));
        } else if (const auto file = place_.files->status(folder / name)) {
            found_[*id] = {.id = *id, .log_bytes = file->size, .last_active = file->modified_at()};
            all_bytes_ += file->size;
        }
    }

    void note_record(const store::path& folder, const std::string& name) {
        if (const auto id = store::id_in_name(name, ".json")) {
            if (options_.records_too) found_[*id].id = *id;
        } else if (const auto drafted = store::id_in_name(name, ".json.tmp")) {
            // Only a claim's holder writes a draft, and a running record may yet be claimed.
            if (store_.is_claimed(*drafted)) return;
            if (const auto record = store_.load(*drafted); !record || record->end) remove_draft(folder / name);
        } else {
            tell(store::stray_file_problem(folder / name));
        }
    }

    void note_state_file(const store::path& folder, const std::string& name) {
        constexpr std::array drafts{".torn.tmp", ".damaged.tmp", ".log.tmp", ".write.tmp"};
        if (std::ranges::none_of(drafts, [&](const char* ending) { return name.ends_with(ending); })) return;
        const auto file = place_.files->status(folder / name);
        if (file && duration(now_ - file->modified_at()) > state_draft_grace) remove_draft(folder / name);
    }

    void remove_draft(const store::path& name) {
        place_.files->remove(name);
        ++report_.drafts;
    }

    void sort_out(expirable one) {
        try {
            // In this order: a keeper that lets go between the two has written its record.
            const bool claimed = store_.is_claimed(one.id);
            const auto record = store_.load(one.id);
            const bool just_made = one.log_bytes == 0U && duration(now_ - one.last_active) < empty_log_grace;
            if (record ? !record->end : claimed || just_made) {
                ++report_.running;
                if (record) awaited_.insert(record->spec.after.begin(), record->spec.after.end());
            } else if (record) {
                one.last_active = record->end.value().ended_at;
                one.event_id = record->event_id();
                one.number = store::parse_handle(record->handle).value_or(0);
                const std::string& conversation = record->spec.conversation_id;
                (conversation.empty() ? may_expire_ : by_conversation_[conversation]).push_back(std::move(one));
            } else {
                may_expire_.push_back(std::move(one));
            }
        } catch (const error& failure) {
            ++report_.unreadable;
            tell(failure.what());
        }
    }

    /// The events that the model has replied to, so that the request which carried them cannot have failed.
    awaitable<void> collect_answered(const std::string& conversation, std::unordered_set<std::string>& answered) {
        std::unordered_set<std::string> delivered;
        const std::function<void(const json::object&)> on_entry = [&](const json::object& entry) {
            if (store::optional_field<std::string>(entry, "role") == "assistant") answered.merge(delivered);
            if (const auto ids = store::optional_field<std::vector<std::string>>(entry, "delivers")) {
                delivered.insert(ids->begin(), ids->end());
            }
        };
        co_await scan_conversation(place_, conversation, on_entry);
        if (!options_.records_too) co_return;
        // A power cut must not undo a delivery whose record has gone.
        const store::path name = log_of_conversation(place_, conversation).name();
        if (const auto file = place_.files->open(name, store::open_mode::read)) file->sync();
    }

    awaitable<void> admit_delivered(std::string conversation, std::vector<expirable> jobs, bool is_gone) {
        std::unordered_set<std::string> answered;
        try {
            if (!is_gone) co_await collect_answered(conversation, answered);
        } catch (const error& failure) {
            is_gone = failure.code() == errc::conversation_not_found;
            if (!is_gone) {
                report_.unreadable += std::exchange(jobs, {}).size();
                tell(std::string(failure.what()) + "; its jobs are kept");
            }
        }
        for (expirable& job : jobs) {
            if (is_gone || answered.contains(job.event_id)) {
                may_expire_.push_back(std::move(job));
            } else {
                ++report_.undelivered;
            }
        }
        if (pace_.due()) co_await pace_.rest();
    }

    awaitable<void> remove_oldest() {
        std::ranges::sort(may_expire_, {}, &expirable::last_active);
        std::uint64_t bytes = 0;
        for (const expirable& one : may_expire_) bytes += one.log_bytes.value_or(0);
        for (const expirable& one : may_expire_) {
            const bool is_in_grace = one.event_id.empty() && age_of(one) < saved_text_grace_;
            if ((!is_old(one) || is_in_grace) && bytes <= options_.budget.max_bytes) continue;
            if (pace_.due()) co_await pace_.rest();
            bytes -= one.log_bytes.value_or(0);
            remove(one);
        }
    }

    void remove(const expirable& one) {
        try {
            if (!one.event_id.empty())
                place_.files->remove(store::conversation_log(place_.files, store_.subagents_folder(), one.id).name());
            // The log goes first, since on a full disk the note of pruning needs its room.
            store_.remove_log(one.id);
            report_.logs += one.log_bytes ? 1 : 0;
            report_.log_bytes += one.log_bytes.value_or(0);
            if (!options_.records_too || one.event_id.empty() || awaited_.contains(one.id)) return;
            if (report_.records == 0) note_records_pruned(place_);
            store_.remove_record(one.id);
            ++report_.records;
            store::job_index(place_.files, place_.state_folder()).forget_record(one.number);
        } catch (const error& failure) {
            tell(failure.what());
        }
    }

    duration age_of(const expirable& one) const { return duration(std::max<std::int64_t>(now_ - one.last_active, 0)); }
    bool is_old(const expirable& one) const { return age_of(one) >= options_.budget.max_age; }

    void tell(std::string_view problem) const {
        if (on_problem_) on_problem_(problem);
    }

    storage place_;
    prune_options options_;
    duration saved_text_grace_;
    problem_handler on_problem_;
    store::job_store store_;
    std::int64_t now_ = unix_time();
    pacer pace_;
    std::map<std::string, expirable> found_;
    std::uint64_t all_bytes_ = 0;
    std::map<std::string, std::vector<expirable>> by_conversation_;
    std::vector<expirable> may_expire_;
    std::unordered_set<std::string> awaited_;  ///< By jobs that have yet to end.
    prune_report report_;
};

}  // namespace

awaitable<prune_report> prune_jobs(storage place, prune_options options, problem_handler on_problem,
                                   duration saved_text_grace) {
    expiry_pass pass(place, options, std::move(on_problem), saved_text_grace);
    co_return co_await pass.run();
}

}  // namespace whilst

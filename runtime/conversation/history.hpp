#pragma once

#include "runtime/conversation/message_json.hpp"
#include "runtime/conversation/reruns.hpp"
#include "runtime/jobs/job_scope.hpp"
#include "store/conversations/conversation_log.hpp"

#include <whilst/job.hpp>
#include <whilst/model.hpp>
#include <whilst/workspace.hpp>

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

namespace whilst {

/// A message with what the log keeps beside its text, where no output can forge it.
struct history_entry {
    whilst::message message;
    whilst::origin origin = origin::person;
    std::vector<std::string> delivers{};  ///< The ids of the messages and events that it carries, other than ends.
    std::vector<job_record> ends{};       ///< The jobs whose ends it tells of. Their records can be rebuilt from it.
    std::optional<job_record> started{};  ///< The job that it is the placeholder of.
    std::string reminds_of{};             ///< The key of the pin that it repeats.
    bool stops_turn = false;              ///< It says that the user stopped the turn, and calls for no reply.
    std::string cleared_job_name{};       ///< The name that its call gave, if that started no job.
    std::optional<token_usage> usage{};   ///< Of the request that a reply answers.
};

inline history_entry runtime_message(std::string text) {
    return {.message = {.text = std::move(text)}, .origin = origin::runtime};
}

/// What replaces the system prompt and the messages. All else in the history stays.
struct compaction {
    std::string system_prompt;
    std::vector<history_entry> messages;
    std::vector<std::string> requests;  ///< The user's messages that are quoted in the first of them.
};

struct pinned_text {
    std::string text;
    unsigned remind_after = 0;
    unsigned rounds_unseen = 0;
    bool is_news = false;  ///< The model has yet to be shown it.
};

/// A call of the last reply that has no result yet.
struct open_call {
    tool_call call;
    /// The id that its job has, if it became one. It follows from the log, so a crash cannot hide the job.
    std::string job_id;
};

/// What the runtime keeps about a conversation, apart from what its tools and its user do. An entry whose key is not
/// known is passed over, so a new key needs no new format.
enum class state_key { mode, briefings, protected_paths };

/// A conversation's state. Each change is a log entry, written first and then applied by the code that also replays
/// the log, so memory never holds what a restart would not find.
class history {
public:
    /// With no log, the history lasts only as long as this object.
    history(std::string id, std::optional<store::conversation_log> log, std::vector<std::string> secrets);

    /// Takes over the existing log. Nothing may be changed until `load` has finished.
    void lock();
    /// Makes the log's file if there is none yet, so that the conversation can be found.
    void create_log();
    /// Replays a log that has been locked, unless that has been done. It yields, and goes on where it was cancelled.
    awaitable<void> load();
    /// Replays the existing log without locking it, for looking only.
    awaitable<void> read();
    void sync();
    /// Syncs, and then logs the summary if anything has changed.
    void finish(std::optional<mode> last_mode = std::nullopt);
    void close(bool keeps_empty_log = true);

    void set_system_prompt(std::string_view prompt);
    void append(std::vector<history_entry> entries);
    void append(history_entry entry);
    /// Logs more of a reply that is still arriving, so that its calls can run. The reply is then *open*, and ends with
    /// the next message that is no result. If that is an assistant's, it is the whole reply, and takes its place.
    void extend_reply(std::span<const message> parts);
    void remember(std::string_view key, json::value value);
    void set_state(state_key key, json::value value);
    /// `grant` says what a yes covers, as `grants_for` spells it.
    void approve(std::string_view grant);
    void record_write(std::string_view path);
    void pin(std::string_view key, std::string_view text, unsigned remind_after, bool is_news = false);
    void compact(const compaction& replacement);

    const std::string& id() const { return id_; }
    const std::optional<std::string>& system_prompt() const { return system_prompt_; }
    const std::vector<message_ptr>& messages() const { return messages_; }
    origin origin_of(std::size_t index) const { return origins_[index]; }
    /// The messages' bytes on the wire.
    std::size_t size() const { return size_; }
    const std::vector<std::string>& earlier_requests() const { return earlier_requests_; }
    const std::map<std::string, pinned_text>& pins() const { return pins_; }
    bool awaits_reply() const { return !messages_.empty() && messages_.back()->role != role::assistant && !stopped_; }
    bool is_stopped() const { return stopped_; }
    /// Null if there has been none.
    const message* last_reply() const { return last_reply_.get(); }
    bool has_open_reply() const { return has_open_reply_; }
    std::size_t open_call_count() const { return last_reply_ ? last_reply_->calls.size() - calls_answered_ : 0; }
    bool has_open_calls() const { return open_call_count() > 0; }
    /// Without what only the file can tell: its id, its time and whether it is in use.
    conversation_summary summary() const;
    /// Logs it, if the conversation has begun and was in another.
    void note_mode(mode current);
    /// If this cannot be done, the mode of the last request stands.
    void try_note_mode(mode current);
    open_call open_call_at(std::size_t position) const;
    bool has_delivered(const std::string& event_id) const { return delivered_.contains(event_id); }
    const json::value* recall(std::string_view key) const { return notes_.if_contains(key); }
    /// Null if it has never been set.
    const json::value* state(state_key key) const;
    bool is_approved(const std::string& grant) const { return approved_.contains(grant); }
    /// Nothing has been logged, here or earlier.
    bool is_blank() const { return !is_unread_ && !system_prompt_ && messages_logged_ == 0; }
    bool is_stored() const { return log_.has_value(); }

    std::shared_ptr<const job_scope> jobs() const { return jobs_; }
    /// The jobs whose end the model has yet to hear of, as they were when they started. Oldest first.
    std::vector<job_record> undelivered_jobs() const;
    /// The ids of up to `most` of the last jobs whose ended records the log holds.
    std::vector<std::string> latest_ended_jobs(std::size_t most) const;
    std::vector<std::string> stale_files(const job_record& job) const;
    /// As `tool_context::superseded_by`.
    std::string superseded_by(const job_record& job) const;
    /// How many jobs' ends the model has had.
    std::size_t ends_delivered() const { return ended_ids_.size(); }

private:
    struct undelivered_job {
        job_record record;
        std::size_t position = 0;                    ///< Among the conversation's jobs.
        std::size_t epoch = 0;                       ///< See `reruns`.
        std::map<std::string, std::int64_t> writes;  ///< When each file was first written since the job started.
    };

    void commit(std::span<const json::object> entries);
    void commit(const json::object& entry) { commit(std::span(&entry, 1)); }
    void apply(const json::object& entry);
    void apply_message(const json::object& entry);
    void apply_more_of_reply(const json::object& entry);
    void apply_jobs(const json::object& entry);
    void apply_compaction(const json::object& entry);
    void add_message(message_ptr added, origin from);
    json::object encode(history_entry entry) const;

    std::string id_;
    std::optional<store::conversation_log> log_;
    std::vector<std::string> secrets_;
    bool is_unread_ = false;
    bool has_file_ = false;
    bool has_changed_ = false;

    std::optional<std::string> system_prompt_;
    std::vector<message_ptr> messages_;
    std::vector<origin> origins_;
    std::size_t size_ = 0;
    std::vector<std::string> earlier_requests_;
    std::map<std::string, pinned_text> pins_;
    std::string first_prompt_;
    std::size_t messages_logged_ = 0;
    bool stopped_ = false;
    std::shared_ptr<message> last_reply_;  ///< It changes only whilst it is open, when no request has it.
    bool has_open_reply_ = false;
    std::string last_reply_seed_;
    std::size_t calls_answered_ = 0;
    json::object notes_;
    json::object state_;
    std::unordered_set<std::string> approved_;
    std::unordered_set<std::string> delivered_;
    std::vector<std::string> ended_ids_;
    reruns reruns_;
    std::shared_ptr<conversation_scope> jobs_ = std::make_shared<conversation_scope>();
    std::unordered_map<std::string, undelivered_job> undelivered_;  ///< By the id of the end's event.
};

/// Nothing unless `entry` is the summary that `history::finish` logs.
std::optional<conversation_summary> parse_summary(const json::object& entry);

}  // namespace whilst

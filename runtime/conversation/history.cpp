#include "runtime/conversation/history.hpp"

#include "store/base/fields.hpp"
#include "store/base/ids.hpp"
#include "store/base/json_fields.hpp"

#include <whilst/async.hpp>
#include <whilst/text.hpp>

#include <algorithm>

namespace whilst {

BOOST_DESCRIBE_ENUM(state_key, mode, briefings, protected_paths)
BOOST_DESCRIBE_STRUCT(conversation_summary, (), (unfinished, stopped, messages, jobs, first_prompt))
BOOST_DESCRIBE_STRUCT(token_usage, (), (input, output, cache_read, cache_write, cost_usd))

namespace {

constexpr std::size_t most_stale_files = 100;
constexpr std::size_t longest_first_prompt = 1000;

void add_part(message& reply, message part) {
    reply.text += part.text;
    std::ranges::move(part.calls, std::back_inserter(reply.calls));
    json::array* list = reply.state.data.if_array();
    if (const json::array* rest = part.state.data.if_array(); list != nullptr && rest != nullptr) {
        list->insert(list->end(), rest->begin(), rest->end());
    } else if (!part.state.provider.empty()) {
        reply.state = std::move(part.state);
    }
}

}  // namespace

history::history(std::string id, std::optional<store::conversation_log> log, std::vector<std::string> secrets)
    : id_(std::move(id)), log_(std::move(log)), secrets_(std::move(secrets)) {}

void history::lock() {
    log_.value().lock();
    is_unread_ = has_file_ = true;
}

void history::create_log() {
    if (log_ && !has_file_) commit(std::span<const json::object>());
}

awaitable<void> history::load() {
    // Two coroutines may be here at once, each taking the next piece. Whichever finds the end stops both.
    const store::conversation_log::entry_handler on_entry = [this](const json::object& entry) { apply(entry); };
    for (pacer pace; is_unread_;) {
        is_unread_ = log_.value().read_more(on_entry);
        if (pace.due()) co_await pace.rest();
    }
}

awaitable<void> history::read() {
    is_unread_ = true;
    return load();
}

conversation_summary history::summary() const {
    conversation_summary facts{.unfinished = awaits_reply() || has_open_calls(),
                               .stopped = stopped_,
                               .messages = messages_logged_,
                               .jobs = jobs_->size(),
                               .first_prompt = first_prompt_};
    for (const job_record& job : undelivered_jobs()) facts.undelivered_jobs.push_back(job.handle);
    if (const json::value* noted = state(state_key::mode)) facts.mode = parse_mode(string_of(*noted));
    return facts;
}

void history::note_mode(mode current) {
    const json::value* noted = state(state_key::mode);
    if (system_prompt_ && (noted == nullptr || string_of(*noted) != to_string(current)))
        set_state(state_key::mode, json::value(to_string(current)));
}

void history::try_note_mode(mode current) {
    if (!is_unread_) try_to([&] { note_mode(current); });
}

void history::finish(std::optional<mode> last_mode) {
    if (last_mode) try_note_mode(*last_mode);
    sync();
    if (!std::exchange(has_changed_, false) || !log_) return;
    const conversation_summary facts = summary();
    json::object entry{{"type", "summary"}, {"mode", facts.mode ? to_string(*facts.mode) : ""}};
    store::add_fields(entry, facts);
    entry["undelivered"] = store::to_value(facts.undelivered_jobs);
    // Without the summary, a listing replays the log, so nothing is lost.
    try_to([&] { log_->append({&entry, 1}); });
}

std::optional<conversation_summary> parse_summary(const json::object& entry) {
    if (!entry.contains("type") || entry.at("type") != "summary") return std::nullopt;
    auto facts = store::from_object<conversation_summary>(entry);
    facts.undelivered_jobs = store::field<std::vector<std::string>>(entry, "undelivered");
    facts.mode = parse_mode(store::optional_field<std::string>(entry, "mode").value_or(""));
    return facts;
}

void history::sync() {
    if (log_) log_->sync();
}

void history::close(bool keeps_empty_log) {
    if (log_) log_->close(keeps_empty_log);
}

void history::set_system_prompt(std::string_view prompt) {
    commit(json::object{{"type", "prompt"}, {"text", text::mask(text::valid_utf8(prompt), secrets_)}});
}

void history::append(std::vector<history_entry> entries) {
    std::vector<json::object> encoded;
    encoded.reserve(entries.size());
    for (auto& entry : entries) encoded.push_back(encode(std::move(entry)));
    commit(encoded);
}

void history::append(history_entry entry) {
    commit(encode(std::move(entry)));
}

void history::extend_reply(std::span<const message> parts) {
    std::vector<json::object> encoded;
    for (const message& part : parts) {
        json::object& entry = encoded.emplace_back(encode_message(part, origin::runtime, secrets_));
        if (has_open_reply_ || encoded.size() > 1) {
            entry["type"] = "reply_part";
        } else {
            entry["seed"] = store::random_uuid();
            entry["is_open"] = true;
        }
    }
    commit(encoded);
}

void history::remember(std::string_view key, json::value value) {
    commit(json::object{{"type", "tool_note"}, {"key", text::valid_utf8(key)}, {"value", std::move(value)}});
}

const json::value* history::state(state_key key) const {
    return state_.if_contains(boost::describe::enum_to_string(key, ""));
}

void history::set_state(state_key key, json::value value) {
    commit(json::object{{"type", "state"}, {"key", store::to_value(key)}, {"value", std::move(value)}});
}

void history::approve(std::string_view grant) {
    commit(json::object{{"type", "approval"}, {"key", text::valid_utf8(grant)}});
}

void history::record_write(std::string_view path) {
    if (undelivered_.empty()) return;
    commit(json::object{{"type", "write"}, {"path", text::valid_utf8(path)}, {"at", unix_time()}});
}

void history::pin(std::string_view key, std::string_view text, unsigned remind_after, bool is_news) {
    commit(json::object{{"type", "pin"},
                        {"key", text::valid_utf8(key)},
                        {"text", text::mask(text::valid_utf8(text), secrets_)},
                        {"remind_after", remind_after},
                        {"is_news", is_news}});
}

void history::compact(const compaction& replacement) {
    json::object entry{{"type", "compaction"},
                       {"at", unix_time()},
                       {"prompt", text::mask(text::valid_utf8(replacement.system_prompt), secrets_)},
                       {"requests", json::array(replacement.requests.begin(), replacement.requests.end())}};
    auto& messages = entry["messages"].emplace_array();
    for (const auto& one : replacement.messages) messages.push_back(encode_message(one.message, one.origin, secrets_));
    commit(entry);
}

json::object history::encode(history_entry entry) const {
    const bool ends_reply = has_open_reply_ && entry.message.role == role::assistant;
    auto& calls = entry.message.calls;
    if (ends_reply)
        calls.erase(calls.begin(), calls.begin() + std::min(std::ssize(calls), std::ssize(last_reply_->calls)));
    json::object stored = encode_message(entry.message, entry.origin, secrets_);
    if (ends_reply) stored["type"] = "reply_end";
    if (!ends_reply && !calls.empty()) stored["seed"] = store::random_uuid();
    if (!entry.reminds_of.empty()) stored["reminds_of"] = entry.reminds_of;
    if (entry.stops_turn) stored["stops_turn"] = true;
    if (is_job_name(entry.cleared_job_name)) stored["unbinds"] = entry.cleared_job_name;
    if (entry.usage) store::add_fields(stored["usage"].emplace_object(), *entry.usage, {"cost_usd"});
    for (const job_record& ended : entry.ends) {
        if (has_delivered(entry.delivers.emplace_back(ended.event_id()))) continue;
        stored.emplace("ends", json::array()).first->value().get_array().push_back(to_json(ended));
    }
    if (!entry.delivers.empty()) stored["delivers"] = json::array(entry.delivers.begin(), entry.delivers.end());
    if (entry.started) {
        entry.started->end.reset();
        stored["job"] = to_json(*entry.started);
    }
    return stored;
}

void history::commit(std::span<const json::object> entries) {
    if (log_) log_->append(entries);
    has_file_ = true;
    has_changed_ = has_changed_ || !entries.empty();
    for (const auto& entry : entries) apply(entry);
}

void history::apply(const json::object& entry) {
    const auto type = store::field<std::string>(entry, "type");
    if (type == "message") {
        apply_message(entry);
    } else if (type == "reply_part" || type == "reply_end") {
        apply_more_of_reply(entry);
    } else if (type == "prompt") {
        system_prompt_ = store::field<std::string>(entry, "text");
    } else if (type == "compaction") {
        apply_compaction(entry);
    } else if (type == "pin") {
        const auto key = store::field<std::string>(entry, "key");
        pins_[key] = {store::field<std::string>(entry, "text"), store::field<unsigned>(entry, "remind_after")};
        pins_[key].is_news = store::optional_field<bool>(entry, "is_news").value_or(false);
        if (pins_[key].text.empty()) pins_.erase(key);
    } else if (type == "tool_note" || type == "state") {
        (type == "state" ? state_ : notes_)[store::field<std::string>(entry, "key")] = entry.at("value");
    } else if (type == "approval") {
        approved_.insert(store::field<std::string>(entry, "key"));
    } else if (type == "write") {
        const auto path = store::field<std::string>(entry, "path");
        const auto at = store::field<std::int64_t>(entry, "at");
        reruns_.advance();
        for (auto& [event, job] : undelivered_) {
            if (job.writes.size() < most_stale_files) job.writes.emplace(path, at);
        }
    } else if (type != "summary") {
        throw error(errc::newer_format, "its type is unknown, so it may be from a newer whilst");
    }
}

void history::add_message(message_ptr added, origin from) {
    size_ += wire_size(*added);
    origins_.push_back(from);
    messages_.push_back(std::move(added));
}

void history::apply_compaction(const json::object& entry) {
    system_prompt_ = store::field<std::string>(entry, "prompt");
    earlier_requests_ = store::field<std::vector<std::string>>(entry, "requests");
    has_open_reply_ = false;
    messages_.clear();
    origins_.clear();
    size_ = 0;
    for (const auto& stored : entry.at("messages").as_array()) {
        message kept = decode_message(stored.as_object());
        kept.state.prefix_changed = true;
        add_message(std::make_shared<const message>(std::move(kept)), decode_origin(stored.as_object()));
    }
}

void history::apply_message(const json::object& entry) {
    auto added = std::make_shared<message>(decode_message(entry));
    const bool call_is_open = has_open_calls();
    if (added->role == role::tool ? !call_is_open || last_reply_->calls[calls_answered_].id != added->call_id
                                  : call_is_open) {
        throw error(errc::damaged_file, "a call is not followed by its result");
    }
    if (added->role == role::tool) ++calls_answered_;
    if (added->role != role::tool) has_open_reply_ = added->role == role::assistant && entry.contains("is_open");
    if (added->role == role::assistant) {
        reruns_.advance();
        last_reply_ = added;
        last_reply_seed_ = added->calls.empty() ? "" : store::field<std::string>(entry, "seed");
        calls_answered_ = 0;
        for (auto& [key, pinned] : pins_) pinned.rounds_unseen += added->calls.empty() ? 0 : 1;
    }
    const origin from = decode_origin(entry);
    if (first_prompt_.empty() && from == origin::person) first_prompt_ = text::head(added->text, longest_first_prompt);
    ++messages_logged_;
    stopped_ = entry.contains("stops_turn");
    add_message(std::move(added), from);
    if (const auto key = store::optional_field<std::string>(entry, "reminds_of"); key && pins_.contains(*key)) {
        pins_[*key].rounds_unseen = 0;
        pins_[*key].is_news = false;
    }

    apply_jobs(entry);
}

void history::apply_more_of_reply(const json::object& entry) {
    if (!has_open_reply_) throw error(errc::damaged_file, "it continues a reply that has ended");
    message more = decode_message(entry);
    if (entry.at("type") == "reply_part") {
        size_ += wire_size(more);
        return add_part(*last_reply_, std::move(more));
    }
    size_ -= std::min(size_, wire_size(*last_reply_));
    last_reply_->text.clear();
    last_reply_->state = {};
    add_part(*last_reply_, std::move(more));
    size_ += wire_size(*last_reply_);
    has_open_reply_ = false;
}

void history::apply_jobs(const json::object& entry) {
    if (const auto* ends = entry.if_contains("ends")) {
        for (const auto& ended : ends->as_array())
            ended_ids_.push_back(store::field<std::string>(ended.as_object(), "id"));
    }
    if (const auto name = store::optional_field<std::string>(entry, "unbinds")) jobs_->clear_name(*name);
    if (const auto* started = entry.if_contains("job")) {
        job_record job = parse_job_record(started->as_object());
        jobs_->add(job);
        const std::string event_id = job.event_id();
        const std::size_t epoch = reruns_.add(job);
        undelivered_.try_emplace(event_id, undelivered_job{std::move(job), jobs_->size(), epoch});
    }
    if (auto events = store::optional_field<std::vector<std::string>>(entry, "delivers")) {
        for (auto& event_id : *events) {
            undelivered_.erase(event_id);
            delivered_.insert(std::move(event_id));
        }
        if (undelivered_.empty()) reruns_ = {};
    }
}

open_call history::open_call_at(std::size_t position) const {
    const std::size_t index = calls_answered_ + position;
    return {last_reply_->calls.at(index), store::derived_uuid(last_reply_seed_ + "/" + std::to_string(index))};
}

std::vector<job_record> history::undelivered_jobs() const {
    std::map<std::size_t, const job_record*> ordered;
    for (const auto& [event, job] : undelivered_) ordered[job.position] = &job.record;
    std::vector<job_record> jobs;
    jobs.reserve(ordered.size());
    for (const auto& [position, job] : ordered) jobs.push_back(*job);
    return jobs;
}

std::vector<std::string> history::latest_ended_jobs(std::size_t most) const {
    return {ended_ids_.end() - static_cast<std::ptrdiff_t>(std::min(most, ended_ids_.size())), ended_ids_.end()};
}

std::string history::superseded_by(const job_record& job) const {
    const auto found = undelivered_.find(job.event_id());
    return found == undelivered_.end() ? "" : reruns_.of(found->second.record, found->second.epoch);
}

std::vector<std::string> history::stale_files(const job_record& job) const {
    std::vector<std::string> paths;
    const auto found = undelivered_.find(job.event_id());
    if (found == undelivered_.end()) return paths;
    for (const auto& [path, at] : found->second.writes) {
        if (!job.end || at <= job.end->ended_at) paths.push_back(path);
    }
    return paths;
}

}  // namespace whilst

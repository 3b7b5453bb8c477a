#include "agent/history.hpp"

#include <whilst/store/fields.hpp>
#include <whilst/store/ids.hpp>
#include <whilst/text.hpp>

#include <algorithm>
#include <array>

namespace whilst {
namespace {

constexpr std::size_t most_stale_files = 100;
constexpr std::array<std::string_view, 3> role_names{"user", "assistant", "tool"};
constexpr std::array<std::string_view, 3> origin_names{"person", "event", "runtime"};

message decode_message(const json::object& entry) {
    using store::field;
    using store::optional_field;
    const auto* name = std::ranges::find(role_names, field<std::string>(entry, "role"));
    if (name == role_names.end()) throw error("damaged_file", "its role is unknown");
    message decoded{.role = static_cast<role>(name - role_names.begin()), .text = field<std::string>(entry, "text")};
    if (const auto* calls = entry.if_contains("calls")) {
        for (const auto& call : calls->as_array()) {
            const auto& fields = call.as_object();
            decoded.calls.push_back({field<std::string>(fields, "id"), field<std::string>(fields, "name"),
                                     field<std::string>(fields, "arguments")});
        }
    }
    if (const auto provider = optional_field<std::string>(entry, "provider")) {
        decoded.state = {*provider, entry.at("provider_state")};
    }
    decoded.call_id = optional_field<std::string>(entry, "call_id").value_or("");
    decoded.is_error = optional_field<bool>(entry, "is_error").value_or(false);
    return decoded;
}

}  // namespace

history::history(std::string id, std::optional<store::conversation_log> log, std::vector<std::string> secrets)
    : id_(std::move(id)), log_(std::move(log)), secrets_(std::move(secrets)) {}

void history::resume() {
    log_.value().resume([this](const json::object& entry) { apply(entry); });
}

void history::read() {
    log_.value().read([this](const json::object& entry) { apply(entry); });
}

bool history::read_more() {
    return log_.value().read_more([this](const json::object& entry) { apply(entry); });
}

void history::sync() {
    if (log_) log_->sync();
}

void history::close() {
    if (log_) log_->close();
}

void history::set_system_prompt(std::string_view prompt) {
    const json::object entry{{"type", "prompt"}, {"text", text::mask(text::valid_utf8(prompt), secrets_)}};
    commit({&entry, 1});
}

void history::append(std::vector<history_entry> entries) {
    std::vector<json::object> encoded;
    encoded.reserve(entries.size());
    for (auto& entry : entries) encoded.push_back(encode(std::move(entry)));
    commit(encoded);
}

void history::append(history_entry entry) {
    const json::object encoded = encode(std::move(entry));
    commit({&encoded, 1});
}

void history::remember(std::string_view key, json::value value) {
    const json::object entry{{"type", "note"}, {"key", text::valid_utf8(key)}, {"value", std::move(value)}};
    commit({&entry, 1});
}

void history::record_write(std::string_view path) {
    if (undelivered_.empty()) return;
    const json::object entry{{"type", "write"}, {"path", text::valid_utf8(path)}, {"at", unix_time()}};
    commit({&entry, 1});
}

json::object history::encode(history_entry entry) const {
    const auto clean = [this](std::string_view raw) { return text::mask(text::valid_utf8(raw), secrets_); };
    message& content = entry.message;
    json::object stored{{"type", "message"},
                        {"role", role_names.at(static_cast<std::size_t>(content.role))},
                        {"at", unix_time()},
                        {"text", clean(content.text)}};
    if (content.role == role::user) stored["from"] = origin_names.at(static_cast<std::size_t>(entry.origin));
    if (content.role == role::tool) {
        stored["call_id"] = content.call_id;
        stored["is_error"] = content.is_error;
    }
    if (!content.calls.empty()) {
        auto& calls = stored["calls"].emplace_array();
        for (const auto& call : content.calls) {
            calls.push_back({{"id", clean(call.id)}, {"name", clean(call.name)}, {"arguments", clean(call.arguments)}});
        }
        stored["seed"] = store::random_uuid();
    }
    if (!content.state.provider.empty()) {
        stored["provider"] = content.state.provider;
        stored["provider_state"] = std::move(content.state.data);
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
    for (const auto& entry : entries) apply(entry);
}

void history::apply(const json::object& entry) {
    const auto type = store::field<std::string>(entry, "type");
    if (type == "message") {
        apply_message(entry);
    } else if (type == "prompt") {
        system_prompt_ = store::field<std::string>(entry, "text");
    } else if (type == "note") {
        notes_[store::field<std::string>(entry, "key")] = entry.at("value");
    } else if (type == "write") {
        const auto path = store::field<std::string>(entry, "path");
        const auto at = store::field<std::int64_t>(entry, "at");
        for (auto& [event, job] : undelivered_) {
            if (job.writes.size() < most_stale_files) job.writes.emplace(path, at);
        }
    } else {
        throw error("damaged_file", "its type is unknown");
    }
}

void history::apply_message(const json::object& entry) {
    auto added = std::make_shared<const message>(decode_message(entry));
    const bool call_is_open = last_reply_ && calls_answered_ < last_reply_->calls.size();
    if (added->role == role::tool ? !call_is_open || last_reply_->calls[calls_answered_].id != added->call_id
                                  : call_is_open) {
        throw error("damaged_file", "a call is not followed by its result");
    }
    if (added->role == role::tool) ++calls_answered_;
    if (added->role == role::assistant) {
        last_reply_ = added;
        last_reply_seed_ = added->calls.empty() ? "" : store::field<std::string>(entry, "seed");
        calls_answered_ = 0;
    }
    messages_.push_back(std::move(added));

    if (const auto* started = entry.if_contains("job")) {
        job_record job = parse_job_record(started->as_object());
        job_places_[job.id()] = job_places_[job.handle] = job_ids_.size();
        job_ids_.push_back(job.id());
        const std::string event_id = job.event_id();
        undelivered_[event_id].record = std::move(job);
    }
    if (auto events = store::optional_field<std::vector<std::string>>(entry, "delivers")) {
        for (auto& event_id : *events) {
            undelivered_.erase(event_id);
            delivered_.insert(std::move(event_id));
        }
    }
}

std::vector<open_call> history::open_calls() const {
    std::vector<open_call> open;
    for (std::size_t i = calls_answered_; last_reply_ && i < last_reply_->calls.size(); ++i) {
        open.push_back({last_reply_->calls[i], store::derived_uuid(last_reply_seed_ + "/" + std::to_string(i))});
    }
    return open;
}

const std::string* history::job_id(const std::string& id_or_handle) const {
    const auto found = job_places_.find(id_or_handle);
    return found == job_places_.end() ? nullptr : &job_ids_[found->second];
}

std::vector<job_record> history::undelivered_jobs() const {
    std::vector<job_record> jobs;
    jobs.reserve(undelivered_.size());
    for (const auto& [event, job] : undelivered_) jobs.push_back(job.record);
    std::ranges::sort(jobs, {}, [this](const job_record& job) { return job_places_.at(job.id()); });
    return jobs;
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

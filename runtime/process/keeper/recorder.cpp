#include "runtime/process/keeper/recorder.hpp"

namespace whilst::keeper {
namespace {

constexpr std::chrono::milliseconds longest_retry_delay = std::chrono::seconds(10);
constexpr duration longest_retrying = std::chrono::hours(24 * 7);

}  // namespace

recorder::recorder(const msg::start& order, std::shared_ptr<store::file_system> files)
    : store_(std::move(files), order.state_folder),
      secrets_(order.secrets),
      record_(order.job),
      log_(order.max_log_bytes, [this] { return claim().log; }) {}

// A foreground command that outgrows memory takes a claim too, which tells expiry that its log is still being written.
const store::job_claim& recorder::claim() {
    const std::string& id = record_.id();
    // A disk that other machines share may have no locks.
    if (!claim_) claim_ = record_.lives_by_claim ? store_.try_claim(id) : store::job_claim{store_.open_log(id)};
    if (!claim_) throw error(errc::storage_error, "another process holds job " + id);
    return *claim_;
}

void recorder::begin(const job_record& job, const std::function<bool()>& is_wanted) {
    try {
        claim();
        if (!is_wanted()) {
            store_.remove_log(job.id());
            throw error(errc::storage_error, "the agent has gone");
        }
        store_.create(*claim_, job);
    } catch (const error& failure) {
        if (!log_.has_file()) claim_.reset();
        throw error(errc::background_storage_error, failure.what());
    }
    record_ = job;
    take_over();
}

void recorder::take_over() {
    is_job_ = true;
    log_.spill();
}

void recorder::note_start() {
    record_.queued = false;
    record_.started_at = unix_time();
    save(store::durability::lazy);
}

void recorder::note_ready() {
    record_.ready = true;
    save(store::durability::lazy);
}

void recorder::finish(job_end end, bool has_owner) {
    const std::string footnote = std::move(end.content);
    log_.append(masker_.finish());
    log_.summarise(end, record_.output_source(), secrets_);
    if (!footnote.empty()) {
        if (!end.content.empty() && !end.content.ends_with('\n')) end.content += '\n';
        end.content =
            text::keep_ends(end.content + text::mask(footnote, secrets_), text::result_limit, record_.output_file());
    }
    record_.conclude(std::move(end));
    // If this fails, expiry is still due once an hour.
    if (claim_ && !has_owner) try_to([&] { store_.note_growth(claim_->log->size()); });
    if (is_job_) {
        // An owner that is told will log the end in its conversation, from which the record can be rebuilt.
        const bool will_be_logged = has_owner && !record_.spec.conversation_id.empty();
        save(will_be_logged ? store::durability::lazy : store::durability::synced);
    } else if (claim_) {
        claim_->log->unlock();
    }
}

void recorder::save(store::durability how) {
    retry_at_ = never;
    std::optional<job_end>& end = record_.end;
    try {
        if (end) end->storage_problem.clear();
        // Another machine must not see the end before the output.
        if (end && !record_.lives_by_claim) claim().log->sync();
        job_record stored = store_.update(claim(), record_, how);
        if (end) end = std::move(stored.end);
    } catch (const error& failure) {
        // Until the disk takes the end, this process may be the only place where it is known.
        if (end) end->storage_problem = failure.what();
        const bool is_too_old = end && duration(unix_time() - end->ended_at) > longest_retrying;
        if (forgotten_ || is_too_old || failure.code() != errc::storage_error) return;
        retry_at_ = right_now() + retry_delay_;
        retry_delay_ = std::min(retry_delay_ * 2, longest_retry_delay);
    }
}

void recorder::forget() {
    forgotten_ = true;
    if (retry_at_ != never) retry_at_ = instant::min();
}

void recorder::advance(instant now) {
    if (now >= retry_at_) save(store::durability::synced);
}

}  // namespace whilst::keeper

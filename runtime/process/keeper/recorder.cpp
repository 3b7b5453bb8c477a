#include "runtime/process/keeper/recorder.hpp"

#include "store/base/files.hpp"

#include <whilst/error.hpp>
#include <whilst/text.hpp>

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

// A foreground command that outgrows memory has one too, which tells expiry that its log is still being written.
const store::job_claim& recorder::claim() {
    if (!claim_) claim_ = store_.try_claim(record_.id());
    if (!claim_) throw error(errc::storage_error, "another process holds job " + record_.id());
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
    is_job_ = true;
    log_.spill();
}

void recorder::note_start() {
    record_.queued = false;
    record_.started_at = unix_time();
    store_progress();
}

void recorder::note_ready() {
    record_.ready = true;
    store_progress();
}

void recorder::store_progress() {
    retry_at_ = store_.try_update(claim(), record_) ? never : right_now() + std::chrono::seconds(1);
}

void recorder::finish(job_end end, const std::string& footnote, bool has_owner) {
    log_.append(masker_.finish());
    log_.summarise(end, record_.output_source(), secrets_);
    if (!footnote.empty()) {
        if (!end.content.empty() && !end.content.ends_with('\n')) end.content += '\n';
        end.content =
            text::keep_ends(end.content + text::mask(footnote, secrets_), text::result_limit, record_.output_file());
    }
    record_.conclude(std::move(end));
    if (!has_owner) count_growth();
    if (is_job_) {
        // An owner that is told will log the end in its conversation, from which the record can be rebuilt.
        const bool will_be_logged = has_owner && !record_.spec.conversation_id.empty();
        store_end(will_be_logged ? store::durability::lazy : store::durability::synced);
    } else if (claim_) {
        claim_->log->unlock();
    }
}

void recorder::store_end(store::durability how) {
    job_end& end = record_.end.value();
    retry_at_ = never;
    try {
        end.storage_problem.clear();
        record_ = store_.update(claim(), record_, how);
    } catch (const error& failure) {
        // Until the disk takes it, this process may be the only place where the true end is known.
        end.storage_problem = failure.what();
        const bool is_too_old = duration(unix_time() - end.ended_at) > longest_retrying;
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
    if (now < retry_at_) return;
    if (record_.end) return store_end(store::durability::synced);
    store_progress();
}

void recorder::count_growth() {
    try {
        if (claim_) store_.note_growth(claim_->log->size());
    } catch (const error&) {
        // Expiry is also due once an hour.
    }
}

}  // namespace whilst::keeper

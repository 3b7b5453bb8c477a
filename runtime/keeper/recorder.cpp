#include "keeper/recorder.hpp"

#include <whilst/error.hpp>
#include <whilst/text.hpp>

#include <algorithm>

namespace whilst::keeper {
namespace {

constexpr std::chrono::milliseconds longest_retry_delay = std::chrono::seconds(10);
constexpr duration longest_retrying = std::chrono::hours(24 * 7);

}  // namespace

recorder::recorder(job_record command, const std::string& workspace, const std::string& state_folder,
                   std::uint64_t max_log_bytes, std::vector<std::string> secrets)
    : workspace_(workspace),
      state_folder_(state_folder),
      store_(files_, workspace_, state_folder_),
      secrets_(std::move(secrets)),
      record_(std::move(command)),
      log_(max_log_bytes, [this] { return open_spill(); }) {}

// The lock tells expiry that a foreground command, which has no record, is still writing.
std::shared_ptr<store::file> recorder::open_spill() {
    spill_claim_ = store_.try_claim(record_.id());
    return spill_claim_ ? spill_claim_->log : store_.open_log(record_.id());
}

void recorder::begin(const job_record& job, const std::function<bool()>& is_wanted) {
    try {
        auto claim = store_.try_claim(job.id());
        if (!claim) claim = spill_claim_;
        if (!claim) throw error(errc::storage_error, "another process holds job " + job.id());
        if (!is_wanted()) {
            store_.remove_log(job.id());
            throw error(errc::storage_error, "the agent has gone");
        }
        store_.create(*claim, job);
        claim_ = std::move(claim);
    } catch (const error& failure) {
        throw error(errc::background_storage_error, failure.what());
    }
    record_ = job;
    log_.move_to(claim_->log);
}

void recorder::finish(job_end end, const std::string& footnote) {
    end.ended_at = unix_time();
    restore();
    log_.summarise(end, record_.output_file(), secrets_);
    if (!footnote.empty()) {
        if (!end.content.empty() && !end.content.ends_with('\n')) end.content += '\n';
        end.content =
            text::keep_ends(end.content + text::mask(footnote, secrets_), text::result_limit, record_.output_file());
    }
    record_.end = std::move(end);
    if (!claim_ && spill_claim_) spill_claim_->log->unlock();
}

void recorder::write_end(const end_queue& queue, bool expects_more) {
    turn_ = queue.await_turn();
    spent_ = turn_->take_file();
    retry_at_ = instant::min();
    try {
        store_end(expects_more || turn_->has_successor() ? &spent_ : nullptr);
    } catch (const error& failure) {
        record_.end.value().storage_problem = failure.what();
    }
}

void recorder::keep_spare() {
    try {
        store_.keep_spare(record_);
    } catch (const error&) {
        // It is only a second copy.
    }
}

// `git clean` may have taken the folder, or the workspace, which is our own current folder, may have been moved.
void recorder::restore() {
    try {
        if (!log_.has_file() || files_->status(store_.log_path(record_.id()))) return;
        std::error_code deleted;
        if (const auto here = std::filesystem::current_path(deleted); !deleted && here != workspace_) {
            workspace_ = here;
            store_ = store::job_store(files_, workspace_, state_folder_);
        }
        if (auto claim = store_.try_claim(record_.id())) {
            log_.move_to(claim->log);
            if (claim_) claim_ = std::move(claim);
            if (claim_ && !record_.end) store_.create(*claim_, record_);
        }
    } catch (const error&) {
        // The result still has both ends of the output.
    }
}

void recorder::store_end(store::spent_file* recycled) {
    record_ = store_.finish(claim_.value(), record_, recycled);
    stored_ = true;
}

void recorder::forget() {
    forgotten_ = true;
    if (retry_at_ != never) retry_at_ = instant::min();
}

void recorder::advance(instant now) {
    if (now < retry_at_) return;
    retry_at_ = never;
    const auto turn = std::move(turn_);
    auto spent = std::move(spent_);
    try {
        if (!stored_) {
            restore();
            store_end(nullptr);
        }
        store_.sync();
        if (turn) turn->leave_file(std::move(spent));
    } catch (const error& failure) {
        // Until the disk takes it, this process is the only place where the true end is known.
        std::error_code unknown;
        const bool hopeless = stored_ || forgotten_ || failure.code() != errc::storage_error ||
                              !exists(workspace_, unknown) ||
                              duration(unix_time() - record_.end.value().ended_at) > longest_retrying;
        if (hopeless) return;
        retry_at_ = now + retry_delay_;
        retry_delay_ = std::min(retry_delay_ * 2, longest_retry_delay);
    }
}

}  // namespace whilst::keeper

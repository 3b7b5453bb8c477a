#pragma once

#include "runtime/process/keeper/instant.hpp"
#include "runtime/process/protocol.hpp"
#include "store/base/stream_masker.hpp"
#include "store/records/job_store.hpp"
#include "store/records/output_log.hpp"

namespace whilst::keeper {

/// The keeper's side of the disk: one command's output and, if it is a job, its record.
class recorder {
public:
    recorder(const msg::start& order, std::shared_ptr<store::file_system> files);
    recorder(const recorder&) = delete;
    recorder& operator=(const recorder&) = delete;

    const job_record& record() const { return record_; }
    bool is_job() const { return is_job_; }
    const store::job_store& records() const { return store_; }
    const store::output_log& log() const { return log_; }
    /// Logs a piece of output, with the secrets masked.
    void append(std::string_view bytes) { log_.append(masker_.add(bytes)); }

    /// Stores `job`, unless `is_wanted`, which is asked once the claim is held, says no.
    /// Throws `background_storage_error`.
    void begin(const job_record& job, const std::function<bool()>& is_wanted);
    /// In place of `begin`, for a job that somebody else has stored.
    void take_over();
    /// These note that a queued job has begun, and that a service is ready.
    void note_start();
    void note_ready();

    /// Puts the output before `end`'s content, and tries to store the end if this is a job.
    void finish(job_end end, bool has_owner);

    /// Tries again, when it is time, to store what the disk has refused.
    void advance(instant now);
    /// The end is safe in a conversation, so one more try at storing it is enough.
    void forget();
    /// When there is next something to do. `never` once the end is stored.
    instant next_wake() const { return retry_at_; }

private:
    const store::job_claim& claim();
    void save(store::durability how);

    store::job_store store_;
    std::vector<std::string> secrets_;
    store::stream_masker masker_{secrets_};
    job_record record_;
    std::optional<store::job_claim> claim_;
    store::output_log log_;
    bool is_job_ = false;
    bool forgotten_ = false;
    instant retry_at_ = never;
    std::chrono::milliseconds retry_delay_{100};
};

}  // namespace whilst::keeper

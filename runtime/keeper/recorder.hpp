#pragma once

#include "keeper/end_queue.hpp"
#include "keeper/instant.hpp"

#include <whilst/store/job_store.hpp>
#include <whilst/store/output_log.hpp>

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace whilst::keeper {

/// The keeper's side of the disk: one command's output and, if it is a job, its record.
class recorder {
public:
    recorder(job_record command, const std::string& workspace, const std::string& state_folder,
             std::uint64_t max_log_bytes, std::vector<std::string> secrets);
    recorder(const recorder&) = delete;
    recorder& operator=(const recorder&) = delete;

    const job_record& record() const { return record_; }
    bool is_job() const { return claim_.has_value(); }
    store::output_log& log() { return log_; }
    const std::vector<std::string>& secrets() const { return secrets_; }

    /// Makes `job` durable as `running`, unless `is_wanted`, which is asked once the claim is held, says no.
    /// Throws `background_storage_error`.
    void begin(const job_record& job, const std::function<bool()>& is_wanted);

    /// Completes `end` with the output and `footnote`.
    void finish(job_end end, const std::string& footnote);
    /// Tries to store a job's end, in a turn that lasts until `advance`. `expects_more` leaves a file for the next end
    /// even if none is waiting yet.
    void write_end(const end_queue& queue, bool expects_more);
    /// For when there is no agent to tell.
    void keep_spare();
    /// Writes the log and the running record again if they have been deleted.
    void restore();
    /// Makes the end durable, or tries again if the disk has been refusing it.
    void advance(instant now);
    /// The end is safe in a conversation, so one more try at storing it is enough.
    void forget();
    /// When there is next something to do. `never` once the end is safe.
    instant next_wake() const { return retry_at_; }

private:
    std::shared_ptr<store::file> open_spill();
    void store_end(store::spent_file* recycled);

    std::shared_ptr<store::file_system> files_ = store::native_file_system();
    store::path workspace_;
    store::path state_folder_;
    store::job_store store_;
    std::vector<std::string> secrets_;
    job_record record_;
    std::optional<store::job_claim> claim_;
    std::optional<store::job_claim> spill_claim_;
    store::output_log log_;
    std::unique_ptr<end_queue::turn> turn_;
    store::spent_file spent_;
    bool stored_ = false;
    bool forgotten_ = false;
    instant retry_at_ = never;
    std::chrono::milliseconds retry_delay_{100};
};

}  // namespace whilst::keeper

#include "runtime/executors/slurm/keeper/controller.hpp"
#include "runtime/executors/slurm/keeper/news.hpp"
#include "runtime/executors/slurm/keeper/roles.hpp"
#include "runtime/process/keeper/instant.hpp"
#include "runtime/process/keeper/peer.hpp"
#include "store/base/strings.hpp"
#include "store/records/output_log.hpp"

#include <list>

namespace whilst::slurm {

BOOST_DESCRIBE_STRUCT(absence, (), (beat, at))

namespace {

namespace msg = keeper::msg;
using keeper::instant;
using keeper::right_now;

constexpr auto file_interval = std::chrono::milliseconds(500);
constexpr auto consulting_interval = std::chrono::seconds(5);
constexpr auto longest_idle = std::chrono::seconds(1);
// How old the answer of `squeue` may be.
constexpr duration oldest_when_following = std::chrono::minutes(1);
constexpr duration oldest_when_probing = std::chrono::seconds(10);

/// One job that the host has asked about. The files are the truth, and Slurm is asked only to learn of a job that died
/// without a word.
class followed_job {
public:
    followed_job(store::descriptor socket, bool is_probe, std::string state_folder, controller& slurm)
        : host_{std::move(socket)}, is_probe_(is_probe), state_folder_(std::move(state_folder)), slurm_(slurm) {}

    pollfd to_poll() const { return host_.to_poll(); }
    bool is_over() const { return host_.closed || (is_answered_ && host_.is_flushed()); }

    void serve(short events, bool is_time_to_look) {
        host_.serve(events, [this](const auto& request) { this->obey(request); });
        if (!files_ || is_answered_ || host_.closed) return;
        try {
            if (is_probe_) return answer_probe();
            if (is_time_to_look && !job_.end) follow();
            // Freeing the job's place in Slurm's queue is worth only a short wait.
            const bool is_held_back = slurm_.is_cancelling(job_.id()) && right_now() < consult_at_;
            if (job_.end && !is_held_back) answer(msg::ended{*job_.end});
        } catch (const error& failure) {
            answer(msg::refused{failure.code(), failure.what()});
        }
    }

private:
    void obey(const auto& /*request*/) {}

    void obey(const msg::start& order) {
        job_ = order.job;
        secrets_ = order.secrets;
        files_.emplace(state_folder_, job_.id());
        if (!is_probe_) host_.send(msg::hello{.queued = job_.queued});
    }

    // A node looks for the file, so a running job stops even whilst the controller is away.
    void obey(const msg::cancel& request) {
        consult_at_ = right_now() + consulting_interval;
        files_.value().write("cancel", to_string(request.by));
        is_stopping_ = !files_->prevent_start();
        if (is_stopping_) return;
        job_ = files_->conclude(job_, {.status = job_status::cancelled, .cancelled_by = request.by});
        slurm_.cancel(job_.id());
    }

    void obey(const msg::read& request) {
        const auto log = files_.value().records.open_log(job_.id());
        const output_slice slice = store::read_log(*log, {}, log->size(), request.offset, request.limit);
        host_.send(
            msg::reply{slice.offset, slice.total, text::mask(slice.bytes, secrets_, text::masking::keep_length)});
    }

    void answer(const keeper::message& last) {
        host_.send(last);
        is_answered_ = true;
    }

    void answer_probe() {
        if (!reload()) return answer(msg::reply{});
        if (job_.end) files_->clear_up();
        if (job_.end || consult(oldest_when_probing)) answer(msg::reply{.payload = json::serialize(to_json(job_))});
    }

    void follow() {
        const bool was_queued = job_.queued;
        reload();
        const bool has_started = job_.locator.contains("node") && !(job_.end && job_.end->never_started);
        if (was_queued && has_started) host_.send(msg::started{job_.started_at});
        for (const placed_notice& one : has_started ? read_json<news>(*files_, "news").notices : news().notices) {
            if (one.place <= notices_told_) continue;
            notices_told_ = one.place;
            host_.send(msg::notice{one.kind, text::mask(one.text, secrets_), one.number});
        }
        if (job_.end) return files_->clear_up();
        if (right_now() < consult_at_) return;
        // A node that is suspended or stuck does not see the file.
        if (std::exchange(is_stopping_, false)) slurm_.cancel(job_.id());
        if (consult(oldest_when_following)) consult_at_ = right_now() + consulting_interval;
    }

    /// False if the record has gone.
    bool reload() {
        const auto stored = files_->records.load(job_.id());
        if (stored) job_ = *stored;
        if (job_.end) job_.end->content = text::mask(job_.end->content, secrets_);
        return stored.has_value();
    }

    /// Ends the job if it can no longer get an end. False whilst `squeue` has yet to answer.
    bool consult(duration oldest) {
        if (files_->is_locked("submitting") || files_->is_locked("waiting")) return true;
        // If the submitter was killed, only an answer from after that can say whether Slurm has the job.
        if (files_->read("sent").empty()) files_->write("sent", std::to_string(orphaned_at_ = unix_time()));
        const queue_view* queue = slurm_.view(unix_time() - oldest.count(), orphaned_at_);
        if (queue == nullptr) return false;
        if (const std::string reason = queue->reason_for(job_); !reason.empty()) job_.locator["reason"] = reason;
        job_facts facts{.sent_at = text::parse_number<std::int64_t>(files_->read("sent")).value_or(unix_time()),
                        .heartbeat = read_json<news>(*files_, "news").at,
                        .missing = read_json<absence>(*files_, "lost"),
                        .cancelled_by = read_cancel(*files_),
                        .messages = text::mask(files_->read("out"), secrets_)};
        while (carry_out(judge(job_.id(), facts, *queue, unix_time()), facts)) {
        }
        return true;
    }

    /// True if the job is to be judged again.
    bool carry_out(verdict given, job_facts& facts) {
        if (given.next == verdict::action::try_claim) facts.has_begun = !files_->prevent_start();
        if (given.next == verdict::action::note_absence)
            files_->write("lost", json::serialize(store::to_object(absence{facts.heartbeat, unix_time()})));
        if (given.next == verdict::action::end) {
            const std::string footnote = std::move(given.end.content);
            store::summarise_log(*files_->records.open_log(job_.id()), given.end, job_.output_source(), secrets_);
            given.end.content += footnote;
            job_.queued = facts.has_begun == false;
            job_.locator.erase("reason");
            job_ = files_->conclude(job_, std::move(given.end));
            reload();
        }
        return given.next == verdict::action::try_claim;
    }

    keeper::peer host_;
    bool is_probe_;
    std::string state_folder_;
    controller& slurm_;
    std::optional<cluster_files> files_;  ///< Empty until the host has named the job.
    job_record job_;
    std::vector<std::string> secrets_;
    std::uint64_t notices_told_ = 0;
    instant consult_at_ = right_now() + consulting_interval;
    std::int64_t orphaned_at_ = 0;
    bool is_stopping_ = false;
    bool is_answered_ = false;
};

}  // namespace

int follow_jobs(const std::string& state_folder) {
    controller slurm(state_folder);
    std::list<followed_job> jobs;
    instant look_at;
    for (int host = STDIN_FILENO; host >= 0 || !jobs.empty();) {
        std::vector<pollfd> watched{{host, POLLIN}, {slurm.signal(), POLLIN}};
        for (const followed_job& job : jobs) watched.push_back(job.to_poll());
        const instant wake = jobs.empty() ? right_now() + longest_idle : look_at;
        const bool is_quiet = ::poll(watched.data(), watched.size(), keeper::milliseconds_until(wake)) == 0;
        // What the host has sent already is still served. For more, it finds that it must start another follower.
        if (is_quiet && jobs.empty()) ::shutdown(host, SHUT_RD);

        slurm.advance();
        const bool is_time_to_look = right_now() >= look_at;
        const pollfd* events = &watched[1];
        for (followed_job& job : jobs) job.serve((++events)->revents, is_time_to_look);
        jobs.remove_if(std::mem_fn(&followed_job::is_over));
        if (is_time_to_look) look_at = right_now() + file_interval;

        if (watched[0].revents == 0) continue;
        std::string request;
        if (auto socket = os::receive_with_descriptor(host, request, 0))
            jobs.emplace_back(std::move(socket), request == probe_request, state_folder, slurm);
        if (request.empty()) host = -1;
    }
    return 0;
}

}  // namespace whilst::slurm

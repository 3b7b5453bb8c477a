#include "runtime/executors/slurm/cluster_job.hpp"

#include "store/base/json_fields.hpp"
#include "store/records/output_log.hpp"

#include <whilst/error.hpp>

#include <fmt/format.h>

namespace whilst::slurm {
namespace {

constexpr duration file_interval{500};
constexpr duration slurm_interval = std::chrono::minutes(1);
// NFS may hide another machine's write for this long.
constexpr duration longest_cache = std::chrono::minutes(1);

}  // namespace

cluster_job::cluster_job(const asio::any_io_executor& executor, controller& slurm, const supervisor_options& options,
                         job_record job)
    : slurm_(slurm),
      options_(options),
      files_(options.storage.files, options.storage.state_folder(), job.id()),
      job_(std::move(job)),
      changed_(executor) {}

void cluster_job::reload() {
    if (auto stored = files_.records.load(job_.id())) job_ = std::move(*stored);
    if (!job_.end) return;
    job_.end->content = text::mask(job_.end->content, options_.secrets);
    files_.clear_up();
}

json::object cluster_job::news() const {
    return store::parse_object(files_.read("news").value_or("{}"));
}

awaitable<job_record> cluster_job::look(duration most_age) {
    reload();
    if (!job_.end) co_await consult(most_age);
    job_record seen = job_;
    if (!reason_.empty() && !seen.end) seen.locator["reason"] = reason_;
    co_return seen;
}

awaitable<void> cluster_job::consult(duration most_age) {
    if (files_.is_locked("submitting") || files_.is_locked("waiting")) co_return;
    if (!files_.read("sent")) {
        // Its submitter was killed. Only an answer from after that can say whether Slurm has it.
        files_.write("sent", std::to_string(unix_time()));
        most_age = duration(1);
    }
    const queue_view* queue = co_await slurm_.view(most_age);
    reload();
    if (!job_.end) judge(*queue);
}

void cluster_job::judge(const queue_view& queue) {
    const auto listed = queue.jobs.find(job_.id());
    const bool is_listed = listed != queue.jobs.end();
    reason_ = !queue.problem.empty()                                          ? queue.problem
              : is_listed && listed->second.state == "PENDING" && job_.queued ? listed->second.reason
                                                                              : "";
    const bool is_too_early = queue.asked_at < std::strtoll(files_.read("sent").value_or("").c_str(), nullptr, 10);
    if (!queue.problem.empty() || (is_listed ? !listed->second.is_over() : is_too_early)) return;
    const std::string state = is_listed ? listed->second.state : "";
    if (!files_.claim("host") && files_.read("claim") != "host") return end_as_lost(state);
    job_end end{.status = job_status::interrupted,
                .content = "its command never began, and Slurm does not have the job"};
    if (state == "CANCELLED" || files_.read("cancel")) {
        end = {.status = job_status::cancelled, .cancelled_by = canceller::user};
    } else if (is_listed) {
        end.status = job_status::failed;
        end.error_code = errc::shell_start_failed;
        end.content = fmt::format(
            "Slurm ended it as {} before its command began. The node must see the state folder {}, and be able to run "
            "this machine's programs from there.\n{}",
            state, options_.storage.state_folder().native(),
            text::tail(text::mask(files_.read("out").value_or(""), options_.secrets), 2000));
    }
    job_ = files_.end_unstarted(job_, std::move(end));
}

// A keeper that Slurm has forgotten may still run, and then its heartbeat changes.
void cluster_job::end_as_lost(const std::string& state) {
    const std::uint64_t beat = count_of(news()["at"]);
    json::object lost = store::parse_object(files_.read("lost").value_or("{}"));
    if (lost.empty() || count_of(lost["beat"]) != beat)
        return files_.write("lost", fmt::format(R"({{"beat":{},"at":{}}})", beat, unix_time()));
    if (duration(unix_time() - static_cast<std::int64_t>(count_of(lost["at"]))) < longest_cache) return;
    job_end end{.status = job_status::interrupted, .ended_at = unix_time()};
    store::summarise_log(*files_.records.open_log(job_.id()), end, job_.output_source(), options_.secrets);
    end.content +=
        fmt::format("[it left no end, and Slurm {}]\n", state.empty() ? "has forgotten it" : "says " + state);
    job_.end = std::move(end);
    job_ = files_.save(job_);
    files_.clear_up();
}

awaitable<job_end> cluster_job::wait(notice_handler on_notice) {
    co_await alongside(follow_files(std::move(on_notice)), follow_slurm());
    if (!job_.end) throw error(errc::background_closed, "it was left running");
    co_return *job_.end;
}

// Apart, so that a controller which is slow to fail delays no end.
awaitable<void> cluster_job::follow_slurm() {
    for (;;) {
        const bool was_stopping = std::exchange(is_stopping_, false);
        co_await options_.clock->sleep(std::chrono::seconds(5));
        // A keeper that is suspended or stuck does not see the file.
        if (was_stopping) co_await run_scancel();
        co_await consult(slurm_interval);
    }
}

awaitable<void> cluster_job::follow_files(notice_handler on_notice) {
    for (bool was_queued = job_.queued; !is_released_;) {
        if (const auto who = std::exchange(to_stop_, std::nullopt)) co_await ask_to_stop(*who);
        if (on_notice && !was_queued) tell_news(on_notice);
        reload();
        if (on_notice && std::exchange(was_queued, job_.queued) && !job_.queued) {
            on_notice({.what = job_notice::kind::started, .at = job_.started_at});
        }
        if (job_.end) co_return;
        if (!to_stop_ && !is_released_) co_await first_of(changed_.wait(), options_.clock->sleep(file_interval));
    }
}

void cluster_job::tell_news(const notice_handler& on_notice) {
    const json::value told = news();
    for (const json::value& one : items_of(field(told, "notices"))) {
        if (count_of(field(one, "place")) <= notices_told_) continue;
        notices_told_ = count_of(field(one, "place"));
        on_notice({static_cast<job_notice::kind>(count_of(field(one, "kind"))),
                   text::mask(std::string(string_of(field(one, "text"))), options_.secrets),
                   static_cast<int>(count_of(field(one, "number")))});
    }
}

// A keeper looks for the file, so a running job stops even whilst the controller is away.
awaitable<void> cluster_job::ask_to_stop(canceller who) {
    files_.write("cancel", to_string(who));
    is_stopping_ = true;
    if (!files_.claim("host") && files_.read("claim") != "host") co_return;
    job_end end{.status = job_status::cancelled, .cancelled_by = who};
    job_ = files_.end_unstarted(job_, std::move(end));
    // This only frees its place in the queue, so it is not worth a long wait.
    co_await first_of(run_scancel(), options_.clock->sleep(std::chrono::seconds(5)));
}

awaitable<void> cluster_job::run_scancel() {
    std::string script =
        fmt::format(R"sh(unset "${{!SCANCEL_@}}"; scancel --user="$(id -u)" --name=whilst-{})sh", job_.id());
    co_await slurm_.run(std::move(script));
}

void cluster_job::stop(canceller who) {
    to_stop_ = who;
    changed_.notify_all();
}

bool cluster_job::release(bool /*leftovers*/) {
    is_released_ = true;
    changed_.notify_all();
    return true;
}

awaitable<output_slice> cluster_job::read(std::optional<std::uint64_t> offset, std::size_t limit) {
    const auto log = files_.records.open_log(job_.id());
    output_slice slice = store::read_log(*log, {}, log->size(), offset, limit);
    slice.bytes = text::mask(slice.bytes, options_.secrets, text::masking::keep_length);
    co_return slice;
}

}  // namespace whilst::slurm

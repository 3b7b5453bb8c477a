#include "runtime/executors/slurm/keeper/news.hpp"
#include "runtime/executors/slurm/keeper/roles.hpp"
#include "runtime/executors/slurm/keeper/verdicts.hpp"
#include "runtime/process/keeper/core.hpp"
#include "store/base/paths.hpp"

#include <csignal>

namespace whilst::slurm {
namespace {

using keeper::instant;
using keeper::right_now;

constexpr auto look_interval = std::chrono::milliseconds(500);
constexpr auto heartbeat = std::chrono::seconds(20);
constexpr std::size_t most_notices = 200;
// Retrying holds the allocation.
constexpr duration longest_storing = std::chrono::minutes(10);
// Longer than Slurm's own grace can be, after which it kills the job itself.
constexpr duration slurms_grace = std::chrono::hours(24);

/// The channel of a keeper on a node, which has no owner and no socket.
class file_channel final : public keeper::channel {
public:
    file_channel(keeper::msg::start order, cluster_files files)
        : files_(std::move(files)), core_(std::move(order), signals_, *this) {}

    void run() {
        core_.recorder.take_over();
        core_.start_queued();
        core_.run();
    }

private:
    instant watch(std::vector<pollfd>& /*watched*/) override { return look_at_; }

    void serve(const pollfd* /*events*/) override {
        if (right_now() < look_at_) return;
        look_at_ = right_now() + look_interval;
        const job_record& job = core_.job();
        if (job.end && duration(unix_time() - job.end->ended_at) > longest_storing) core_.recorder.forget();
        try {
            if (const auto who = read_cancel(files_)) core_.cancel(*who);
            if (job.end || right_now() < tell_at_) return;
            // The host has given the job up, after a time in which we could not be heard.
            if (files_.records.load(job.id()).value_or(job).end) core_.stop(job_status::interrupted);
            write_news();
        } catch (const error&) {
            return;  // A disk that is away for a while must not cost the job.
        }
    }

    // The command takes the place of the batch script, so it gets what Slurm sends to that.
    void on_signal(int number) override {
        is_terminated_ = is_terminated_ || number == SIGTERM;
        if (number != SIGCHLD && number != SIGPIPE && number != SIGXFSZ) core_.tree.signal_shell(number);
    }

    void on_notice(const job_notice& notice) override {
        auto& told = news_.notices;
        const std::uint64_t place = told.empty() ? 1 : told.back().place + 1;
        if (told.size() == most_notices) told.erase(told.begin());
        told.push_back({place, static_cast<std::uint8_t>(notice.what), notice.text, notice.number});
        tell_at_ = look_at_ = {};
    }

    void on_end(job_end end) override {
        if (is_terminated_ && end.status == job_status::failed) end.status = job_status::interrupted;
        if (core_.is_queued()) end.content = "The node must see the workspace and the state folder.";
        try {
            if (!news_.notices.empty()) write_news();
            const std::string messages = files_.read("out");
            apply_stop_reason(end, messages, read_cancel(files_));
            if (end.status != job_status::completed) core_.recorder.append(text::tail_lines(messages, 2000));
        } catch (const error&) {
            // The end is true without Slurm's words, and the recorder waits for the disk.
        }
        core_.recorder.finish(std::move(end), false);
    }

    // What the shell leaves behind cannot outlive the allocation.
    std::optional<duration> leftover_grace() const override {
        return is_terminated_ ? slurms_grace : keeper::process_tree::usual_grace;
    }

    void write_news() {
        news_.at = unix_time();
        files_.write("news", json::serialize(store::to_object(news_)));
        tell_at_ = right_now() + heartbeat;
    }

    os::signal_reader signals_{SIGCHLD, SIGPIPE, SIGXFSZ, SIGTERM, SIGINT, SIGHUP,
                               SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM, SIGURG, SIGXCPU};
    cluster_files files_;
    keeper::core core_;
    news news_;
    instant look_at_;
    instant tell_at_;
    bool is_terminated_ = false;
};

}  // namespace

int run_on_node() {
    const auto given = store::from_object<node_order>(store::parse_object(os::read_rest(STDIN_FILENO)));
    keeper::msg::start order{{given.workspace},   given.job,           {}, given.script, given.state_folder,
                             given.max_log_bytes, given.stall_after_ms};
    order.job.locator = {{"node", variable_or("SLURMD_NODENAME")}, {"slurm_id", variable_or("SLURM_JOB_ID")}};
    cluster_files files(order.state_folder, order.job.id());
    os::become_reaper("whilst-keeper");
    if (files.claim("node " + variable_or("SLURMD_NODENAME"))) file_channel(std::move(order), std::move(files)).run();
    return 0;
}

}  // namespace whilst::slurm

#include "runtime/executors/slurm/cluster_files.hpp"
#include "runtime/executors/slurm/keeper/cluster.hpp"
#include "runtime/linux/system.hpp"
#include "runtime/process/keeper/output_watch.hpp"
#include "runtime/process/keeper/process_tree.hpp"
#include "runtime/process/keeper/shell.hpp"
#include "runtime/process/keeper/signal_input.hpp"
#include "store/base/fields.hpp"

#include <whilst/error.hpp>

#include <boost/json/serialize.hpp>

#include <array>

#include <poll.h>
#include <sys/wait.h>

namespace whilst::keeper {
namespace {

constexpr auto look_interval = std::chrono::milliseconds(500);
constexpr auto heartbeat = std::chrono::seconds(20);
// Slurm signals all of a job's processes, so the shell may die of that just before we hear of it.
constexpr auto signal_grace = std::chrono::milliseconds(50);

/// A keeper with no owner and no socket. It takes no lock, since a shared disk may have none.
class node_keeper {
public:
    explicit node_keeper(const json::object& order)
        : job_(parse_job_record(order.at("job").as_object())),
          files_(store::native_file_system(), store::field<std::string>(order, "state_folder"), job_.id()),
          log_(store::field<std::uint64_t>(order, "max_log_bytes"),
               [this] { return files_.records.open_log(job_.id()); }),
          watch_(job_.spec, duration(store::field<std::int64_t>(order, "stall_after_ms")), log_, {}, right_now(),
                 std::bind_front(&node_keeper::note, this)) {}

    void run(const json::object& order) {
        const char* given = std::getenv("SLURMD_NODENAME");
        const char* number = std::getenv("SLURM_JOB_ID");
        const std::string node = given != nullptr ? given : "";
        if (!files_.claim("node " + node)) return;
        job_.locator = {{"node", node}, {"slurm_id", number != nullptr ? number : ""}};
        job_.log_path = files_.records.log_path(job_.id());
        job_.queued = false;
        job_.started_at = unix_time();
        log_.spill();
        try {
            files_.save(job_);
            shell_.emplace(job_.spec, msg::prepare{store::field<std::string>(order, "workspace")});
            shell_->give(store::field<std::string>(order, "script"));
        } catch (const error& failure) {
            log_.append("the node " + node +
                        " cannot start the command; it must see the workspace and the state folder: " + failure.what());
            return finish({.status = job_status::failed, .error_code = errc::shell_start_failed});
        }
        tree_ = process_tree(shell_->hand_over());
        started_ = right_now();
        watch_.on_start(started_);
        shell_->go();
        while (!tree_.is_gone()) step(*shell_);
        while (pump(*shell_)) {
        }
        finish(outcome());
    }

private:
    void step(shell& running) {
        std::array<pollfd, 2> watched{{{signals_.number(), POLLIN}, {running.output.get(), POLLIN}}};
        ::poll(watched.data(), watched.size(),
               milliseconds_until(std::min({look_at_, stop_at_, tree_.next_wake(right_now()), watch_.next_wake()})));
        if (watched[1].revents != 0) pump(running);
        if (watched[0].revents != 0 && signals_.drain()) stop(job_status::interrupted);
        tree_.reap();
        const instant now = right_now();
        if (job_.spec.timeout && now >= started_ + *job_.spec.timeout) stop(job_status::timed_out);
        if (tree_.shell_status() && !tree_.is_stopping()) stop_at_ = std::min(stop_at_, now + signal_grace);
        // What the shell leaves behind cannot outlive the allocation.
        if (now >= stop_at_) stop(job_status::interrupted);
        watch_.advance(now);
        if (now >= look_at_) look(now);
        tree_.advance(now);
    }

    bool pump(shell& running) {
        std::array<char, 65536> bytes{};
        const auto got = running.output ? ::read(running.output.get(), bytes.data(), bytes.size()) : 0;
        if (got == 0 || (got < 0 && errno != EAGAIN)) running.output = {};
        if (got <= 0) return false;
        log_.append({bytes.data(), static_cast<std::size_t>(got)});
        watch_.on_output({bytes.data(), static_cast<std::size_t>(got)}, right_now());
        return true;
    }

    void stop(job_status verdict) {
        tree_.reap();
        if (!tree_.shell_status() && !verdict_) verdict_ = verdict;
        stop_at_ = never;
        tree_.stop(right_now());
    }

    void note(const job_notice& notice) {
        constexpr std::size_t most_kept = 200;
        if (notices_.size() == most_kept) notices_.erase(notices_.begin());
        notices_.push_back(json::object{{"place", ++notices_made_},
                                        {"kind", static_cast<int>(notice.what)},
                                        {"text", notice.text},
                                        {"number", notice.number}});
        tell_at_ = look_at_ = right_now();
    }

    void look(instant now) {
        look_at_ = now + look_interval;
        try {
            if (!verdict_ && files_.read("cancel")) stop(job_status::cancelled);
            if (now < tell_at_) return;
            // The host has given it up, after a time in which we could not be heard.
            if (files_.records.load(job_.id()).value_or(job_).end) stop(job_status::interrupted);
            files_.write("news", json::serialize(json::object{{"at", unix_time()}, {"notices", notices_}}));
            tell_at_ = now + heartbeat;
        } catch (const error&) {
            return;  // A disk that is away for a while must not cost the job.
        }
    }

    job_end outcome() {
        job_end end;
        const auto status = tree_.shell_status();
        if (status && WIFEXITED(*status)) end.exit_code = WEXITSTATUS(*status);
        if (status && WIFSIGNALED(*status)) end.signal = WTERMSIG(*status);
        end.status = verdict_.value_or(end.exit_code == 0 ? job_status::completed : job_status::failed);
        // Slurm says why it stops a job only in the job's own output file.
        const std::string words = files_.read("out").value_or("");
        const auto says = [&words](const char* part) { return words.find(part) != std::string::npos; };
        if (says("*** JOB") && verdict_.value_or(job_status::interrupted) == job_status::interrupted)
            end.status = says("TIME LIMIT") ? job_status::timed_out
                         : says("DUE TO")   ? job_status::interrupted
                                            : job_status::cancelled;
        if (end.status != job_status::completed) log_.append(text::tail_lines(words, 2000));
        if (end.status != job_status::cancelled) return end;
        const auto who = files_.read("cancel");
        end.cancelled_by = who == "model"      ? canceller::model
                           : who == "shutdown" ? canceller::shutdown
                                               : canceller::user;
        return end;
    }

    void finish(job_end end) {
        constexpr int most_tries = 600;
        end.ended_at = unix_time();
        log_.summarise(end, job_.output_source(), {});
        job_.end = std::move(end);
        for (int tries = 1;; ++tries) {
            try {
                // Another machine must not see the end before the output.
                files_.records.open_log(job_.id())->sync();
                files_.save(job_);
                return;
            } catch (const error&) {
                if (tries == most_tries) throw;
            }
            ::poll(nullptr, 0, 1000);
        }
    }

    signal_input signals_;
    job_record job_;
    cluster_files files_;
    store::output_log log_;
    output_watch watch_;
    std::optional<shell> shell_;
    process_tree tree_;
    instant started_;
    instant look_at_;
    instant tell_at_;
    instant stop_at_ = never;
    std::optional<job_status> verdict_;
    json::array notices_;
    std::uint64_t notices_made_ = 0;
};

}  // namespace

int run_on_node() {
    std::string text;
    std::array<char, 4096> bytes{};
    for (ssize_t got = 0; (got = ::read(STDIN_FILENO, bytes.data(), bytes.size())) > 0;)
        text.append(bytes.data(), static_cast<std::size_t>(got));
    const json::object order = store::parse_object(text);
    os::become_reaper("whilst-keeper");
    node_keeper(order).run(order);
    return 0;
}

}  // namespace whilst::keeper

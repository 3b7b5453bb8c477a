#include "keeper/keeper.hpp"

#include "keeper/output_watch.hpp"
#include "keeper/process_tree.hpp"
#include "keeper/recorder.hpp"

#include <algorithm>
#include <array>

#include <sys/wait.h>

namespace whilst::keeper {
namespace {

using store::field;
using store::optional_field;

// Time for what the shell left behind to finish writing, as in `> >(tee log)`, or to become the program it will be.
constexpr auto straggler_grace = std::chrono::milliseconds(50);
// Between reads of a leftover's output, which nobody wants enough to spend a processor on.
constexpr auto leftover_rest = std::chrono::milliseconds(5);
// For the agent to send its placeholders before the commands that were held take the processors.
constexpr auto head_start = std::chrono::milliseconds(10);
// More would stay in memory, and count against a later job that may run for days.
constexpr std::uint64_t most_output_before_reuse = 8192;
constexpr std::size_t largest_read = std::size_t{256} * 1024;
constexpr std::size_t longest_answer = std::size_t{4} << 20;
constexpr std::size_t most_untyped = std::size_t{1} << 20;

class keeper {
public:
    keeper(peer employer, const json::object& order, const inheritance& inherited)
        : inherited_(inherited),
          peers_(std::move(employer)),
          workspace_(field<std::string>(order, "workspace")),
          recorder_(parse_job_record(order.at("job").as_object()), workspace_,
                    field<std::string>(order, "state_folder"), field<std::uint64_t>(order, "max_log_bytes"),
                    field<std::vector<std::string>>(order, "secrets")),
          watch_(job().spec, duration(field<std::int64_t>(order, "stall_after_ms")), recorder_.log(),
                 recorder_.secrets(), right_now(), [this](const job_notice& notice) { tell_owner(notice); }),
          in_burst_(field<bool>(order, "in_burst")) {}

    /// False if the command was refused.
    bool start(frame order, std::unique_ptr<shell> ready) {
        peer& owner = *peers_.owner();
        const duration hold(field<std::int64_t>(order.fields, "hold_ms"));
        job_spec spec = job().spec;
        if (field<bool>(order.fields, "is_filter")) spec.input = std::move(order.payload);
        if (ready && !ready->can_run(spec, workspace_)) ready.reset();
        try {
            // Bash loads whilst the record is synced, and runs nothing until it is told to go.
            shell_ = ready ? std::move(ready) : std::make_unique<shell>(spec, workspace_, hold > duration{});
            shell_->give(spec.command);
            if (!job().handle.empty()) become_job(job(), owner);
        } catch (const error& failure) {
            shell_.reset();
            owner.send(refusal(failure.code(), failure.what()));
            return false;
        }
        tree_ = process_tree(shell_->hand_over());
        started_ = right_now() + hold;
        if (hold == duration{}) shell_->go();
        greet(owner);
        return true;
    }

    void run() {
        while (!(job().end && tree_.is_gone() && recorder_.next_wake() == never && peers_.is_flushed())) {
            wait_for_input();
            advance(right_now());
        }
    }

    /// The employer, unless something that the command did could show in the next one.
    std::optional<peer> hand_back() {
        peer* owner = peers_.owner();
        const bool has_grown = job().end.value().output_bytes > most_output_before_reuse;
        if (owner == nullptr || !owner->is_employer || released_ || asked_to_exit_ || tree_.is_stopping() ||
            has_grown) {
            return std::nullopt;
        }
        return std::move(*owner);
    }

private:
    const job_record& job() const { return recorder_.record(); }
    bool is_live_job() const { return recorder_.is_job() && !job().end && !tree_.is_stopping(); }
    bool is_held() const { return shell_->is_waiting() && !tree_.is_stopping() && !tree_.shell_status(); }
    instant deadline() const { return job().spec.timeout ? started_ + *job().spec.timeout : never; }

    // An agent that finds neither claim nor record takes the call never to have started. That is safe because an
    // agent can only look once its predecessor is dead, and the keeper looks for a dead owner after claiming.
    void become_job(const job_record& record, const peer& owner) {
        peers_.listen(record.id());
        recorder_.begin(record, [&] { return !owner.has_hung_up(); });
    }

    void wait_for_input() {
        const auto output_events = static_cast<short>(untyped_.empty() ? POLLIN : POLLIN | POLLOUT);
        watched_.assign({{inherited_.signals.number(), POLLIN},
                         {right_now() < rest_until_ ? -1 : shell_->output.get(), output_events}});
        watched_.push_back({shell_->answer.get(), POLLIN});
        watched_.push_back({shell_->gate.get(), 0});
        peers_.watch(watched_);
        ::poll(watched_.data(), watched_.size(), timeout_ms());

        if (watched_[1].revents != 0) pump();
        if (watched_[2].revents != 0) collect_answer();
        if (watched_[3].revents != 0) announce_begun();
        if (watched_[0].revents != 0) {
            asked_to_exit_ = inherited_.signals.drain() || asked_to_exit_;
            if (asked_to_exit_) stop(job_status::interrupted);
            tree_.reap();
        }
        peers_.serve(
            &watched_[4],
            [this](peer& caller) {
                recorder_.restore();
                greet(caller);
            },
            [this](peer& sender, const frame& request) { obey(sender, request); });
    }

    int timeout_ms() const {
        const instant now = right_now();
        instant wake = std::min(tree_.next_wake(now), recorder_.next_wake());
        if (!job().end && !tree_.is_stopping()) wake = std::min(wake, tree_.shell_status() ? grace_ends_ : deadline());
        if (watched_[1].fd < 0 && shell_->output) wake = std::min(wake, rest_until_);
        if (is_held()) wake = std::min(wake, started_);
        if (is_live_job()) wake = std::min(wake, watch_.next_wake());
        return milliseconds_until(wake);
    }

    /// False when there was nothing to read.
    bool pump() {
        if (!untyped_.empty()) {
            const auto typed = ::write(shell_->output.get(), untyped_.data(), untyped_.size());
            if (typed > 0) untyped_.erase(0, static_cast<std::size_t>(typed));
        }
        // Static, so that a quiet job never touches its pages.
        static std::array<char, std::size_t{64} * 1024> buffer;
        const auto got = ::read(shell_->output.get(), buffer.data(), buffer.size());
        if (got == 0 || (got < 0 && errno != EAGAIN)) shell_->output = {};
        if (got <= 0) return false;
        // What leftovers write after the end is read and dropped, so that they neither block nor get SIGPIPE.
        if (job().end) {
            rest_until_ = right_now() + leftover_rest;
            return true;
        }
        const std::string_view bytes(buffer.data(), static_cast<std::size_t>(got));
        recorder_.log().append(bytes);
        watch_.on_output(bytes, right_now());
        return true;
    }

    void collect_answer() {
        std::array<char, 4096> piece{};
        while (shell_->answer) {
            const auto got = ::read(shell_->answer.get(), piece.data(), piece.size());
            if (got < 0 && errno == EAGAIN) return;
            if (got <= 0 || answer_.size() >= longest_answer) shell_->answer = {};
            if (shell_->answer) answer_.append(piece.data(), static_cast<std::size_t>(got));
        }
    }

    void announce_begun() {
        shell_->gate = {};
        if (peer* owner = peers_.owner()) owner->send({{"type", "begun"}});
    }

    void stop(job_status verdict) {
        tree_.reap();
        if (!tree_.shell_status() && !verdict_) verdict_ = verdict;
        tree_.stop(right_now());
    }

    void advance(instant now) {
        if (is_held() && now >= started_) shell_->go();
        if (!tree_.shell_status() && now >= deadline()) stop(job_status::timed_out);
        if (tree_.shell_status() && grace_ends_ == never) grace_ends_ = now + straggler_grace;
        tree_.advance(now);
        if (!job().end && (tree_.is_gone() || (!tree_.is_stopping() && now >= grace_ends_))) conclude();

        const bool is_running_job = recorder_.is_job() && !job().end && !job().spec.service;
        if (peers_.owner() == nullptr && !is_running_job && !released_) stop(job_status::interrupted);

        if (is_live_job()) watch_.advance(now);
        recorder_.advance(now);
        // It has no reason to wait whilst the disk is tried again.
        if (job().end && tree_.is_gone() && recorder_.next_wake() != never) peers_.dismiss_owner();
    }

    void conclude() {
        // Bounded, since a leftover may write for ever. It is more than a pipe holds.
        for (int round = 0; round < 32 && shell_->output && pump(); ++round) {
        }
        collect_answer();
        job_end end;
        const auto status = tree_.shell_status();
        if (status && WIFEXITED(*status)) end.exit_code = WEXITSTATUS(*status);
        if (status && WIFSIGNALED(*status)) end.signal = WTERMSIG(*status);
        end.status = verdict_.value_or(end.exit_code == 0 ? job_status::completed : job_status::failed);
        recorder_.finish(std::move(end), leftovers_note());
        if (recorder_.is_job()) {
            recorder_.write_end(inherited_.ends, in_burst_);
            if (const peer* owner = peers_.owner(); owner == nullptr || owner->has_hung_up()) recorder_.keep_spare();
        }
        peers_.broadcast(ending(), answer_);
    }

    std::string leftovers_note() const {
        if (tree_.is_gone() && !tree_.is_stopping()) return "";
        const std::string names = process_tree::describe();
        if (names.empty()) return "";
        if (tree_.is_stopping()) return "[could not be stopped: " + names + "]\n";
        return "[left running until this run ends, with its output discarded: " + names + "]\n";
    }

    json::object ending() const {
        const job_end& end = job().end.value();
        return {{"type", "ended"}, {"end", to_json(end)}, {"storage_problem", end.storage_problem}};
    }

    void tell_owner(const job_notice& notice) {
        peer* owner = peers_.owner();
        if (owner == nullptr || owner->is_backed_up()) return;
        owner->send({{"type", "notice"},
                     {"what", static_cast<int>(notice.what)},
                     {"text", notice.text},
                     {"number", notice.number}});
    }

    void greet(peer& caller) {
        caller.send({{"type", "hello"},
                     {"format", format},
                     {"pid", tree_.shell()},
                     {"born_by", shell_->born_by()},
                     {"stopping", tree_.is_stopping() || job().end.has_value()}});
        if (job().end) caller.send(ending());
    }

    void obey(peer& sender, const frame& request) {
        const std::string type = request.type();
        if (type == "cancel") {
            stop(job_status::cancelled);
        } else if (type == "go") {
            started_ = std::min(started_, right_now() + head_start);
        } else if (type == "forget") {
            recorder_.forget();
        } else if (type == "own") {
            peers_.make_owner(sender);
            released_ = false;
            watch_.replay();
        } else if (type == "release") {
            released_ = released_ || sender.is_owner;
        } else {
            try {
                answer(sender, type, request);
            } catch (const error& failure) {
                sender.send(refusal(failure.code(), failure.what()));
            }
        }
    }

    void answer(peer& sender, const std::string& type, const frame& request) {
        if (type == "read") {
            const auto limit = std::min(field<std::size_t>(request.fields, "limit"), largest_read);
            const auto slice = recorder_.log().read(optional_field<std::uint64_t>(request.fields, "offset"), limit);
            sender.send({{"type", "reply"}, {"offset", slice.offset}, {"total", slice.total}}, slice.bytes);
            return;
        }
        if (job().end || tree_.is_stopping()) throw error(errc::background_job_state, "the command has ended");
        if (type == "promote" && !recorder_.is_job()) {
            become_job(parse_job_record(request.fields.at("job").as_object()), sender);
        } else if (type == "type" && job().spec.interactive) {
            if (untyped_.size() + request.payload.size() > most_untyped) {
                throw error(errc::background_job_state, "the job is not reading its input; at most 1 MiB can wait");
            }
            untyped_ += request.payload;
            watch_.on_input(right_now());
        } else {
            throw error(errc::background_job_state, "this job cannot take the request \"" + type + "\"");
        }
        sender.send({{"type", "reply"}});
    }

    const inheritance& inherited_;
    peers peers_;
    std::string workspace_;
    recorder recorder_;
    output_watch watch_;
    bool in_burst_;
    std::unique_ptr<shell> shell_;
    process_tree tree_{0};
    std::vector<pollfd> watched_;
    std::string untyped_;
    std::string answer_;
    instant started_;  ///< In the future whilst the command is held.
    instant rest_until_;
    instant grace_ends_ = never;
    std::optional<job_status> verdict_;
    bool asked_to_exit_ = false;
    bool released_ = false;  ///< The owner has asked that everything outlive it.
};

}  // namespace

std::optional<peer> keep(peer employer, frame order, std::unique_ptr<shell> ready, const inheritance& inherited) {
    keeper one(std::move(employer), order.fields, inherited);
    if (!one.start(std::move(order), std::move(ready))) return std::nullopt;
    one.run();
    return one.hand_back();
}

}  // namespace whilst::keeper

#include "runtime/process/keeper/core.hpp"

#include <sys/wait.h>

namespace whilst::keeper {
namespace {

// Time for what the shell left behind to finish writing, as in `> >(tee log)`, or to become the program it will be.
constexpr auto straggler_grace = std::chrono::milliseconds(50);
// Between reads of a leftover's output, which nobody wants enough to spend a processor on.
constexpr auto leftover_rest = std::chrono::milliseconds(5);
constexpr std::size_t most_untyped = std::size_t{1} << 20;

}  // namespace

core::core(msg::start given, const os::signal_reader& signals, channel& owner)
    : order(std::move(given)),
      recorder(order, store::native_file_system()),
      watch(job().spec, duration(order.stall_after_ms), recorder.log(), order.secrets,
            std::bind_front(&channel::on_notice, &owner)),
      signals_(signals),
      channel_(owner) {}

void core::load_shell(std::unique_ptr<shell> standby, std::vector<store::descriptor> streams) {
    if (standby && (!streams.empty() || !standby->can_run(job().spec, order.setting))) standby.reset();
    if (!standby) standby = std::make_unique<shell>(job().spec, order.setting, std::move(streams));
    standby->give(std::exchange(order.script, {}));
    shell_ = std::move(standby);
}

void core::go() {
    started_ = right_now();
    watch.on_start(started_);
    tree = process_tree(shell_->go());
}

void core::start_queued() {
    if (const auto failure = try_to([&] { load_shell(); })) return fail_to_start(*failure);
    recorder.note_start();
    go();
}

void core::fail_to_start(const error& failure) {
    end_unstarted({.status = job_status::failed, .content = failure.what(), .error_code = failure.code()});
}

void core::end_unstarted(job_end end) {
    recorder.append(std::exchange(end.content, {}));
    channel_.on_end(std::move(end));
}

void core::run() {
    std::vector<pollfd> watched;
    while (!(job().end && tree.is_gone() && recorder.next_wake() == never && channel_.is_flushed())) {
        const instant now = right_now();
        const int output = shell_ && now >= rest_until_ ? shell_->output.get() : -1;
        watched.assign({{output, static_cast<short>(untyped_.empty() ? POLLIN : POLLIN | POLLOUT)},
                        {shell_ ? shell_->calls_to_serve() : -1, POLLIN},
                        {signals_.number(), POLLIN}});
        const instant wake = std::min(channel_.watch(watched), next_wake(now));
        ::poll(watched.data(), watched.size(), milliseconds_until(wake));

        if (watched[0].revents != 0) pump();
        if (watched[1].revents != 0) shell_->serve_calls(watched[1].revents);
        if (watched[2].revents != 0) {
            while (const int number = signals_.next()) channel_.on_signal(number);
            tree.reap();
        }
        if (shell_) advance(right_now());
        recorder.advance(right_now());
        channel_.serve(watched.data() + 3);
    }
}

instant core::next_wake(instant now) const {
    instant wake = std::min(tree.next_wake(now), recorder.next_wake());
    if (!job().end && !tree.is_stopping()) wake = std::min(wake, tree.shell_status() ? stragglers_until_ : deadline());
    if (now < rest_until_) wake = std::min(wake, rest_until_);
    return is_live_job() ? std::min(wake, watch.next_wake()) : wake;
}

void core::advance(instant now) {
    if (!tree.shell_status() && now >= deadline()) stop(job_status::timed_out);
    if (tree.shell_status() && stragglers_until_ == never) stragglers_until_ = now + straggler_grace;
    if (const auto grace = channel_.leftover_grace(); grace && now >= stragglers_until_) tree.stop(now, *grace);
    tree.advance(now);
    if (!job().end && (tree.is_gone() || (!tree.is_stopping() && now >= stragglers_until_))) conclude();
    if (is_live_job()) watch.advance(now);
}

/// False when there was nothing to read.
bool core::pump() {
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
    recorder.append(bytes);
    watch.on_output(bytes, right_now());
    return true;
}

void core::stop(job_status verdict) {
    if (is_queued()) return end_unstarted({.status = verdict, .cancelled_by = cancelled_by_});
    tree.reap();
    if (!tree.shell_status() && !verdict_) verdict_ = verdict;
    tree.stop(right_now());
}

void core::cancel(canceller who) {
    if (!verdict_) cancelled_by_ = who;
    stop(job_status::cancelled);
}

void core::type(std::string_view text) {
    if (untyped_.size() + text.size() > most_untyped)
        throw error(errc::background_job_state, "the job is not reading its input; at most 1 MiB can wait");
    untyped_ += text;
    watch.on_input(right_now());
}

void core::conclude() {
    // Bounded, since a leftover may write for ever. It is more than a pipe holds.
    for (int round = 0; round < 32 && shell_->output && pump(); ++round) {
    }
    job_end end;
    const auto status = tree.shell_status();
    if (status && WIFEXITED(*status)) end.exit_code = WEXITSTATUS(*status);
    if (status && WIFSIGNALED(*status)) end.signal = WTERMSIG(*status);
    end.status = verdict_.value_or(end.exit_code == 0 ? job_status::completed : job_status::failed);
    if (end.status == job_status::cancelled) {
        end.cancelled_by = cancelled_by_;
    } else {
        end.content = shell_->explain_failure(recorder.log().latest(), end.status != job_status::completed);
    }
    const std::string names = tree.is_gone() && !tree.is_stopping() ? "" : process_tree::describe();
    if (!names.empty() && tree.is_stopping()) {
        end.content += "[could not be stopped: " + names + "]\n";
    } else if (!names.empty()) {
        end.content += "[left running until this run ends, with its output discarded: " + names + "]\n";
        end.left_running = text::mask(names, order.secrets);
    }
    channel_.on_end(std::move(end));
}

}  // namespace whilst::keeper

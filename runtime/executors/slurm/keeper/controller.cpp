#include "runtime/executors/slurm/keeper/controller.hpp"

#include "store/base/files.hpp"
#include "store/base/ids.hpp"
#include "store/base/strings.hpp"

#include <whilst/error.hpp>

#include <algorithm>

#include <sys/wait.h>

namespace whilst::slurm {
namespace {

constexpr std::size_t most_cancelling = 4;
// A probe must be answered within the host's patience with a keeper.
constexpr duration overdue_after = std::chrono::seconds(7);
// SQUEUE_ variables could narrow the list, which would look like lost jobs. Only a failure prints the errors.
constexpr const char* squeue_script = R"sh(unset "${!SQUEUE_@}"; set -o pipefail; exec 3>&1
    errors=$(exec 2>&1 >&3; timeout 120 squeue --noheader --user="$(id -u)" --all --states=all --format='%j %T %r' |
        sed -n '/^whilst-/p') || ! echo "$errors")sh";
constexpr const char* scancel_script =
    R"sh(unset "${!SCANCEL_@}"; exec >&2 timeout 120 scancel --user="$(id -u)" --name=whilst-)sh";

}  // namespace

pid_t start_bash(const std::string& script, int output) {
    const pid_t child = ::fork();
    if (child != 0) return child;
    if (::dup2(output, STDOUT_FILENO) >= 0) ::execlp("bash", "bash", "--norc", "-c", script.c_str(), nullptr);
    ::_exit(1);
}

void controller::advance() {
    exits_.next();
    int status = 0;
    for (pid_t child = 0; (child = ::waitpid(-1, &status, WNOHANG)) > 0; cancelling_.erase(child)) {
        if (child == squeue_) take_answer(status == 0);
    }
    for (; !to_cancel_.empty() && cancelling_.size() < most_cancelling; to_cancel_.pop_front()) {
        const std::string& id = to_cancel_.front();
        if (const pid_t child = start_bash(scancel_script + id); child > 0) cancelling_[child] = id;
    }
}

const queue_view* controller::view(std::int64_t since, std::int64_t asked_since) {
    if (std::max(view_.asked_at, answered_at_) >= since && view_.asked_at >= asked_since) return &view_;
    if (squeue_ > 0 && duration(unix_time() - asked_at_) < overdue_after) return nullptr;
    if (squeue_ > 0) {
        publish("Slurm does not answer");
        return &view_;
    }
    view_ = parse_queue(store::read_file(*store::native_file_system(), folder_ / "queue", 64U << 20U).value_or(""));
    asked_at_ = unix_time();
    if (view_.asked_at >= std::max(since, asked_since) && view_.asked_at <= asked_at_) return &view_;
    view_ = {};
    answer_ = os::file_in_memory("squeue");
    squeue_ = start_bash(squeue_script, answer_.get());
    if (squeue_ < 0) take_answer(false);
    return squeue_ > 0 ? nullptr : &view_;
}

void controller::take_answer(bool succeeded) {
    ::lseek(answer_.get(), 0, SEEK_SET);
    const std::string said = os::read_rest(answer_.get());
    squeue_ = 0;
    publish(succeeded ? '\n' + said : "Slurm does not answer: " + text::one_line(said));
}

void controller::publish(const std::string& answer) {
    const std::string stored = std::to_string(asked_at_) + ' ' + answer;
    view_ = parse_queue(stored);
    answered_at_ = unix_time();
    // If this fails, other processes ask for themselves.
    try_to([&] {
        store::replace_file(*store::native_file_system(), folder_ / "queue", stored, store::durability::lazy,
                            folder_ / store::random_uuid());
    });
}

void controller::cancel(const std::string& id) {
    to_cancel_.push_back(id);
    advance();
}

bool controller::is_cancelling(const std::string& id) const {
    return std::ranges::count(to_cancel_, id) > 0 ||
           std::ranges::any_of(cancelling_, [&id](const auto& one) { return one.second == id; });
}

}  // namespace whilst::slurm

#pragma once

#include "runtime/executors/slurm/keeper/verdicts.hpp"
#include "runtime/linux/system.hpp"

#include <csignal>
#include <deque>

namespace whilst::slurm {

/// Starts bash with `output` as its stdout. Gives -1 if that fails.
pid_t start_bash(const std::string& script, int output = STDOUT_FILENO);

/// Runs Slurm's programs, a few at a time, and never waits for one.
class controller {
public:
    explicit controller(const std::filesystem::path& state_folder) : folder_(state_folder / "cluster") {}

    /// Readable when `advance` is due.
    int signal() const { return exits_.number(); }
    void advance();

    /// The last answer of `squeue`, which the workspace's processes share. If it came before `since`, or was asked for
    /// before `asked_since`, this asks again, and gives null until the answer comes or is overdue.
    const queue_view* view(std::int64_t since, std::int64_t asked_since);

    void cancel(const std::string& id);
    bool is_cancelling(const std::string& id) const;

private:
    void take_answer(bool succeeded);
    void publish(const std::string& answer);

    os::signal_reader exits_{SIGCHLD};
    std::filesystem::path folder_;
    queue_view view_;
    pid_t squeue_ = 0;
    store::descriptor answer_;
    std::int64_t asked_at_ = 0;
    std::int64_t answered_at_ = 0;
    std::deque<std::string> to_cancel_;
    std::map<pid_t, std::string> cancelling_;
};

}  // namespace whilst::slurm

#pragma once

#include "store/records/job_store.hpp"
#include "test/support/agent_rig.hpp"
#include "test/support/processes.hpp"

namespace whilst::test {

/// An agent whose commands are real.
struct process_rig : agent_rig {
    process_rig() { use_processes(); }

    static std::size_t sleepers() { return descendants_running("sleep 300").size(); }
    void until_sleepers(std::size_t count) {
        until([&] { return sleepers() == count; });
    }

    /// The shells that have loaded, and await a command.
    static std::vector<pid_t> waiting_shells() {
        auto found = descendants();
        std::erase_if(found, [](pid_t process) {
            const std::filesystem::path folder = "/proc/" + std::to_string(process);
            std::error_code gone;
            return state_of(process) != 'S' ||
                   std::filesystem::read_symlink(folder / "exe", gone).filename() != "bash" ||
                   !std::filesystem::is_fifo(folder / "fd/4", gone);
        });
        return found;
    }

    job_record submit(std::string command) { return submit(job_spec{.command = std::move(command)}); }
    job_record submit(job_spec spec) { return run(worker().jobs().async_submit(std::move(spec))); }
    job_end end_of(const job_record& job) { return run(worker().jobs().async_wait(job.id())).end.value(); }
    job_end foreground(std::string command) {
        return run(worker().jobs().async_run({.command = std::move(command)}, {})).end.value();
    }

    /// Puts a file where one of the state's folders is, or will be.
    void block(const std::filesystem::path& folder) const {
        std::filesystem::remove_all(folder);
        state.write(folder);
    }

    store::job_store records = options.storage.resolved().jobs();
};

/// Three `sleep 300`: one in a session of its own with no parent, one that ignores SIGTERM, and a plain one.
inline constexpr const char* stubborn_tree = "(setsid sleep 300 &); (trap '' TERM; sleep 300) & sleep 300";

}  // namespace whilst::test

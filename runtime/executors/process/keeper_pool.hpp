#pragma once

#include "executors/process/launcher_client.hpp"

#include <whilst/job.hpp>

#include <deque>
#include <utility>

namespace whilst {

/// Where keepers come from: those that are idle, or else the launcher. An idle keeper is only a socket, on which
/// nothing waits, and it exits when that is closed.
class keeper_pool {
public:
    /// `preparation` is the order that has a keeper start a shell ahead of its command.
    keeper_pool(asio::any_io_executor executor, std::filesystem::path program, std::vector<std::string> environment,
                const json::object& preparation);

    /// The keeper that has been idle longest. Empty if there is none.
    store::descriptor take_idle();
    /// A new keeper. Throws `shell_start_failed`.
    awaitable<store::descriptor> launch() { return launcher_.launch(); }
    /// Keeps it if it can stand by, or serve one of the starts that are `waiting`.
    void put_back(store::descriptor idle, std::size_t waiting);
    /// For when nothing is starting: leaves one or two keepers, each with a shell that awaits a command.
    void stand_by();
    /// False if there were none.
    bool dismiss_idle() { return !std::exchange(idle_, {}).empty(); }

    /// Unless `keepers_remain`, waits until the launcher and its keepers have gone.
    awaitable<void> close(bool keepers_remain);

private:
    struct idle_keeper {
        store::descriptor socket;
        bool is_prepared = false;
    };

    launcher_client launcher_;
    std::string preparation_;
    std::deque<idle_keeper> idle_;
};

}  // namespace whilst

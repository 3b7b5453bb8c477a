#pragma once

#include "store/base/descriptor.hpp"

#include <whilst/async.hpp>

#include <filesystem>
#include <vector>

namespace whilst {

/// The host's side of the launcher, the one child that the host ever starts. It is started when first needed, and
/// again if it has died.
class launcher_client {
public:
    /// An empty `program` runs the keeper that is inside the library.
    launcher_client(asio::any_io_executor executor, std::filesystem::path program, std::vector<std::string> environment,
                    std::shared_ptr<clock> timer);
    ~launcher_client();

    /// Returns a socket with a new keeper at its other end. Throws `shell_start_failed`.
    awaitable<store::descriptor> launch();
    /// The same if it can be done at once, and otherwise empty.
    store::descriptor try_launch();
    bool is_running() const;
    /// Gives up on a launcher that seems to be frozen. The next `launch` starts another.
    void abandon();

    /// Waits for our child to exit. Unless `keepers_remain`, that means that the launcher and its keepers have gone.
    awaitable<void> close(bool keepers_remain);

private:
    struct child;
    std::shared_ptr<child> start() const;

    asio::any_io_executor executor_;
    std::filesystem::path program_;
    std::vector<std::string> environment_;
    std::shared_ptr<clock> clock_;
    std::shared_ptr<child> child_;
    std::vector<std::shared_ptr<child>> abandoned_;
};

}  // namespace whilst

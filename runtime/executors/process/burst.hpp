#pragma once

#include <whilst/async.hpp>
#include <whilst/job.hpp>

#include <chrono>
#include <functional>
#include <memory>

namespace whilst {

/// A stretch in which many jobs are starting at once.
///
/// Loading bash and a command costs several times what recording a job does. So the jobs of a burst are held, each with
/// its record and its process, until the last is acknowledged, and the commands load whilst the model thinks. A keeper
/// ends its own hold when the time is up, with or without us.
class burst {
public:
    /// Kept until a held job's command has begun. It may outlive the burst.
    using ticket = std::shared_ptr<void>;

    explicit burst(asio::any_io_executor executor);

    void begin();
    void end();
    /// The longest that a job which starts now may be held.
    duration hold() const;

    /// `end_hold` is called at most once, and only whilst the ticket is kept.
    [[nodiscard]] ticket add_held(std::function<void()> end_hold);
    /// Ends every hold, and holds no more in this burst.
    void stop_holding();
    /// Whether some held job has yet to begin.
    bool is_behind() const;
    /// Stops holding, and waits until every held job has begun.
    awaitable<void> catch_up();

private:
    using instant = std::chrono::steady_clock::time_point;
    struct holds;
    static awaitable<void> until_empty(std::shared_ptr<holds> awaited);

    asio::any_io_executor executor_;
    std::shared_ptr<holds> holds_;
    bool begun_ = false;
    instant hold_until_;  ///< Zero once holding has been stopped.
};

}  // namespace whilst

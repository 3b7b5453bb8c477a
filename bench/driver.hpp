#pragma once

#include "bench/gate.hpp"
#include "bench/rig.hpp"

#include <functional>

namespace whilst::bench {

/// The real agent, with real processes and durability on, in a site of its own. Only its model is scripted.
class driver {
public:
    explicit driver(const std::function<void(agent_options&)>& adjust = {});
    explicit driver(const std::function<void(agent_options&, asio::io_context&)>& adjust);
    driver(const driver&) = delete;
    driver& operator=(const driver&) = delete;
    ~driver();

    /// Runs until the model has stopped and no job is pending. Gives milliseconds.
    double play();
    /// Has the model start `count` jobs in one reply, and plays until their ends are delivered. Gives milliseconds.
    double run_jobs(std::size_t count, const std::string& command = "true");

    /// Starts `count` jobs that wait for `release`, and hold no run open. Gives milliseconds until all are waiting.
    double hold_jobs(std::size_t count);
    /// Lets them end, and plays until their ends are delivered. Gives milliseconds.
    double release();
    /// Has the model start `count` ordinary jobs that sleep, and calls `observe` whilst the run is waiting on them.
    void whilst_waiting_on(std::size_t count, const std::function<void()>& observe);

    /// Gives the number of handlers that ran.
    std::size_t run_for(duration time);

    site where;
    asio::io_context context{1};
    std::shared_ptr<scripted_model> script = std::make_shared<scripted_model>();
    std::string last_output;

private:
    class tally;
    /// Throws unless each job so far has completed and been delivered exactly once.
    void check_delivery(std::size_t still_held) const;

    std::shared_ptr<tally> tally_;
    std::optional<agent> agent_;
    gate gate_{where.root()};
    std::size_t held_ = 0;
};

}  // namespace whilst::bench

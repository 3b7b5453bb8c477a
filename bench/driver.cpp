#include "bench/driver.hpp"

#include "bench/report.hpp"

#include <boost/json/serialize.hpp>

#include <set>

namespace whilst::bench {
namespace {

awaitable<void> run_and_discard(agent& worker) {
    co_await worker.async_run("Go.");
}

}  // namespace

class driver::tally : public observer {
public:
    explicit tally(std::string& last_output) : last_output_(last_output) {}

    void on_job_started(const job_record& /*job*/) override { ++started; }
    void on_job_ended(const job_record& /*job*/) override { ++ended; }
    void on_tool_result(const tool_call& /*call*/, const message& result) override {
        if (result.is_error) problem = result.text;
        last_output_ = result.text;
    }
    void on_events(const json::array& events) override {
        for (const auto& event : events) {
            if (event.at("kind") != "background_job") continue;
            if (event.at("status") != "completed") problem = json::serialize(event);
            if (!delivered.emplace(event.at("handle").as_string()).second) problem = "an end was delivered twice";
            last_output_ = event.at("result").at("content").as_string();
        }
    }

    std::size_t started = 0;
    std::size_t ended = 0;
    std::set<std::string> delivered;
    std::string problem;

private:
    std::string& last_output_;
};

driver::driver(const std::function<void(agent_options&)>& adjust)
    : driver([&adjust](agent_options& options, asio::io_context&) {
          if (adjust) adjust(options);
      }) {}

driver::driver(const std::function<void(agent_options&, asio::io_context&)>& adjust)
    : tally_(std::make_shared<tally>(last_output)) {
    agent_options options = where.agent_settings(script);
    options.observer = tally_;
    adjust(options, context);
    agent_.emplace(context.get_executor(), std::move(options));
}

driver::~driver() {
    run_to_end(context, agent_->async_close());
}

void driver::check_delivery(std::size_t still_held) const {
    if (!tally_->problem.empty()) throw std::runtime_error(tally_->problem);
    if (tally_->delivered.size() + still_held != tally_->started) throw std::runtime_error("an end was not delivered");
}

double driver::play() {
    const stopwatch watch;
    run_to_end(context, agent_->async_run("Go."));
    const double taken = watch.milliseconds();
    check_delivery(held_);
    return taken;
}

double driver::run_jobs(std::size_t count, const std::string& command) {
    script->call(job_calls(count, command));
    return play();
}

double driver::hold_jobs(std::size_t count) {
    const json::object arguments{{"command", gate_.command()}, {"service", true}};
    script->call({count, {"", "shell", json::serialize(arguments)}});
    held_ += count;
    const stopwatch watch;
    play();
    while (gate_.waiting() < held_) run_for(duration(1));
    return watch.milliseconds();
}

double driver::release() {
    const stopwatch watch;
    while (tally_->ended < tally_->started) {
        gate_.open();
        run_for(duration(2));
    }
    held_ = 0;
    play();
    return watch.milliseconds();
}

void driver::whilst_waiting_on(std::size_t count, const std::function<void()>& observe) {
    script->call(job_calls(count, gate_.command()));
    task_group running(context.get_executor());
    running.spawn(run_and_discard(*agent_));
    while (gate_.waiting() < count && running.size() > 0) run_for(duration(1));
    observe();
    gate_.open();
    run_to_end(context, running.join());
    check_delivery(0);
}

std::size_t driver::run_for(duration time) {
    context.restart();
    return context.run_for(time);
}

}  // namespace whilst::bench

#include "bench/benchmarks.hpp"
#include "bench/driver.hpp"

#include <boost/asio/steady_timer.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <thread>

namespace whilst::bench {
namespace {

/// Ticks each millisecond. Every tick that a stall covers counts as late, so a long stall cannot hide as one sample.
awaitable<void> tick(samples& lateness) {
    asio::steady_timer timer(co_await asio::this_coro::executor);
    for (auto due = std::chrono::steady_clock::now();;) {
        timer.expires_at(due);
        co_await timer.async_wait(asio::use_awaitable);
        for (const auto now = std::chrono::steady_clock::now(); due <= now; due += std::chrono::milliseconds(1)) {
            lateness.add(std::chrono::duration<double, std::milli>(now - due).count());
        }
    }
}

/// The bare timer has a thread and a context to itself, and ticks at the same time, under the same load.
row lateness_during(std::string name, driver& agent, const std::function<void()>& load) {
    row figure{.name = "A host timer's p99 lateness during " + std::move(name),
               .unit = "ms",
               .reference_name = "a bare timer",
               .goal = goal::difference_at_most,
               .target = 5};
    for (int round = 0; round < rounds; ++round) {
        samples shared;
        samples bare;
        asio::io_context alone(1);
        asio::co_spawn(alone, tick(bare), [](const std::exception_ptr&) {});
        {
            const std::jthread thread([&](const std::stop_token& stop) {
                while (!stop.stop_requested()) alone.run_one();
            });
            task_group ticker(agent.context.get_executor());
            ticker.spawn(tick(shared));
            load();
            ticker.cancel();
            run_to_end(agent.context, ticker.join());
        }
        figure.measured.add(shared.quantile(0.99));
        figure.reference.add(bare.quantile(0.99));
    }
    return figure;
}

void plant_tree(const std::filesystem::path& root) {
    std::string text;
    for (int line = 0; line < 300; ++line)
        text += fmt::format("int value_{0} = compute({0}); // an ordinary line\n", line);
    for (int folder = 0; folder < 100; ++folder) {
        create_directories(root / std::to_string(folder));
        for (int file = 0; file < 100; ++file) std::ofstream(root / fmt::format("{}/{}.cpp", folder, file)) << text;
        std::ofstream(root / fmt::format("{}/99.cpp", folder), std::ios::app) << "needle_1\n";
    }
}

}  // namespace

report timer_lateness() {
    report rows;
    {
        driver agent;
        rows.push_back(lateness_during("a burst of 1,000 `true`", agent, [&] { agent.run_jobs(1000); }));
        // These outlast the burst, so all are running at once.
        rows.push_back(lateness_during("a burst of 1,000 `sleep 1`", agent, [&] { agent.run_jobs(1000, "sleep 1"); }));
    }
    driver agent;
    rows.push_back(lateness_during("a 1 GB flood", agent, [&] { agent.run_jobs(1, "yes | head -c 1000000000"); }));
    plant_tree(agent.where.place().workspace / "tree");
    rows.push_back(lateness_during("a grep of 10,000 files, 140 MB", agent, [&] {
        agent.script->call({{"", "grep", R"({"pattern":"ne+dle_[0-9]"})"}});
        agent.play();
        if (std::ranges::count(agent.last_output, ':') < 100) throw std::runtime_error("grep missed a match");
    }));
    remove_all(agent.where.place().workspace / "tree");
    return rows;
}

}  // namespace whilst::bench

#include "bench/benchmarks.hpp"
#include "bench/driver.hpp"
#include "bench/probes.hpp"
#include "store/records/job_store.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include <unistd.h>

namespace whilst::bench {
namespace {

struct cost_per_job {
    samples microseconds;
    samples bare_microseconds;
    samples kibibytes;
};

cost_per_job measure_live(std::size_t count, int repeats) {
    cost_per_job cost;
    for (int round = 0; round < repeats; ++round) {
        cost.bare_microseconds.add(bare_live(count) * 1000 / static_cast<double>(count));
        driver agent;
        agent.run_jobs(1);
        const auto total_pss = [] {
            double total = own_pss();
            for (const pid_t process : keeper_processes()) total += proc_number(process, "smaps_rollup", "Pss:");
            return total;
        };
        const double before = total_pss();
        double taken = agent.hold_jobs(count);
        until_all_asleep(count, [&] { agent.run_for(duration(20)); });
        cost.kibibytes.add((total_pss() - before) / static_cast<double>(count));
        taken += agent.release();
        cost.microseconds.add(taken * 1000 / static_cast<double>(count));
    }
    return cost;
}

}  // namespace

report live_jobs() {
    const std::array costs{measure_live(100, rounds), measure_live(1000, 3), measure_live(10'000, 3)};
    const std::array names{"100", "1,000", "10,000"};
    report rows;
    for (std::size_t i = 0; i < costs.size(); ++i) {
        rows.push_back({fmt::format("Time a job with {} live", names[i]), "µs", costs[i].microseconds, "bare spawns",
                        costs[i].bare_microseconds, goal::ratio_at_most, 2.5});
    }
    const auto add_range = [&](std::string_view what, const char* unit, samples cost_per_job::*cost) {
        const auto [least, most] =
            std::ranges::minmax_element(costs, {}, [&](const cost_per_job& one) { return (one.*cost).median(); });
        rows.push_back({fmt::format("{} a job at its highest, with {} live", what, names[most - costs.begin()]), unit,
                        (*most).*cost, fmt::format("lowest, with {}", names[least - costs.begin()]), (*least).*cost,
                        goal::ratio_at_most, 1.5});
    };
    add_range("Time", "µs", &cost_per_job::microseconds);
    add_range("Memory", "KiB", &cost_per_job::kibibytes);
    rows.push_back({"PSS a live job, keeper included, at its highest",
                    "KiB",
                    rows.back().measured,
                    "",
                    {},
                    goal::value_at_most,
                    128});
    return rows;
}

report sleeping_jobs() {
    row figure{.name = "Wake-ups of host and keepers whilst a run waits on 1,000 jobs",
               .unit = "in 20 s",
               .goal = goal::value_at_most,
               .target = 0};
    driver agent;
    agent.whilst_waiting_on(1000, [&] {
        until_all_asleep(1000, [&] { agent.run_for(duration(200)); });
        const auto keeper_wakes = [keepers = keeper_processes()] {
            double wakes = 0;
            for (const pid_t process : keepers) wakes += proc_number(process, "status", "voluntary_ctxt_switches:");
            return wakes;
        };
        const double before = keeper_wakes();
        const auto handlers = static_cast<double>(agent.run_for(std::chrono::seconds(20)));
        figure.measured.add(handlers + keeper_wakes() - before);
    });
    return {figure};
}

report soak() {
    constexpr std::size_t total = 100'000;
    // In memory: this looks for leaks, and a disk would take longer to delete the files than the jobs take to run.
    const site where("/dev/shm");
    asio::io_context context(1);
    std::size_t completed = 0;
    std::size_t finished = 0;
    const auto on_end = [&](const job_record& job) {
        ++finished;
        completed += job.status() == job_status::completed ? 1 : 0;
    };
    supervisor jobs(context.get_executor(), {.storage = where.place(), .limits = {.max_jobs = 0}, .on_end = on_end});
    const auto run_up_to = [&](std::size_t count) {
        for (std::size_t started = finished; finished < count;) {
            for (; started < count && started - finished < 32; ++started) {
                jobs.async_submit({.command = "true"},
                                  [&](const std::exception_ptr& failure, auto&&) { finished += failure ? 1 : 0; });
            }
            context.restart();
            context.run_one();
        }
        context.restart();
        context.run_for(std::chrono::milliseconds(300));
        // The context may be out of work whilst a keeper that it has dismissed is still exiting.
        std::this_thread::sleep_for(std::chrono::milliseconds(300));
        double memory = own_pss();
        for (const pid_t process : keeper_processes()) memory += proc_number(process, "smaps_rollup", "Pss:");
        return std::array{memory, static_cast<double>(open_descriptors()),
                          static_cast<double>(all_descendants().size())};
    };
    const auto early = run_up_to(5000);
    const auto late = run_up_to(total);
    run_to_end(context, jobs.async_close(close_mode::cancel));
    const auto records =
        std::distance(std::filesystem::directory_iterator(where.place().resolved().jobs().records_folder()), {});
    remove_all(where.root());
    if (records != total) throw std::runtime_error("the soak left files that are not records");
    if (completed != total) throw std::runtime_error("a job of the soak failed");
    return {
        {"Host and launcher after 100,000 jobs",
         "KiB",
         {{late[0]}},
         "after 5,000",
         {{early[0]}},
         goal::ratio_at_most,
         1.1},
        {"Open after 100,000 jobs", "descriptors", {{late[1]}}, "after 5,000", {{early[1]}}, goal::ratio_at_most, 1},
        {"Left after 100,000 jobs, zombies included",
         "processes",
         {{late[2]}},
         "after 5,000",
         {{early[2]}},
         goal::ratio_at_most,
         1}};
}

}  // namespace whilst::bench

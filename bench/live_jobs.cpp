#include "benchmarks.hpp"
#include "driver.hpp"
#include "probes.hpp"

#include <whilst/keeper/proc.hpp>

#include <fmt/format.h>

#include <unistd.h>

namespace whilst::bench {
namespace {

struct cost_per_job {
    samples microseconds;
    samples bare_microseconds;
    samples kibibytes;
};

/// Runs the host until every held command has become `cat` and gone to sleep.
void until_all_asleep(driver& agent, std::size_t count) {
    for (std::size_t asleep = 0; asleep < count;) {
        agent.context.restart();
        agent.context.run_for(std::chrono::milliseconds(20));
        const auto is_asleep = [](pid_t process) {
            return keeper::read_proc(process, "stat").find("(cat) S") != std::string::npos;
        };
        asleep = static_cast<std::size_t>(std::ranges::count_if(all_descendants(), is_asleep));
    }
}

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
        until_all_asleep(agent, count);
        cost.kibibytes.add((total_pss() - before) / static_cast<double>(count));
        taken += agent.release();
        cost.microseconds.add(taken * 1000 / static_cast<double>(count));
    }
    return cost;
}

}  // namespace

report live_jobs() {
    const cost_per_job hundred = measure_live(100, rounds);
    const cost_per_job thousand = measure_live(1000, 3);
    const cost_per_job ten_thousand = measure_live(10'000, 3);
    report rows;
    for (const auto& [name, cost] : {std::pair("1,000", thousand), std::pair("10,000", ten_thousand)}) {
        rows.push_back({fmt::format("Time a job with {} live", name), "µs", cost.microseconds, "with 100",
                        hundred.microseconds, goal::ratio_at_most, 1.5});
        rows.push_back({fmt::format("Memory a job with {} live", name), "KiB", cost.kibibytes, "with 100",
                        hundred.kibibytes, goal::ratio_at_most, 1.5});
    }
    rows.push_back({"Time a job with 10,000 live, against the floor", "µs", ten_thousand.microseconds, "bare spawns",
                    ten_thousand.bare_microseconds, goal::ratio_at_most, 2.5});
    rows.push_back({"PSS a live job, keeper included, with 1,000 live",
                    "KiB",
                    thousand.kibibytes,
                    "",
                    {},
                    goal::value_at_most,
                    128});
    return rows;
}

report sleeping_jobs() {
    driver agent;
    agent.hold_jobs(1000);
    until_all_asleep(agent, 1000);
    const auto keepers = keeper_processes();
    const auto keeper_wakes = [&] {
        double wakes = 0;
        for (const pid_t process : keepers) wakes += proc_number(process, "status", "voluntary_ctxt_switches:");
        return wakes;
    };
    row figure{.name = "Wake-ups of host and keepers whilst 1,000 jobs sleep",
               .unit = "in 2 s",
               .goal = goal::value_at_most,
               .target = 0};
    for (int round = 0; round < 3; ++round) {
        const double before = keeper_wakes();
        agent.context.restart();
        const auto handlers = static_cast<double>(agent.context.run_for(std::chrono::seconds(2)));
        figure.measured.add(handlers + keeper_wakes() - before);
    }
    agent.release();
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
        double memory = own_pss();
        for (const pid_t process : keeper_processes()) memory += proc_number(process, "smaps_rollup", "Pss:");
        return std::array{memory, static_cast<double>(open_descriptors()),
                          static_cast<double>(all_descendants().size())};
    };
    const auto early = run_up_to(5000);
    const auto late = run_up_to(total);
    run_to_end(context, jobs.async_close(close_mode::cancel));
    remove_all(where.root());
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

#include "benchmarks.hpp"
#include "driver.hpp"
#include "probes.hpp"

#include <fmt/format.h>

#include <fstream>

namespace whilst::bench {
namespace {

constexpr std::size_t short_job_count = 500;
constexpr std::size_t floor_concurrency = 16;

double per_second(double milliseconds) {
    return short_job_count * 1000 / milliseconds;
}

row rate_against_idle(std::string name, driver& loaded) {
    row figure{.name = std::move(name), .unit = "jobs/s", .reference_name = "idle", .target = 0.8};
    for (int round = 0; round < rounds; ++round) figure.measured.add(per_second(loaded.run_jobs(short_job_count)));
    return figure;
}

}  // namespace

report short_jobs() {
    row idle{.name = "Short jobs, from submission to delivered event",
             .unit = "jobs/s",
             .reference_name = "bare spawns",
             .target = 0.4};
    driver agent;
    agent.run_jobs(20);
    for (int round = 0; round < rounds; ++round) {
        idle.reference.add(per_second(bare_spawns(short_job_count, floor_concurrency)));
        idle.measured.add(per_second(agent.run_jobs(short_job_count)));
    }

    report rows{idle};
    {
        const std::vector<char> heap(std::size_t{1} << 30, 1);
        driver large;
        rows.push_back(rate_against_idle("The same with a 1 GiB heap in the host", large));
        if (own_pss() < 1 << 20 || heap.back() != 1) throw std::runtime_error("the heap is not resident");
    }
    agent.hold_jobs(5000);
    rows.push_back(rate_against_idle("The same with 5,000 live jobs", agent));
    agent.release();
    rows[1].reference = rows[2].reference = idle.measured;
    return rows;
}

report foreground_turn() {
    constexpr int turns = 100;
    row figure{.name = "A foreground turn of `true`",
               .unit = "ms",
               .reference_name = "a bare spawn",
               .goal = goal::ratio_at_most,
               .target = 4};
    driver agent;
    for (int round = 0; round < rounds; ++round) {
        for (int i = 0; i < turns; ++i) agent.script->call({{"", "shell", R"({"command":"true"})"}});
        figure.measured.add(agent.play() / turns);
        figure.reference.add(bare_spawns(turns, 1) / turns);
    }
    return {figure};
}

report output_flood() {
    constexpr int mebibytes = 512;
    row speed{.name = "Output through the keeper, all of it kept",
              .unit = "MiB/s",
              .reference_name = "`cat` to a file",
              .target = 0.7};
    row memory{.name = "The keeper's peak memory after that",
               .unit = "KiB",
               .reference_name = "after 1 MiB",
               .goal = goal::ratio_at_most,
               .target = 1.5};
    driver agent([](agent_options& options) { options.processes.max_log_bytes = std::uint64_t{1} << 30; });
    const auto work = agent.where.place().workspace;
    const auto producer = [](int size) {
        return fmt::format("dd if=/dev/zero bs=64K count={} status=none", size * 16);
    };
    const auto peak_after = [&](int size) {
        const double taken = agent.run_jobs(1, producer(size) + "; grep VmHWM /proc/$PPID/status >peak");
        std::string label;
        double peak = 0;
        std::ifstream(work / "peak") >> label >> peak;
        // Deleted before it is written back, so that the disk does not slow the next round.
        remove_all(work / ".whilst/logs");
        return std::pair(taken, peak);
    };
    for (int round = 0; round < rounds; ++round) {
        const auto command = fmt::format("{} | cat >'{}'", producer(mebibytes), (work / "copy").native());
        speed.reference.add(mebibytes * 1000 / bare_spawns(1, 1, command));
        remove(work / "copy");
        const auto [taken, peak] = peak_after(mebibytes);
        speed.measured.add(mebibytes * 1000 / taken);
        memory.measured.add(peak);
        memory.reference.add(peak_after(1).second);
    }
    return {speed, memory};
}

}  // namespace whilst::bench

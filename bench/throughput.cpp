#include "bench/benchmarks.hpp"
#include "bench/driver.hpp"
#include "bench/probes.hpp"
#include "store/records/job_store.hpp"

#include <fmt/format.h>

#include <fstream>

namespace whilst::bench {
namespace {

constexpr std::size_t short_job_count = 500;
constexpr std::size_t floor_concurrency = 16;
constexpr int churned_files = 10'000;

double per_second(double milliseconds) {
    return short_job_count * 1000 / milliseconds;
}

void add_rates(samples& rates, driver& agent, int count) {
    for (int round = 0; round < count; ++round) rates.add(per_second(agent.run_jobs(short_job_count)));
}

// ext4 without a journal steps over every recently freed inode each time that it makes a file.
void churn(const std::filesystem::path& folder) {
    for (int i = 0; i < churned_files; ++i) std::ofstream(folder / std::to_string(i)) << i;
    for (int i = 0; i < churned_files; ++i) remove(folder / std::to_string(i));
}

row rate_against_floor(const std::string& command, bool after_churn = false) {
    const char* when =
        after_churn ? "just after 20,000 deletions in their folders" : "from submission to delivered event";
    row figure{.name = fmt::format("Short jobs of `{}`, {}", command, when),
               .unit = "jobs/s",
               .reference_name = "bare spawns",
               .target = 0.5};
    driver agent;
    agent.run_jobs(20);
    if (after_churn) {
        const store::job_store jobs = agent.where.place().resolved().jobs();
        churn(jobs.records_folder());
        churn(jobs.logs_folder());
    }
    for (int round = 0; round < 2 * rounds - 1; ++round) {
        figure.reference.add(per_second(bare_spawns(short_job_count, floor_concurrency, command)));
        figure.measured.add(per_second(agent.run_jobs(short_job_count, command)));
    }
    return figure;
}

row rate_against_idle(std::string name) {
    return {.name = std::move(name), .unit = "jobs/s", .reference_name = "idle", .target = 0.8};
}

row rate_with_large_heap() {
    row figure = rate_against_idle("Short jobs with a 1 GiB heap in the host");
    for (int round = 0; round < rounds; ++round) {
        {
            driver idle;
            add_rates(figure.reference, idle, 1);
        }
        const std::vector<char> heap(std::size_t{1} << 30, 1);
        driver large;
        add_rates(figure.measured, large, 1);
        if (own_pss() < 1 << 20 || heap.back() != 1) throw std::runtime_error("the heap is not resident");
    }
    return figure;
}

// The idle rounds come before and after, so that drift cannot pass for a cost or a gain.
row rate_with_live_jobs() {
    row figure = rate_against_idle("Short jobs beside 5,000 live ones");
    driver agent;
    add_rates(figure.reference, agent, rounds);
    agent.hold_jobs(5000);
    add_rates(figure.measured, agent, rounds);
    agent.release();
    add_rates(figure.reference, agent, rounds);
    return figure;
}

}  // namespace

report short_jobs() {
    return {rate_against_floor("true"), rate_against_floor("/bin/true"), rate_against_floor("true", true)};
}

report short_jobs_under_load() {
    return {rate_with_large_heap(), rate_with_live_jobs()};
}

report foreground_turn() {
    constexpr int turns = 100;
    row figure{.name = "A foreground turn of `true`",
               .unit = "ms",
               .reference_name = "a bare spawn",
               .goal = goal::ratio_at_most,
               .target = 2};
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
    const auto logs = agent.where.place().resolved().jobs().logs_folder();
    const auto producer = [](int size) {
        return fmt::format("dd if=/dev/zero bs=64K count={} status=none", size * 16);
    };
    const auto peak_after = [&](int size) {
        const double taken = agent.run_jobs(1, producer(size) + "; grep VmHWM /proc/$PPID/status >peak");
        std::string label;
        double peak = 0;
        std::ifstream(work / "peak") >> label >> peak;
        const auto log = std::filesystem::directory_iterator(logs)->file_size();
        if (log != static_cast<std::uintmax_t>(size) << 20) throw std::runtime_error("the log is not whole");
        // Deleted before it is written back, so that the disk does not slow the next round.
        remove_all(logs);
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

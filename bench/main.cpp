#include "bench/benchmarks.hpp"
#include "bench/rig.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string_view>

#include <sys/resource.h>

namespace whilst::bench {
namespace {

struct benchmark {
    std::string_view name;
    report (*run)();
};

constexpr std::array benchmarks{benchmark{"sessions", whole_sessions},
                                benchmark{"short", short_jobs},
                                benchmark{"loaded", short_jobs_under_load},
                                benchmark{"turn", foreground_turn},
                                benchmark{"output", output_flood},
                                benchmark{"lateness", timer_lateness},
                                benchmark{"sleeping", sleeping_jobs},
                                benchmark{"live", live_jobs},
                                benchmark{"finished", finished_jobs},
                                benchmark{"lookup", job_lookups},
                                benchmark{"resume", long_conversation},
                                benchmark{"queue", queued_jobs},
                                benchmark{"sandbox", sandbox_costs},
                                benchmark{"undo", undo_costs},
                                benchmark{"terminal", terminal_drawing},
                                benchmark{"mcp", mcp_call},
                                benchmark{"files", file_tools},
                                benchmark{"soak", soak}};

int run_benchmarks(const std::vector<std::string_view>& names) {
    for (const auto name : names) {
        if (std::ranges::count(benchmarks, name, &benchmark::name) > 0) continue;
        fmt::print(stderr, "There is no benchmark {}. There are:\n", name);
        for (const auto& known : benchmarks) fmt::print(stderr, "  {}\n", known.name);
        return 2;
    }
    rlimit descriptors{};
    ::getrlimit(RLIMIT_NOFILE, &descriptors);
    descriptors.rlim_cur = descriptors.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &descriptors);

    report all;
    print_heading();
    for (const auto& one : benchmarks) {
        if (!names.empty() && std::ranges::count(names, one.name) == 0) continue;
        for (const auto& measured : one.run()) print_row(all.emplace_back(measured));
    }
    write_json(all, "bench.json");
    write_chart(all, "bench.svg");
    fmt::print(stderr, "Wrote bench.json and bench.svg in {}\n", std::filesystem::current_path().native());
    return std::ranges::all_of(all, &row::meets_target) ? 0 : 3;
}

}  // namespace
}  // namespace whilst::bench

int main(int argc, char** argv) {
    int status = 1;
    try {
        status = whilst::bench::run_benchmarks({argv + 1, argv + argc});
    } catch (const std::exception& failure) {
        fmt::print(stderr, "bench: {}\n", failure.what());
    }
    std::error_code ignored;
    remove_all(whilst::bench::sites_folder(), ignored);
    return status;
}

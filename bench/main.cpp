#include "benchmarks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string_view>

namespace whilst::bench {
namespace {

struct benchmark {
    std::string_view name;
    report (*run)();
};

constexpr std::array benchmarks{benchmark{"finished", finished_jobs}};

int run_benchmarks(const std::vector<std::string_view>& names) {
    for (const auto name : names) {
        if (std::ranges::count(benchmarks, name, &benchmark::name) > 0) continue;
        fmt::print(stderr, "There is no benchmark {}. There are:\n", name);
        for (const auto& known : benchmarks) fmt::print(stderr, "  {}\n", known.name);
        return 2;
    }
    print_heading();
    for (const auto& one : benchmarks) {
        if (!names.empty() && std::ranges::count(names, one.name) == 0) continue;
        for (const auto& figure : one.run()) print_row(figure);
    }
    return 0;
}

}  // namespace
}  // namespace whilst::bench

int main(int argc, char** argv) {
    try {
        return whilst::bench::run_benchmarks({argv + 1, argv + argc});
    } catch (const std::exception& failure) {
        fmt::print(stderr, "bench: {}\n", failure.what());
        return 1;
    }
}

#include "bench/benchmarks.hpp"
#include "bench/driver.hpp"
#include "bench/probes.hpp"

namespace whilst::bench {
namespace {

double time_a_turn(driver& agent) {
    constexpr int turns = 100;
    for (int i = 0; i < turns; ++i) agent.script->call({{"", "shell", R"({"command":"true"})"}});
    return agent.play() / turns;
}

row confined_command() {
    row figure{"A confined turn of `true`", "ms", {}, "unconfined", {}, goal::ratio_at_most, 1.5};
    driver plain;
    driver confined([](agent_options& options) {
        const auto home = options.storage.workspace.parent_path() / "home";
        create_directories(home);
        reap(spawn({"git", "init", "-q", options.storage.workspace}));
        options.confinement =
            std::make_shared<confinement>(options.storage, confinement_options{.mode = mode::automatic, .home = home});
    });
    for (int round = 0; round < rounds; ++round) {
        figure.reference.add(time_a_turn(plain));
        figure.measured.add(time_a_turn(confined));
    }
    return figure;
}

}  // namespace

report sandbox_costs() {
    return {confined_command()};
}

}  // namespace whilst::bench

#include "bench/benchmarks.hpp"
#include "bench/driver.hpp"
#include "bench/probes.hpp"

#include <whilst/tools/checkpoints.hpp>

#include <fmt/format.h>

#include <fstream>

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

row checkpoint_of_large_tree() {
    row figure{"A checkpoint of 50,000 files, one changed", "ms", {}, "`git status`", {}, goal::ratio_at_most, 2};
    const site where;
    const auto tree = where.place().workspace;
    for (int i = 0; i < 50'000; ++i) {
        create_directories(tree / std::to_string(i / 100));
        std::ofstream(tree / fmt::format("{}/{}.txt", i / 100, i)) << i;
    }
    // git reads again whatever is as new as its index.
    const std::string making =
        "sleep 2; git init -q; git add .; git -c gc.auto=0 -c user.name=b -c user.email=b commit -qm all; git gc -q";
    reap(spawn({"bash", "-ec", R"(cd "$0"; )" + making, tree}));
    asio::io_context context(1);
    supervisor commands(context.get_executor(), {.storage = where.place()});
    tools::checkpoints saved(where.place(), std::make_shared<confinement>(where.place(), confinement_options{}));
    const problem_handler fail = [](std::string_view why) { throw std::runtime_error(std::string(why)); };
    run_to_end(context, saved.before_change(commands, fail));
    for (int round = 0; round < rounds; ++round) {
        run_to_end(context, saved.after_run(commands, fail));
        std::ofstream(tree / "0/0.txt") << "round " << round;
        const stopwatch saving;
        run_to_end(context, saved.before_change(commands, fail));
        figure.measured.add(saving.milliseconds());
        const stopwatch looking;
        reap(spawn({"git", "-C", tree, "status"}));
        figure.reference.add(looking.milliseconds());
    }
    run_to_end(context, commands.async_close(close_mode::cancel));
    return figure;
}

}  // namespace

report sandbox_costs() {
    return {confined_command(), checkpoint_of_large_tree()};
}

}  // namespace whilst::bench

#include "bench/benchmarks.hpp"
#include "bench/driver.hpp"
#include "bench/probes.hpp"

#include <whilst/tools/checkpoints.hpp>

#include <fmt/format.h>

#include <fstream>

namespace whilst::bench {
namespace {

/// An agent with checkpoints in a packed repository, whose turns each change one file.
class checkpointed_agent {
public:
    explicit checkpointed_agent(int files) : agent_(std::bind_front(&checkpointed_agent::adjust, this)) {
        for (int i = 0; i < files; ++i) {
            create_directories(tree_ / std::to_string(i / 100));
            std::ofstream(tree_ / fmt::format("{}/{}.txt", i / 100, i)) << i;
        }
        // Both git and whilst read again whatever is as new as their last look.
        const std::string making =
            "sleep 2; git init -q; git add .; git -c gc.auto=0 -c user.name=b -c user.email=b commit -qm all; git gc "
            "-q";
        reap(spawn({"bash", "-ec", R"(cd "$0"; )" + making, tree_}));
        take_turn({});
    }

    struct timing {
        double first_change = 0;  ///< From the call's arrival until it runs.
        double end = 0;           ///< From the change until the run is over.
    };

    timing take_turn(duration writing) {
        agent_.script->then(std::bind_front(&checkpointed_agent::reply, this, writing));
        agent_.play();
        return {waited_, since_change_.milliseconds()};
    }

    /// As the user would between turns.
    void edit() { std::ofstream(tree_ / "0/1.txt") << ++edits_; }

    double time_git_status() const {
        const stopwatch looking;
        reap(spawn({"git", "-C", tree_, "status"}));
        return looking.milliseconds();
    }

private:
    void adjust(agent_options& options) {
        tree_ = options.storage.workspace;
        const auto saved = std::make_shared<tools::checkpoints>(options.storage, nullptr);
        options.checkpoints = saved;
        options.briefings.push_back(saved->briefing());
        options.tools.push_back({.spec = {"change", "Changes a file.", {{"type", "object"}}},
                                 .effect = effect::executes,
                                 .run = std::bind_front(&checkpointed_agent::change, this)});
    }

    awaitable<model_reply> reply(duration writing, const model_request& /*request*/) {
        if (writing > duration{}) co_await real_clock()->sleep(writing);
        model_reply made{.message = {.role = role::assistant}};
        made.message.calls.push_back({fmt::format("call_{}", ++edits_), "change", "{}"});
        since_call_ = {};
        co_return made;
    }

    awaitable<tool_result> change(tool_context& /*context*/, const json::object& /*arguments*/) {
        waited_ = since_call_.milliseconds();
        std::ofstream(tree_ / "0/0.txt") << ++edits_;
        since_change_ = {};
        co_return tool_result{"changed"};
    }

    std::filesystem::path tree_;
    int edits_ = 0;
    stopwatch since_call_;
    stopwatch since_change_;
    double waited_ = 0;
    driver agent_;
};

report large_tree() {
    row whole{"A checkpoint of 50,000 files, one changed", "ms", {}, "`git status`", {}, goal::ratio_at_most, 2};
    row ending{"The same at a turn's end", "ms", {}, "`git status`", {}, goal::ratio_at_most, 2};
    row waited{"The first change's wait there, after a reply of 0.5 s",
               "ms",
               {},
               "`git status`",
               {},
               goal::ratio_at_most,
               0.2};
    checkpointed_agent agent(50'000);
    for (int round = 0; round < rounds; ++round) {
        agent.edit();
        const auto at_once = agent.take_turn({});
        whole.measured.add(at_once.first_change);
        ending.measured.add(at_once.end);
        agent.edit();
        waited.measured.add(agent.take_turn(duration(500)).first_change);
        const double status = agent.time_git_status();
        for (row* one : {&whole, &ending, &waited}) one->reference.add(status);
    }
    return {whole, ending, waited};
}

row long_history() {
    row figure{"Both checkpoints of a turn after 1,000 steps, 1,000 files",
               "ms",
               {},
               "after 10",
               {},
               goal::ratio_at_most,
               1.2};
    checkpointed_agent young(1000);
    checkpointed_agent old(1000);
    for (int step = 1; step < 1000; ++step) {
        old.take_turn({});
        if (step < 10) young.take_turn({});
    }
    const auto time_of = [](checkpointed_agent& agent) {
        const auto taken = agent.take_turn({});
        return taken.first_change + taken.end;
    };
    for (int round = 0; round < 3 * rounds; ++round) {
        figure.measured.add(time_of(old));
        figure.reference.add(time_of(young));
    }
    return figure;
}

}  // namespace

report undo_costs() {
    report rows = large_tree();
    rows.push_back(long_history());
    return rows;
}

}  // namespace whilst::bench

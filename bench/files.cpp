#include "bench/benchmarks.hpp"
#include "bench/driver.hpp"
#include "bench/longest_handler.hpp"
#include "bench/probes.hpp"

#include <fmt/format.h>

#include <fstream>

#include <sys/resource.h>

namespace whilst::bench {
namespace {

double processor_ms(int whose) {
    rusage used{};
    ::getrusage(whose, &used);
    const auto in_ms = [](const timeval& time) {
        return static_cast<double>(time.tv_sec) * 1e3 + static_cast<double>(time.tv_usec) / 1e3;
    };
    return in_ms(used.ru_utime) + in_ms(used.ru_stime);
}

double cost_of_call(driver& agent, const char* tool, const char* arguments) {
    agent.script->call({{"", tool, arguments}});
    const double before = processor_ms(RUSAGE_SELF);
    agent.play();
    if (agent.last_output.find("found") == std::string::npos) throw std::runtime_error("a search missed its match");
    return processor_ms(RUSAGE_SELF) - before;
}

void write_ignore_rules(const std::filesystem::path& tree, int count) {
    std::ofstream rules(tree / ".gitignore");
    for (int i = 0; i < count / 4; ++i) rules << fmt::format("*.ext{0}\nbuild{0}/\n/docs/{0}/*.html\ncache{0}-*\n", i);
}

report searches_of_a_tree() {
    row against_ripgrep{"grep of 50,000 files, processor time", "ms", {}, "ripgrep", {}, goal::ratio_at_most, 1.3};
    row by_rules{"grep with 2,000 ignore rules", "ms", {}, "with 200", {}, goal::ratio_at_most, 1.5};
    driver agent;
    const auto tree = agent.where.place().workspace;
    for (int i = 0; i < 50'000; ++i) {
        create_directories(tree / std::to_string(i / 100));
        std::ofstream file(tree / fmt::format("{}/{}.c", i / 100, i));
        for (int line = 0; line < 60; ++line)
            file << "    const int value = compute(first, second) + " << line << ";\n";
        if (i == 49'999) file << "found_42\n";
    }
    constexpr const char* search = R"({"pattern":"found_[0-9]+"})";
    for (int round = 0; round < rounds; ++round) {
        write_ignore_rules(tree, 0);
        against_ripgrep.measured.add(cost_of_call(agent, "grep", search));
        const double before = processor_ms(RUSAGE_CHILDREN);
        reap(spawn({"rg", "found_[0-9]+", tree}));
        against_ripgrep.reference.add(processor_ms(RUSAGE_CHILDREN) - before);
        for (const int count : {200, 2000}) {
            write_ignore_rules(tree, count);
            (count == 200 ? by_rules.reference : by_rules.measured).add(cost_of_call(agent, "grep", search));
        }
    }
    return {against_ripgrep, by_rules};
}

row glob_of_one_folder() {
    row figure{"glob of 300,000 files in one folder", "ms", {}, "of 30,000", {}, goal::ratio_at_most, 12};
    for (const int count : {30'000, 300'000}) {
        driver agent;
        const auto folder = agent.where.place().workspace;
        // Links are far quicker to make than files.
        for (int i = 0; i < count; ++i) {
            const auto first = folder / std::to_string(i - i % 30'000);
            if (i % 30'000 == 0) std::ofstream(first) << i;
            if (i % 30'000 != 0) create_hard_link(first, folder / std::to_string(i));
        }
        std::ofstream(folder / "found.c") << count;
        for (int round = 0; round < rounds; ++round)
            (count == 30'000 ? figure.reference : figure.measured)
                .add(cost_of_call(agent, "glob", R"({"pattern":"*.c"})"));
    }
    return figure;
}

awaitable<void> edit_once(agent_options options) {
    agent worker(co_await asio::this_coro::executor, std::move(options));
    co_await worker.async_run("Edit it.");
    co_await worker.async_close();
}

report edit_of_a_large_file() {
    row memory{"Peak memory of edit_file on 15 MB", "MB", {}, "the file", {{15}}, goal::ratio_at_most, 4};
    row hold{"The longest hold on the loop meanwhile", "ms", {}, "", {}, goal::value_at_most, 5};
    asio::io_context context(1);
    for (int round = 0; round < rounds; ++round) {
        const site where;
        const auto name = where.place().workspace / "large.txt";
        std::ofstream file(name);
        for (int line = 0; line < 300'000; ++line) file << fmt::format("{:49}\n", line);
        file << "old" << std::flush;
        const auto script = std::make_shared<scripted_model>();
        script->call({{"", "edit_file", R"({"path":"large.txt","old_text":"old","new_text":"newer"})"}});
        own_pss();
        std::ofstream("/proc/self/clear_refs") << 5;
        const double before = proc_number(::getpid(), "status", "VmHWM:");
        hold.measured.add(longest_handler(context, edit_once(where.agent_settings(script))));
        memory.measured.add((proc_number(::getpid(), "status", "VmHWM:") - before) * 1024 / 1e6);
        if (file_size(name) != 15'000'005) throw std::runtime_error("the edit was not made");
    }
    return {memory, hold};
}

}  // namespace

report file_tools() {
    report rows = searches_of_a_tree();
    rows.push_back(glob_of_one_folder());
    std::ranges::move(edit_of_a_large_file(), std::back_inserter(rows));
    return rows;
}

}  // namespace whilst::bench

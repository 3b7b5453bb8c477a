#include "bench/benchmarks.hpp"
#include "bench/driver.hpp"
#include "bench/longest_handler.hpp"
#include "bench/probes.hpp"

#include <boost/json/serialize.hpp>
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

double cost_of_call(driver& agent, const char* tool, const std::string& arguments,
                    std::string_view expected = "found") {
    agent.script->call({{"", tool, arguments}});
    const double before = processor_ms(RUSAGE_SELF);
    agent.play();
    if (agent.last_output.find(expected) == std::string::npos) throw std::runtime_error("a search missed its match");
    return processor_ms(RUSAGE_SELF) - before;
}

/// Throws unless grep's last result is whole, and has each line that ripgrep finds.
void compare_with_ripgrep(const driver& agent, const char* pattern, const char* tree) {
    const auto listed = agent.where.root() / "ripgrep.txt";
    reap(spawn({"bash", "-c", R"(rg --no-config -n -e "$1" "$2" >"$3")", "bash", pattern, tree, listed}));
    std::ifstream lines(listed);
    for (std::string path, number, rest;
         getline(lines, path, ':') && getline(lines, number, ':') && getline(lines, rest);) {
        if (agent.last_output.find(fmt::format("{}:{}:", path, number)) == std::string::npos)
            throw std::runtime_error("grep missed a match in " + path);
    }
    if (agent.last_output.find("[Cut after") != std::string::npos) throw std::runtime_error("grep stopped early");
}

/// The build needs the headers of the C library and of Boost, which have a few matches for each pattern.
report searches_of_headers() {
    constexpr const char* tree = "/usr/include";
    driver agent([&](agent_options& options) {
        options.storage.read_only_folders.emplace_back(tree);
        // An agent nearly always has an API key, which grep must look for in all that it reads.
        options.secrets.emplace_back("sk-Zq81mXw0Lr5TbVn3Kd7YhGf2Js9PaEc4Uo6iRt0WxQ1z");
    });
    report rows;
    for (const auto& [kind, pattern] : {std::pair{"a literal", "pthread_mutex_timedlock"},
                                        {"a literal in any case", "(?i)broken pipe"},
                                        {"one of three words", "ECONNRESET|EHOSTDOWN|SIGWINCH"},
                                        {"one of ten words",
                                         "ENOTEMPTY|EDEADLOCK|SIGSTKFLT|O_TMPFILE|MADV_COLD|"
                                         "getrandom|posix_fadvise|sched_yield|TCP_CORK|renameat2"},
                                        {"a class's declaration", R"(\bclass\s+\w+Name\b)"}}) {
        row figure{fmt::format("grep of {} for {}, processor time", tree, kind),
                   "ms",
                   {},
                   "ripgrep",
                   {},
                   goal::ratio_at_most,
                   1.3};
        const std::string search = json::serialize(json::object{{"pattern", pattern}, {"path", tree}});
        // This first search also brings the files into the page cache.
        cost_of_call(agent, "grep", search, tree);
        compare_with_ripgrep(agent, pattern, tree);
        for (int round = 0; round < rounds; ++round) {
            figure.measured.add(cost_of_call(agent, "grep", search, tree));
            const double before = processor_ms(RUSAGE_CHILDREN);
            reap(spawn({"rg", "--no-config", "--threads=1", "-n", "-e", pattern, tree}));
            figure.reference.add(processor_ms(RUSAGE_CHILDREN) - before);
        }
        rows.push_back(std::move(figure));
    }
    return rows;
}

void write_ignore_rules(const std::filesystem::path& tree, int count) {
    std::ofstream rules(tree / ".gitignore");
    for (int i = 0; i < count / 4; ++i) rules << fmt::format("*.ext{0}\nbuild{0}/\n/docs/{0}/*.html\ncache{0}-*\n", i);
}

row search_with_ignore_rules() {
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
        for (const int count : {200, 2000}) {
            write_ignore_rules(tree, count);
            (count == 200 ? by_rules.reference : by_rules.measured).add(cost_of_call(agent, "grep", search));
        }
    }
    return by_rules;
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
    report rows = searches_of_headers();
    rows.push_back(search_with_ignore_rules());
    rows.push_back(glob_of_one_folder());
    std::ranges::move(edit_of_a_large_file(), std::back_inserter(rows));
    return rows;
}

}  // namespace whilst::bench

#include "bench/benchmarks.hpp"
#include "bench/paced_provider.hpp"
#include "bench/rig.hpp"

#include <whilst/http_model.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace whilst::bench {
namespace {

using namespace std::chrono_literals;
using session_script = std::vector<paced_reply>;

constexpr std::size_t session_window = 64'000;
constexpr const char* remark = "That is clear so far. I will look at the next part before I change anything.";

/// The workspace is a copy of this project's `runtime` folder. These are its larger files.
std::vector<std::string> sources_in(const std::filesystem::path& workspace) {
    std::vector<std::string> paths;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(workspace)) {
        if (entry.path().extension() == ".cpp" && entry.file_size() > 6000)
            paths.push_back(entry.path().lexically_relative(workspace));
    }
    std::ranges::sort(paths);
    return paths;
}

paced_call reading(const std::string& path) {
    return {"read_file", {{"path", path}}};
}

paced_call command_of(std::chrono::milliseconds takes, std::string_view output) {
    const double seconds = std::chrono::duration<double>(takes).count() / speed_up;
    return {
        "shell", {{"command", fmt::format("sleep {}; echo {}", seconds, output)}, {"run_in_background", false}}, takes};
}

paced_call job_of(std::chrono::milliseconds takes, std::string_view output) {
    paced_call job = command_of(takes, output);
    job.arguments["run_in_background"] = true;
    job.order = paced_call::place::as_job;
    return job;
}

paced_call waiting() {
    return {"wait_background_jobs", {}, {}, paced_call::place::waits_for_jobs};
}

session_script exploring(const std::vector<std::string>& files) {
    session_script script{{remark, {{"glob", {{"pattern", "**/*.hpp"}}}}}};
    for (std::size_t step = 0, next = 0; step < 30; ++step) {
        paced_reply& reply = script.emplace_back(paced_reply{step % 3 == 0 ? remark : ""});
        if (step % 5 == 0) {
            reply.calls.push_back({"grep", {{"pattern", step % 2 == 0 ? "task_group" : R"(class \w+ final)"}}});
            continue;
        }
        for (int i = 0; i < (step % 5 == 1 ? 3 : 1); ++i) reply.calls.push_back(reading(files.at(next++)));
    }
    return script;
}

session_script editing(const std::vector<std::string>& files) {
    const auto edit = [](const std::string& path) {
        const char* opening = "\nnamespace whilst";
        return paced_call{
            "edit_file",
            {{"path", path}, {"old_text", opening}, {"new_text", fmt::format("\n// {}{}", remark, opening)}}};
    };
    session_script script;
    for (std::size_t i = 0; i < 6; ++i) {
        script.push_back({"", {reading(files.at(i))}});
        script.push_back({remark, {edit(files.at(i))}});
        if (i % 3 != 2) script.emplace_back();
        script.back().calls.push_back(command_of(5s, "12 passed"));
    }
    script.push_back(
        {remark, {command_of(2s, "formatted"), command_of(3s, "no warnings"), command_of(10s, "96 passed")}});
    return script;
}

session_script shards(const std::vector<std::string>& /*files*/) {
    session_script script{{remark, {command_of(1s, "100 shards")}}, {remark}};
    for (int i = 0; i < 100; ++i)
        script.back().calls.push_back(job_of(10s + i % 7 * 1s, fmt::format("shard {} passed", i)));
    script.back().calls.push_back(waiting());
    return script;
}

session_script long_wait(const std::vector<std::string>& files) {
    return {{"", {reading(files.at(0))}}, {"", {reading(files.at(1))}}, {remark, {job_of(12min, "built"), waiting()}}};
}

struct session_kind {
    const char* name;
    session_script (*make)(const std::vector<std::string>&);
    int rounds;
    std::size_t renewals;  ///< The requests that it takes to keep the cache.
};

report measure_session(const session_kind& kind) {
    const std::string name = kind.name;
    row time{name + ": time", "ms", {}, "the critical path", {}, goal::ratio_at_most, 1.05};
    row requests{name + ": requests", "count", {}, "the fewest possible", {}, goal::ratio_at_most, 1};
    row cached{name + ": input from the cache", "%", {}, "all but what is new", {}, goal::ratio_at_least, 1};
    for (int round = 0; round < kind.rounds; ++round) {
        const site where;
        copy(WHILST_SOURCE "/runtime", where.place().workspace, std::filesystem::copy_options::recursive);
        session_script script = kind.make(sources_in(where.place().workspace));
        script.push_back({fmt::format("{0} {0} {0}", remark)});
        paced_provider provider(script);
        asio::io_context context(1);
        agent_options options = where.agent_settings(make_http_model(
            context.get_executor(),
            {.api = model_api::anthropic, .base_url = provider.url(), .model = "scripted", .max_retries = 0}));
        options.clock = sped_up_clock();
        options.context_tokens = session_window;
        agent worker(context.get_executor(), std::move(options));
        const stopwatch watch;
        const auto failure = try_to([&] { run_to_end(context, worker.async_run("Go.")); });
        time.measured.add(watch.milliseconds());
        run_to_end(context, worker.async_close());
        const session_totals totals = provider.finish();
        if (failure) throw error(*failure);

        const auto percent = [&](std::size_t bytes) {
            return 100.0 * static_cast<double>(bytes) / static_cast<double>(totals.sent);
        };
        time.reference.add(totals.critical_path_ms);
        requests.measured.add(static_cast<double>(totals.requests));
        requests.reference.add(static_cast<double>(script.size() + totals.summaries + kind.renewals));
        cached.measured.add(percent(totals.served));
        cached.reference.add(percent(totals.servable));
    }
    return {time, requests, cached};
}

}  // namespace

report whole_sessions() {
    report rows;
    for (const session_kind& kind :
         {session_kind{"Exploring", exploring, 3, 0}, session_kind{"Editing with tests", editing, 3, 0},
          session_kind{"100 shards", shards, 3, 0}, session_kind{"A long wait", long_wait, 1, 1}})
        std::ranges::move(measure_session(kind), std::back_inserter(rows));
    return rows;
}

}  // namespace whilst::bench

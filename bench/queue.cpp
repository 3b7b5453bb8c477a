#include "bench/benchmarks.hpp"
#include "bench/driver.hpp"
#include "bench/probes.hpp"

#include <boost/json/serialize.hpp>
#include <fmt/format.h>

namespace whilst::bench {
namespace {

tool_call step(const std::string& command, std::size_t number, bool follows_last, const char* wake = nullptr) {
    json::object arguments{{"command", command}, {"name", fmt::format("step{}", number)}};
    if (follows_last) arguments["after"] = json::array(1, json::value(fmt::format("step{}", number - 1)));
    if (wake != nullptr) arguments["wake"] = wake;
    return {"", "shell", json::serialize(arguments)};
}

row chain_of_jobs() {
    constexpr std::size_t links = 200;
    row figure{.name = "A link in a chain of 200 jobs",
               .unit = "ms",
               .reference_name = "a bare spawn",
               .goal = goal::ratio_at_most,
               .target = 3};
    for (int round = 0; round < rounds; ++round) {
        figure.reference.add(bare_spawns(links, 1) / links);
        driver agent;
        agent.run_jobs(1);
        std::vector<tool_call> calls;
        for (std::size_t i = 0; i < links; ++i) calls.push_back(step("true", i, i > 0));
        agent.script->call(std::move(calls));
        figure.measured.add(agent.play() / links);
    }
    return figure;
}

struct queue_cost {
    samples microseconds;
    samples kibibytes;
    samples wakes;
};

/// Queues `count` jobs behind one that waits, and then lets them all run.
void measure_queue(std::size_t count, duration watched_for, queue_cost& cost) {
    const site where;
    const gate held(where.root());
    asio::io_context context(1);
    std::size_t ended = 0;
    const auto on_end = [&ended](const job_record& job) { ended += job.status() == job_status::completed ? 1 : 0; };
    supervisor jobs(context.get_executor(), {.storage = where.place(), .limits = {.max_jobs = 1}, .on_end = on_end});
    const auto total_of = [](const char* file, const char* label) {
        double total = 0;
        for (const pid_t process : keeper_processes()) total += proc_number(process, file, label);
        return total;
    };
    const auto run_for = [&context](duration time) {
        context.restart();
        return context.run_for(time);
    };
    run_to_end(context, jobs.async_submit({.command = held.command()}));
    until_all_asleep(1, [&] { run_for(duration(20)); });
    const double memory = own_pss() + total_of("smaps_rollup", "Pss:");

    const stopwatch submitting;
    for (std::size_t i = 0; i < count; ++i) run_to_end(context, jobs.async_submit({.command = "true"}));
    const double taken = submitting.milliseconds();
    run_for(duration(500));
    cost.kibibytes.add((own_pss() + total_of("smaps_rollup", "Pss:") - memory) / static_cast<double>(count));
    const double wakes = total_of("status", "voluntary_ctxt_switches:");
    const auto handlers = static_cast<double>(run_for(watched_for));
    cost.wakes.add(handlers + total_of("status", "voluntary_ctxt_switches:") - wakes);

    const stopwatch running;
    held.open();
    context.restart();
    while (ended <= count) context.run_one();
    cost.microseconds.add((taken + running.milliseconds()) * 1000 / static_cast<double>(count));
    run_to_end(context, jobs.async_close(close_mode::cancel));
}

/// What a graph costs in requests after the one that has its placeholders, and in bytes of history sent in all.
void add_model_cost(report& rows, const std::string& name, std::vector<tool_call> calls) {
    driver agent;
    double bytes = 0;
    const auto counting = [&bytes](std::vector<tool_call> made) -> scripted_model::step {
        return [&bytes, made](const model_request& request) -> awaitable<model_reply> {
            bytes += static_cast<double>(request.system.size());
            for (const auto& one : request.messages) bytes += static_cast<double>(one->text.size());
            model_reply reply;
            reply.message.text = "Done.";
            reply.message.calls = made;
            co_return reply;
        };
    };
    agent.script->then(counting(std::move(calls)));
    for (int i = 0; i < 100; ++i) agent.script->then(counting({}));
    agent.play();
    const auto requests = static_cast<double>(agent.script->request_count());
    rows.push_back({fmt::format("Wake-ups for {} ({} requests, {:.0f} KB of text)", name, requests, bytes / 1000),
                    "requests",
                    {{requests - 2}},
                    "",
                    {},
                    goal::value_at_most,
                    1});
}

}  // namespace

report queued_jobs() {
    queue_cost few;
    queue_cost many;
    for (int round = 0; round < 3; ++round) {
        measure_queue(100, {}, few);
        measure_queue(1000, std::chrono::seconds(5), many);
    }
    report rows{
        chain_of_jobs(),
        {"Time a job with 1,000 queued", "µs", many.microseconds, "with 100", few.microseconds, goal::ratio_at_most,
         1.5},
        {"PSS a queued job, keeper included", "KiB", many.kibibytes, "", {}, goal::value_at_most, 128},
        {"Wake-ups of host and keepers with 1,000 queued", "in 5 s", many.wakes, "", {}, goal::value_at_most, 0}};
    add_model_cost(rows, "a pipeline of three",
                   {step("sleep 0.3", 0, false), step("sleep 0.3", 1, true), step("sleep 0.3", 2, true)});
    std::vector<tool_call> shards;
    for (std::size_t i = 0; i < 100; ++i) shards.push_back(step(fmt::format("sleep 1.{:02}", i), i, false, "failure"));
    add_model_cost(rows, "100 shards", std::move(shards));
    return rows;
}

}  // namespace whilst::bench

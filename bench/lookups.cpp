#include "bench/benchmarks.hpp"
#include "bench/rig.hpp"

#include <whilst/tool_server.hpp>

#include <fmt/format.h>

#include <array>
#include <deque>

namespace whilst::bench {
namespace {

/// A workspace of finished jobs that belong to no conversation, each with a name of its own.
struct filled_site {
    explicit filled_site(std::size_t count) {
        constexpr std::size_t at_once = 32;
        asio::io_context context(1);
        supervisor jobs(context.get_executor(), {.storage = where.place(), .limits = {.max_jobs = 0}});
        std::deque<std::string> running;
        for (std::size_t number = 1; number <= count || !running.empty(); ++number) {
            const job_spec spec{.command = "echo finished", .name = fmt::format("job-{}", number)};
            if (number <= count) running.push_back(run_to_end(context, jobs.async_submit(spec)).id());
            if (running.size() < at_once && number <= count) continue;
            run_to_end(context, jobs.async_wait(running.front()));
            running.pop_front();
        }
        run_to_end(context, jobs.async_close());
    }

    double time_show(const char* reference) const {
        const stopwatch watch;
        reap(spawn({WHILST_PROGRAM, "jobs", "show", reference, "-C", where.place().workspace},
                   {"XDG_STATE_HOME=" + (where.root() / "state").native()}));
        return watch.milliseconds();
    }

    /// The first call of a new connection, which has nothing cached.
    double time_listing() const {
        asio::io_context context(1);
        agent_options options = where.agent_settings(nullptr);
        const stopwatch watch;
        tool_server server(context.get_executor(), std::move(options));
        const auto reply = run_to_end(context, server.call("list_background_jobs", {}));
        const double taken = watch.milliseconds();
        run_to_end(context, server.close());
        if (reply.text.find("left_out") == std::string::npos) throw std::runtime_error("the list is not full");
        return taken;
    }

    site where;
};

}  // namespace

report job_lookups() {
    const filled_site few(2000);
    const filled_site many(20'000);
    ::sync();
    report rows;
    for (const char* name :
         {"`jobs show` of the oldest handle", "`jobs show` of the oldest name", "A tool server's list"}) {
        rows.push_back({.name = fmt::format("{}, beside 20,000 finished jobs", name),
                        .unit = "ms",
                        .reference_name = "beside 2,000",
                        .goal = goal::ratio_at_most,
                        .target = 1.5});
    }
    for (int round = 0; round < 21; ++round) {
        for (const filled_site* one : {&few, &many}) {
            const std::array taken{one->time_show("bg_0001"), one->time_show("job-1"), one->time_listing()};
            for (std::size_t i = 0; i < taken.size(); ++i)
                (one == &many ? rows[i].measured : rows[i].reference).add(taken.at(i));
        }
    }
    return rows;
}

}  // namespace whilst::bench

#include "runtime/executors/slurm/controller.hpp"

#include "store/base/files.hpp"
#include "store/base/ids.hpp"

#include <whilst/error.hpp>

#include <boost/algorithm/string/trim.hpp>
#include <fmt/format.h>

#include <array>
#include <sstream>

namespace whilst::slurm {

bool listed_job::is_over() const {
    constexpr std::array<std::string_view, 9> ends{"COMPLETED", "FAILED",    "CANCELLED", "TIMEOUT",      "NODE_FAIL",
                                                   "PREEMPTED", "BOOT_FAIL", "DEADLINE",  "OUT_OF_MEMORY"};
    return std::ranges::count(ends, state) > 0;
}

controller::controller(processes helpers, storage place)
    : place_(std::move(place)),
      helpers_(std::move(helpers)),
      commands_(helpers_.get_executor(), 4),
      one_look_(helpers_.get_executor(), 1) {}

awaitable<helper_result> controller::run(std::string script) {
    auto permit = commands_.request();
    co_await permit.wait();
    helper_spec spec{.script = std::move(script)};
    helper_result end = co_await helpers_.async_run(std::move(spec));
    boost::trim(end.errors);
    co_return end;
}

// Its first line is the time, and then any problem. Each other is a name, a state and a reason.
void controller::read_shared_view() {
    std::istringstream lines(
        store::read_file(*place_.files, place_.state_folder() / "cluster/queue", std::size_t{64} << 20U).value_or(""));
    queue_view read;
    lines >> read.asked_at;
    if (read.asked_at <= view_.asked_at || read.asked_at > unix_time()) return;
    std::getline(lines, read.problem);
    boost::trim(read.problem);
    listed_job one;
    for (std::string name; lines >> name >> one.state && std::getline(lines, one.reason);) {
        boost::trim(one.reason);
        const auto [known, is_new] = read.jobs.emplace(name.substr(name.find('-') + 1), one);
        // Of duplicates, the one that may yet run counts.
        if (known->second.is_over()) known->second = one;
    }
    view_ = std::move(read);
}

awaitable<const queue_view*> controller::view(duration most_age) {
    const auto is_fresh = [&] { return duration(unix_time() - std::max(view_.asked_at, tried_at_)) < most_age; };
    if (is_fresh()) co_return &view_;
    auto permit = one_look_.request();
    co_await permit.wait();
    if (!is_fresh()) read_shared_view();
    if (is_fresh()) co_return &view_;
    const std::int64_t asked_at = tried_at_ = unix_time();
    // SQUEUE_ variables could narrow the list, which would look like lost jobs.
    std::string script = R"sh(unset "${!SQUEUE_@}"; set -o pipefail
        squeue --noheader --user="$(id -u)" --all --states=all --format='%j %T %r' | sed -n '/^whilst-/p')sh";
    helper_result end{.status = job_status::failed};
    try {
        end = co_await run(std::move(script));
    } catch (const error& failure) {
        end.errors = failure.what();
    }
    tried_at_ = unix_time();
    std::ranges::replace(end.errors, '\n', ' ');
    const std::string problem = end.status == job_status::completed ? "" : "Slurm does not answer: " + end.errors;
    const auto folder = place_.state_folder() / "cluster";
    view_ = {asked_at - 1, "its answer could not be stored"};
    std::ignore =
        store::replace_file(*place_.files, folder / "queue", fmt::format("{} {}\n{}", asked_at, problem, end.output),
                            store::durability::lazy, folder / store::random_uuid());
    read_shared_view();
    co_return &view_;
}

}  // namespace whilst::slurm

#include "process_rig.hpp"

#include <whilst/store/descriptor.hpp>

#include <doctest/doctest.h>

#include <fcntl.h>
#include <sys/resource.h>

namespace whilst::test {
namespace {

/// Takes every descriptor but `spare`, for as long as it lives.
class descriptor_famine {
public:
    explicit descriptor_famine(std::size_t spare) {
        ::getrlimit(RLIMIT_NOFILE, &original_);
        const rlimit low{128, original_.rlim_max};
        ::setrlimit(RLIMIT_NOFILE, &low);
        while (taken_.emplace_back(::open("/dev/null", O_RDONLY | O_CLOEXEC))) {
        }
        taken_.resize(taken_.size() - 1 - spare);
    }
    descriptor_famine(const descriptor_famine&) = delete;
    descriptor_famine& operator=(const descriptor_famine&) = delete;
    ~descriptor_famine() { ::setrlimit(RLIMIT_NOFILE, &original_); }

private:
    rlimit original_{};
    std::vector<store::descriptor> taken_;
};

TEST_CASE_FIXTURE(process_rig, "out of descriptors, a call gets a clear error and the other jobs run on") {
    model->call({job_call("first", gate())});
    const auto running = begin();
    until_requests(2);
    model->call({job_call("starved", "touch ran")});
    {
        // Two are just enough for one more job, which then holds one of them.
        const descriptor_famine famine(2);
        const auto taker = start(worker().jobs().async_submit({.command = gate()}));
        finish(taker);
        worker().send("Start another.");
        until([&] { return model->request_count() == 4; });
    }
    CHECK(failed_with("starved", "shell_start_failed"));
    CHECK(contains(result("starved"), "Too many open files"));
    workspace.write("go");
    finish(running);
    CHECK(events().size() == 2);
    CHECK_FALSE(workspace.has("ran"));
    CHECK(foreground("echo fine").content == "fine\n");
}

TEST_CASE_FIXTURE(process_rig, "commands get the descriptor limit that the host names") {
    options.processes.descriptor_limit = 321;
    CHECK(foreground("ulimit -n").content == "321\n");
}

TEST_CASE_FIXTURE(process_rig, "among hundreds of jobs, a killed keeper's processes are still ended") {
    options.limits.max_jobs = 0;
    std::vector<pending<job_record>> started(260);
    for (auto& one : started) one = start(worker().jobs().async_submit({.command = "sleep 301"}));
    for (const auto& one : started) finish(one);
    const job_record job = submit("setsid sleep 300 & wait");
    until_sleepers(1);
    kill_descendant(parent_of(parent_of(descendants_running("sleep 300").at(0))));
    CHECK(end_of(job).status == job_status::interrupted);
    until_sleepers(0);
    CHECK(worker().jobs().running().size() == started.size());
    run(worker().async_close());
    until([] { return descendants().empty(); });
}

}  // namespace
}  // namespace whilst::test

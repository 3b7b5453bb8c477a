#include "store/base/descriptor.hpp"
#include "test/support/process_rig.hpp"

#include <doctest/doctest.h>

#include <fcntl.h>
#include <sys/prctl.h>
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

TEST_CASE_FIXTURE(agent_rig, "work in this process ends, and can be closed, however few descriptors it began with") {
    supervisor host(executor(),
                    {.storage = options.storage, .limits = {.max_jobs = 0}, .executor = jobs, .clock = time});
    run(host.async_submit({.command = "first"}));
    std::vector<std::string> started;
    for (std::size_t spare = 1; spare < 8; ++spare) {
        const descriptor_famine famine(spare);
        try_to([&] { started.push_back(run(host.async_submit({.command = "work"})).id()); });
        settle();
    }
    REQUIRE_FALSE(started.empty());
    for (const auto& job : jobs->jobs) job->finish();
    for (const std::string& id : started) CHECK(run(host.async_wait(id)).status() == job_status::completed);
    run(host.async_close());
}

/// Root is exempt from the limit on processes, so it becomes nobody for as long as this lives.
class ordinary_user {
public:
    ordinary_user() { REQUIRE((!was_root_ || ::setresuid(nobody, nobody, 0) == 0)); }
    ordinary_user(const ordinary_user&) = delete;
    ordinary_user& operator=(const ordinary_user&) = delete;
    ~ordinary_user() {
        CHECK((!was_root_ || ::setresuid(0, 0, 0) == 0));
        ::prctl(PR_SET_DUMPABLE, 1);
    }

private:
    static constexpr uid_t nobody = 65534;
    bool was_root_ = ::geteuid() == 0;
};

struct ordinary_rig : ordinary_user, process_rig {
    /// Sets the soft limit of the launcher and its keepers.
    static void limit_processes(rlim_t most) {
        for (const pid_t process : descendants_running("whilst-keeper")) {
            rlimit limit{};
            if (::prlimit(process, RLIMIT_NPROC, nullptr, &limit) < 0) continue;
            limit.rlim_cur = std::min(most, limit.rlim_max);
            REQUIRE(::prlimit(process, RLIMIT_NPROC, &limit, nullptr) == 0);
        }
    }
};

/// After one job, two keepers stand by. They need no new descriptor or process, so these start despite a famine.
void use_up_standby(process_rig& rig) {
    rig.submit(gate());
    rig.submit(gate());
}

TEST_CASE_FIXTURE(ordinary_rig, "out of processes, a call gets a clear error and the other jobs run on") {
    const job_record first = submit(gate());
    until([] { return waiting_shells().size() == 2; });
    limit_processes(0);
    use_up_standby(*this);
    model->call({job_call("starved", "touch ran"), shell_call("too", "touch ran")});
    const auto running = begin();
    until_requests(2);
    for (const char* call : {"starved", "too"}) {
        CHECK(failed_with(call, "shell_start_failed"));
        CHECK(contains(result(call), "too many processes"));
    }
    CHECK(record_count() == 3);

    limit_processes(RLIM_INFINITY);
    workspace.write("go");
    finish(running);
    CHECK(events().size() == 3);
    CHECK(end_of(first).status == job_status::completed);
    CHECK_FALSE(workspace.has("ran"));
    CHECK(foreground("echo fine").content == "fine\n");
}

TEST_CASE_FIXTURE(process_rig, "out of descriptors, a call gets a clear error and the other jobs run on") {
    model->call({job_call("first", gate())});
    const auto running = begin();
    until_requests(2);
    model->call({job_call("starved", "touch ran")});
    {
        std::optional<descriptor_famine> famine(0);
        use_up_standby(*this);
        famine.reset();
        worker().send("Start another.");
        famine.emplace(0);
        until([&] { return model->request_count() == 4; });
    }
    CHECK(failed_with("starved", "shell_start_failed"));
    CHECK(contains(result("starved"), "Too many open files"));
    workspace.write("go");
    finish(running);
    CHECK(events().size() == 3);
    CHECK_FALSE(workspace.has("ran"));
    CHECK(foreground("echo fine").content == "fine\n");
}

TEST_CASE_FIXTURE(process_rig, "what stands by is given up before a start is refused") {
    end_of(submit("true"));
    until([] { return waiting_shells().size() == 2; });
    const descriptor_famine famine(0);
    CHECK(end_of(submit(job_spec{.command = "true", .bash = {.interactive = true}})).status == job_status::completed);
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

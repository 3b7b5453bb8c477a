#include "store/records/job_store.hpp"
#include "test/runtime/jobs/remote_executor.hpp"
#include "test/support/faulty_file_system.hpp"
#include "test/support/process_rig.hpp"

#include <doctest/doctest.h>

namespace whilst::test {
namespace {

TEST_CASE_FIXTURE(agent_rig, "a job that was unreachable for a while, and is reached again, is waited for") {
    const auto cluster = std::make_shared<remote_executor>(executor(), records());
    options.executors["far"] = cluster;
    options.tools.push_back(
        {.spec = {"far"},
         .run = [](tool_context& context,
                   const json::object&) { return context.submit({.command = "work", .on = "far"}); },
         .can_become_job = true});
    model->call({call("far", "far"), job_call("near", "work")});
    const auto running = begin();
    until_requests(2);
    const auto pass = [&](int seconds) {
        for (int i = 0; i < 10 * seconds; ++i) {
            time->advance(duration(100));
            settle();
        }
    };
    remote_executor::job& far = cluster->jobs.begin()->second;
    cluster->is_hidden = true;
    remote_executor::lose_contact(far);
    pass(20);
    cluster->is_hidden = false;
    pass(3);
    jobs->jobs[0]->finish();
    until_requests(3);
    CHECK_FALSE(running.done());

    // The back-off has been reset too, so the next loss is probed with no wait.
    remote_executor::lose_contact(far);
    settle();
    CHECK(far.attachments.size() == 2);
    cluster->finish(far);
    finish(running);
    CHECK(events().size() == 2);
}

TEST_CASE_FIXTURE(agent_rig, "in a batch a skip follows its cause, whichever was heard of first") {
    const auto cluster = std::make_shared<remote_executor>(executor(), records());
    options.executor = cluster;
    model->call({job_call("a", "build"), job_call("b", "test"), job_call("c", "deploy")});
    options.wait_for_jobs = false;
    play();
    for (const std::string_view command : {"deploy", "test", "build"}) {
        for (auto& [id, job] : cluster->jobs) {
            if (job.record.spec.command == command)
                cluster->finish(job, {.status = command == "build" ? job_status::failed : job_status::skipped});
        }
        settle();
    }
    play("");
    REQUIRE(events().size() == 3);
    CHECK(events()[0].at("command") == "build");
    CHECK(events()[1].at("command") == "test");
}

struct stalled_service : agent_rig {
    stalled_service() {
        model->call({shell_call("s", "serve", {{"service", true}, {"notify_on", {"READY"}}, {"name", "server"}}),
                     job_call("t", "test", {{"after", {"server"}}, {"name", "test"}}),
                     job_call("d", "deploy", {{"after", {"test"}}})});
    }
};

TEST_CASE_FIXTURE(stalled_service, "the jobs behind a service that has stalled do not hold the run open") {
    const auto running = begin();
    until_requests(2);
    SUBCASE("it is silent") {
        jobs->jobs[0]->tell({job_notice::kind::silent, "Listening"});
    }
    SUBCASE("it prints, but not the line") {
        jobs->jobs[0]->tell({job_notice::kind::not_ready, "Listening"});
        jobs->jobs[0]->tell({job_notice::kind::active});
    }
    finish(running);
    CHECK(contains(events("job_stalled").at(0).at("note").as_string(), "not ready"));
    run(worker().async_close());
    const job_record test = records().load(std::string(result_json("t").at("job_id").as_string())).value();
    CHECK(test.end.value().never_started);
    CHECK(contains(test.end.value().content, "never started"));
}

TEST_CASE_FIXTURE(stalled_service, "they hold it open again once the service is ready after all") {
    model->say("waiting").call({call("w", "wait_background_jobs", {{"job_ids", {"server"}}})});
    const auto running = begin();
    until_requests(2);
    jobs->jobs[0]->tell({job_notice::kind::not_ready, "Compiling"});
    until_requests(3);
    jobs->jobs[0]->tell({job_notice::kind::matched, "READY"});
    for (const std::size_t next : {1, 2}) {
        until([&] { return jobs->jobs.size() > next; });
        settle();
        CHECK_FALSE(running.done());
        jobs->jobs[next]->finish();
    }
    finish(running);
    CHECK(events().size() == 2);
}

TEST_CASE_FIXTURE(agent_rig, "a service that is ready leaves its slot for a command to be promoted to") {
    options.limits.max_jobs = 1;
    model->call({shell_call("s", "serve", {{"service", true}, {"notify_on", {"up"}}})}).say("waiting");
    model->call({shell_call("slow", "work")});
    begin();
    until_requests(2);
    jobs->jobs[0]->tell({job_notice::kind::matched, "up"});
    until([&] { return jobs->jobs.size() == 2; });
    time->advance(std::chrono::seconds(30));
    until_requests(4);
    CHECK(result_json("slow").at("handle") == "bg_0002");
}

TEST_CASE_FIXTURE(agent_rig, "a job that was still queued when its keeper went says so, as surely as is known") {
    options.storage = options.storage.resolved();
    auto disk =
        std::make_shared<faulty_file_system>(std::vector{options.storage.workspace, options.storage.state_home});
    job_record job{.spec = {.command = "work", .id = "00000000-0000-4000-8000-000000000001"}, .handle = "bg_0001"};
    job.executor = "process";
    const auto end_after = [&](bool is_queued, bool is_rebooted) {
        job.queued = is_queued;
        auto files = disk->after_kill();
        options.storage.files = files;
        options.storage.make_state_folder();
        files->sync_folder(options.storage.state_home);
        records().create(records().try_claim(job.id()).value(), job);
        options.storage.files = is_rebooted ? files->after_power_cut() : files;
        supervisor looker(executor(), {.storage = options.storage});
        return run(looker.async_find(job.id())).end.value();
    };
    CHECK(end_after(true, false).never_started);
    CHECK_FALSE(contains(end_after(false, false).content, "never started"));
    CHECK_FALSE(end_after(true, true).never_started);
    CHECK(contains(end_after(true, true).content, "It never started, unless"));
}

TEST_CASE_FIXTURE(stalled_service, "a service that waits for an answer is not to be waited for") {
    const auto running = begin();
    until_requests(2);
    jobs->jobs[0]->tell({job_notice::kind::prompt, "Use port 3001? [y/n]"});
    finish(running);
    CHECK(contains(events("job_stalled").at(0).at("note").as_string(), "interactive: true"));
}

}  // namespace
}  // namespace whilst::test

#include "test/support/process_rig.hpp"

#include <doctest/doctest.h>

namespace whilst::test {
namespace {

TEST_CASE_FIXTURE(process_rig, "a pipeline in one reply costs one wake-up, and waits for a service to be ready") {
    model->call({shell_call("s", gate() + "; touch up; echo Ready; sleep 300",
                            {{"name", "db"}, {"service", true}, {"notify_on", {"Ready"}}}),
                 shell_call("a", "test -e up", {{"name", "migrate"}, {"after", {"db"}}}),
                 shell_call("b", "echo last", {{"after", "migrate"}, {"timeout_s", 30}})});
    const auto running = begin();
    until_requests(2);
    CHECK(result_json("b").at("status") == "queued");
    workspace.write("go");
    finish(running);
    CHECK(model->request_count() == 3);
    REQUIRE(events().size() == 2);
    CHECK(events().back().at("result").at("content") == "last\n");
}

TEST_CASE_FIXTURE(process_rig, "nothing runs on an older success of a name whose latest call started no job") {
    model->call({shell_call("old", "true", {{"name", "build"}})});
    play();
    model->call({shell_call("bad", "true", {{"name", "build"}, {"odd", 1}}),
                 shell_call("now", "touch ran", {{"after", {"build"}}})});
    model->call(
        {shell_call("later", "touch ran", {{"after", {"build"}}}), shell_call("handle", "true", {{"name", "bg_7"}})});
    play();
    CHECK(failed_with("now", "background_job_not_found"));
    CHECK(failed_with("later", "background_job_not_found"));
    CHECK(failed_with("handle", "invalid_arguments"));
    CHECK(record_count() == 1);
}

TEST_CASE_FIXTURE(process_rig, "the queue goes on past a keeper that is killed, and its dependents are skipped") {
    options.limits = {.max_jobs = 1, .max_queued = 3};
    const job_record first = submit("sleep 300");
    const job_record dependent = submit({.command = "touch ran", .after = {first.id()}});
    const job_record next = submit("echo next");
    submit("true");
    CHECK(error_from([&] { submit("touch ran"); }).code() == "background_capacity");
    until_sleepers(1);
    kill_descendant(parent_of(descendants_running("sleep 300").front()));
    CHECK(end_of(next).content == "next\n");
    CHECK(end_of(dependent).status == job_status::skipped);
    CHECK(contains(end_of(dependent).content, "bg_0001"));
    CHECK_FALSE(workspace.has("ran"));
}

TEST_CASE_FIXTURE(process_rig, "closing cancels the queue, and starts none of it") {
    options.limits.max_jobs = 2;
    std::vector<job_record> submitted;
    submitted.reserve(20);
    for (int i = 0; i < 20; ++i) submitted.push_back(submit(i < 2 ? "sleep 300" : "touch ran"));
    run(worker().async_close());
    for (const job_record& job : submitted) CHECK(records.load(job.id()).value().status() == job_status::cancelled);
    CHECK_FALSE(workspace.has("ran"));
}

}  // namespace
}  // namespace whilst::test

#include "test/runtime/executors/slurm/cluster_rig.hpp"

#include <whilst/tool_server.hpp>
#include <whilst/tools/standard.hpp>

#include <boost/json/serialize.hpp>
#include <doctest/doctest.h>
#include <fmt/format.h>

namespace whilst::test {
namespace {

constexpr const char* begun_sleeper = "echo so far; touch begun; sleep 300";

/// Makes it a minute since the job was first missed.
void age_absence(cluster_rig& rig, const job_record& job) {
    json::object lost = store::parse_object(rig.files_of(job).read("lost"));
    rig.files_of(job).write(
        "lost", fmt::format(R"({{"beat":{},"at":{}}})", lost.at("beat").as_int64(), lost.at("at").as_int64() - 60'000));
}

void check_never_started(const job_end& end, job_status status) {
    CHECK(end.status == status);
    CHECK(end.never_started);
    CHECK(contains(end.content, status == job_status::skipped ? "was not run" : "never started"));
}

std::vector<pid_t> followers(const cluster_rig& rig) {
    auto found = descendants();
    std::erase_if(found, [&](pid_t process) {
        const std::string words = rig.state.read("/proc/" + std::to_string(process) + "/cmdline");
        return !contains(words, std::string_view("\0follow\0", 8));
    });
    return found;
}

TEST_CASE_FIXTURE(cluster_rig, "a model that asks about a queued cluster job is told what it waits for") {
    const job_record job = submit({.command = "true"});
    tool_server server(executor(), {.tools = tools::job_tools(), .storage = options.storage});
    const std::string told = run(server.call("query_background_job", {{"job_id", job.handle}})).text;
    run(server.close());
    CHECK(contains(told, R"("waits_for":"a node)"));
}

TEST_CASE_FIXTURE(cluster_rig, "a cluster job is queued, starts, gives news and output, and ends in its folder") {
    workspace.write("sub/here");
    const job_record job = submit(
        {.command = "ls; echo READY; " + gate() + "; exit 7", .bash = {.notify_on = {"READY"}}, .folder = "sub"});
    CHECK(job.status() == job_status::queued);
    CHECK(host().placement_of(run(host().async_find(job.id()))).awaited == "a node: Resources");
    const pid_t node = start_node(job);
    until([&] { return notices.size() == 2; });
    CHECK(notices[0].what == job_notice::kind::started);
    CHECK(notices[1].text == "READY");
    CHECK(run(host().async_read(job.id(), 0, 100)).bytes == "here\nREADY\n");
    workspace.write("sub/go");
    CHECK(end_of(job).exit_code == 7);
    const job_placement placed = host().placement_of(stored(job));
    CHECK(placed.machine == "n1");
    CHECK(placed.facts == decltype(placed.facts){{"Slurm id", "42"}});
    CHECK(files_of(job).read("batch").empty());
    until_gone(node);
    leave();
    CHECK(descendants().empty());
}

TEST_CASE_FIXTURE(cluster_rig, "of Slurm's duplicates one runs, during the job or after it") {
    const job_record job = submit({.command = "echo >>runs; touch begun; " + gate()});
    const pid_t first = begin(job);
    until_gone(start_node(job));
    workspace.write("go");
    until_gone(first);
    CHECK(end_of(job).status == job_status::completed);
    until_gone(start_node(job));
    CHECK(workspace.read("runs") == "\n");
}

TEST_CASE_FIXTURE(cluster_rig, "a node keeps the deadline and stops leftovers, with no host") {
    const job_record late = submit({.command = "sleep 300", .timeout = duration(50)});
    const job_record untidy = submit({.command = "setsid sleep 300 & echo done"});
    leave();
    until_gone(start_node(late));
    until_gone(start_node(untidy));
    CHECK(stored(late).status() == job_status::timed_out);
    CHECK(stored(untidy).end.value().content == "done\n");
    CHECK(descendants().empty());
}

TEST_CASE_FIXTURE(cluster_rig, "a job whose node is lost is interrupted after a minute, with its output") {
    const job_record job = submit({.command = begun_sleeper});
    const pid_t node = begin(job);
    until([&] { return state.read(job.output_file()) == "so far\n"; });
    kill_descendant(node);
    until([] { return descendants_running("sleep 300").empty(); });
    list_as(job, "NODE_FAIL");
    CHECK(look_at(job).status() == job_status::running);
    age_absence(*this, job);
    const job_end end = look_at(job).end.value();
    CHECK(end.status == job_status::interrupted);
    CHECK(end.content == "so far\n[it left no end, and Slurm says NODE_FAIL]\n");
    CHECK_FALSE(end.never_started);
}

TEST_CASE_FIXTURE(cluster_rig, "a node that died before it could store the start is not said never to have started") {
    const job_record job = submit({.command = "true"});
    REQUIRE(files_of(job).claim("node n1"));
    list_as(job, "NODE_FAIL");
    look_at(job);
    age_absence(*this, job);
    CHECK_FALSE(look_at(job).end.value().never_started);
}

TEST_CASE_FIXTURE(cluster_rig, "a running job that Slurm has forgotten still gives its true end") {
    const job_record job = submit({.command = "touch begun; " + gate() + "; echo NEWS; " + gate("end") + "; exit 3",
                                   .bash = {.notify_on = {"NEWS"}}});
    begin(job);
    slurm.write("listing");
    CHECK(look_at(job).status() == job_status::running);
    age_absence(*this, job);
    workspace.write("go");
    until([&] { return contains(files_of(job).read("news"), "NEWS"); });
    CHECK(look_at(job).status() == job_status::running);
    workspace.write("end");
    CHECK(end_of(job).exit_code == 3);
}

TEST_CASE_FIXTURE(cluster_rig, "a queued job that Slurm drops says that it never started, and now cannot") {
    const job_record job = submit({.command = "touch ran"});
    SUBCASE("it is forgotten, whilst the host waits") {
        slurm.write("listing");
        check_never_started(end_of(job), job_status::interrupted);
        CHECK(notices.empty());
    }
    SUBCASE("it is cancelled from outside") {
        list_as(job, "CANCELLED");
        check_never_started(look_at(job).end.value(), job_status::cancelled);
    }
    SUBCASE("the node cannot run the keeper") {
        list_as(job, "FAILED");
        files_of(job).write("out", "Exec format error\n");
        check_never_started(look_at(job).end.value(), job_status::failed);
        CHECK(contains(stored(job).end->content, "Exec format error"));
    }
    list_as(job, "PENDING");
    until_gone(start_node(job));
    CHECK_FALSE(workspace.has("ran"));
    CHECK(calls_of("sbatch") == 1);
}

TEST_CASE_FIXTURE(cluster_rig, "a node that cannot enter the job's folder says that the job never started") {
    workspace.write("sub/file");
    const job_record job = submit({.command = "true", .folder = "sub"});
    std::filesystem::remove_all(workspace.path() / "sub");
    start_node(job);
    check_never_started(end_of(job), job_status::failed);
    CHECK(end_of(job).error_code == "shell_start_failed");
    CHECK(notices.empty());
}

TEST_CASE_FIXTURE(cluster_rig, "whilst the controller is away nothing ends, and a running job can be cancelled") {
    const job_record queued = submit({.command = "true"});
    const job_record job = submit({.command = begun_sleeper});
    const pid_t node = begin(job);
    slurm.write("away");
    CHECK(look_at(queued).locator.at("reason") == "Slurm does not answer: Connection refused");
    CHECK(stored(queued).status() == job_status::queued);
    const job_end end = run(host().async_cancel_as(canceller::model, job.id())).end.value();
    CHECK(end.cancelled_by == canceller::model);
    CHECK(end.content == "so far\n");
    CHECK_FALSE(end.never_started);
    until_gone(node);
    CHECK(descendants_running("sleep 300").empty());
}

TEST_CASE_FIXTURE(cluster_rig, "a controller that hangs delays no end, and a look only once") {
    fake("squeue", "sleep 301");
    const job_record job = submit({.command = "true"});
    const job_record other = submit({.command = "true"});
    const auto looking = start(host().async_find(other.id()));
    until([] { return descendants_running("sleep 301").size() == 1; });
    start_node(job);
    CHECK(end_of(job).status == job_status::completed);
    CHECK(finish(looking).locator.at("reason") == "Slurm does not answer");
    leave();
    CHECK(descendants_running("sleep 301").empty());
    CHECK(run(host().async_find(other.id())).status() == job_status::queued);
    CHECK(calls_of("squeue") == 1);
}

TEST_CASE_FIXTURE(cluster_rig, "a job that is cancelled in the queue leaves it, and never runs") {
    const job_record job = submit({.command = "touch ran"});
    check_never_started(run(host().async_cancel(job.id())).end.value(), job_status::cancelled);
    CHECK(contains(slurm.read("scancel.calls"), "--name=whilst-" + job.id()));
    until_gone(start_node(job));
    CHECK_FALSE(workspace.has("ran"));
}

TEST_CASE_FIXTURE(cluster_rig, "a node that does not see the cancel is sent scancel") {
    const job_record job = submit({.command = begun_sleeper});
    const pid_t node = begin(job);
    kill_descendant(node, SIGSTOP);
    const auto cancelling = start(host().async_cancel(job.id()));
    until([&] { return calls_of("scancel") == 1; });
    kill_descendant(node, SIGCONT);
    CHECK(finish(cancelling).status() == job_status::cancelled);
}

TEST_CASE_FIXTURE(cluster_rig, "a job that sbatch refuses leaves nothing") {
    slurm.write("refuse");
    const error refusal = error_from([&] { submit({.command = "true"}); });
    CHECK(refusal.code() == "shell_start_failed");
    CHECK(contains(refusal.what(), "invalid partition"));
    CHECK(run(host().async_list()).empty());
}

TEST_CASE_FIXTURE(cluster_rig, "if sbatch is killed once Slurm has the job, the claim settles whether it runs") {
    slurm.write("hang");
    const job_record job{
        .spec = {.command = "touch begun", .on = "farm", .id = "11111111-1111-4111-8111-111111111111"}};
    const auto submitting = start(host().async_submit(job.spec));
    until([&] { return contains(slurm.read("listing"), job.id()); });
    const auto kill_sbatch = [&] {
        const std::string words = slurm.read("sbatch.calls");
        const std::string line = "/bin/bash " + (slurm.path() / "sbatch ").native() + words.substr(0, words.size() - 1);
        kill_descendant(descendants_running(line).at(0));
    };
    SUBCASE("the node is first") {
        begin(job);
        kill_sbatch();
        CHECK(end_of(finish(submitting)).status == job_status::completed);
    }
    SUBCASE("the host is first") {
        kill_sbatch();
        CHECK(error_from([&] { finish(submitting); }).code() == "shell_start_failed");
        until_gone(start_node(job));
        CHECK_FALSE(workspace.has("begun"));
    }
}

TEST_CASE_FIXTURE(cluster_rig,
                  "a job whose submitter was killed is judged only by a later answer, and never resubmitted") {
    const job_record job = submit({.command = "true"});
    leave();
    std::filesystem::remove(files_of(job).name("sent"));
    state.write(options.storage.state_folder() / "cluster/queue", std::to_string(unix_time() - 1) + " \n");
    SUBCASE("Slurm has it") {
        CHECK(run(host().async_find(job.id())).status() == job_status::queued);
        start_node(job);
        CHECK(end_of(job).status == job_status::completed);
    }
    SUBCASE("Slurm never had it") {
        slurm.write("listing");
        check_never_started(run(host().async_find(job.id())).end.value(), job_status::interrupted);
    }
    CHECK(calls_of("squeue") == 1);
    CHECK(calls_of("sbatch") == 1);
}

TEST_CASE_FIXTURE(cluster_rig, "a job that is found orphaned whilst squeue runs for another has it asked again") {
    const job_record first = submit({.command = "true"});
    const job_record second = submit({.command = "true"});
    leave();
    for (const job_record& job : {first, second}) std::filesystem::remove(files_of(job).name("sent"));
    fake("squeue", "until [[ -e answer ]]; do sleep 0.01; done");
    const auto finding_first = start(host().async_find(first.id()));
    until([&] { return calls_of("squeue") == 1; });
    until([asked_by = unix_time()] { return unix_time() > asked_by; });
    const auto finding_second = start(host().async_find(second.id()));
    until([&] { return !files_of(second).read("sent").empty(); });
    slurm.write("answer");
    CHECK(finish(finding_first).status() == job_status::interrupted);
    CHECK(finish(finding_second).status() == job_status::interrupted);
}

TEST_CASE_FIXTURE(cluster_rig, "a dependent is submitted or skipped with no host") {
    const job_record first = submit({.command = "true"});
    const job_record second = submit({.command = "exit 1", .after = {first.id()}});
    const job_record third = submit({.command = "true", .after = {second.id()}});
    CHECK(look_at(third).status() == job_status::queued);
    leave();
    start_node(first);
    start_node(second);
    until([&] { return stored(third).end.has_value(); });
    check_never_started(*stored(third).end, job_status::skipped);
    CHECK_FALSE(contains(slurm.read("listing"), third.id()));
}

TEST_CASE_FIXTURE(cluster_rig, "secrets reach neither Slurm nor the host's readers") {
    const std::string secret = "sk-made-up-0123456789";
    options.secrets = {secret};
    workspace.write("key", secret);
    const job_record job =
        submit({.command = "echo key $(cat key); " + gate() + " # " + secret, .bash = {.notify_on = {"key"}}});
    CHECK_FALSE(contains(slurm.read("whilst-" + job.id()), secret));
    start_node(job);
    until([&] { return notices.size() == 2; });
    CHECK(notices[1].text == "key [masked]");
    CHECK_FALSE(contains(run(host().async_read(job.id(), 0, 100)).bytes, secret));
    workspace.write("go");
    CHECK(end_of(job).content == "key [masked]\n");
    CHECK(look_at(job).end.value().content == "key [masked]\n");
    CHECK_FALSE(contains(run(host().async_read(job.id(), 0, 100)).bytes, secret));
}

TEST_CASE_FIXTURE(cluster_rig, "the command gets Slurm's signals, and Slurm's time to save") {
    SUBCASE("a warning") {
        const job_record job = submit({.command = "trap 'echo warned; exit' USR1; touch begun; " + gate()});
        kill_descendant(begin(job), SIGUSR1);
        CHECK(end_of(job).content == "warned\n");
    }
    SUBCASE("a stop, whose shell dies first") {
        const job_record job = submit({.command = "(trap 'sleep 2.5; echo saved; exit' TERM; touch begun; "
                                                  "while :; do sleep 300 & wait; done); true"});
        const pid_t node = begin(job);
        files_of(job).write("out", "*** JOB 7 ON n1 CANCELLED AT 12:00 DUE TO TIME LIMIT ***\n");
        until([] { return descendants_running("sleep 300").size() == 1; });
        kill_descendant(node, SIGTERM);
        CHECK(end_of(job).status == job_status::timed_out);
        CHECK(end_of(job).content.starts_with("saved\n*** JOB"));
    }
}

TEST_CASE_FIXTURE(cluster_rig, "following jobs costs the host no use of the disk, no timer and no wake-up") {
    std::vector<job_record> submitted(20);
    for (job_record& job : submitted)
        job = submit({.command = "echo READY; " + gate(), .bash = {.notify_on = {"READY"}}});
    CHECK(followers(*this).size() == 1);
    const std::size_t uses = disk->uses;
    start_node(submitted[0]);
    until([&] { return notices.size() == 2; });
    CHECK(run(host().async_read(submitted[0].id(), 0, 100)).bytes == "READY\n");

    // Slurm is first asked after several rounds of polling.
    settle();
    std::size_t handlers = 0;
    while (calls_of("squeue") == 0) handlers += context.run_one_for(std::chrono::milliseconds(20));
    CHECK(handlers == 0);
    workspace.write("go");
    CHECK(end_of(submitted[0]).status == job_status::completed);
    CHECK(disk->uses == uses);
}

TEST_CASE_FIXTURE(cluster_rig, "a follower that stalls holds up no other work, and one that dies is replaced") {
    const job_record job = submit({.command = begun_sleeper});
    begin(job);
    const pid_t follower = followers(*this).at(0);
    kill_descendant(follower, SIGSTOP);
    until([&] { return state_of(follower) == 'T'; });
    CHECK(run(host().async_run({.command = "echo local"}, {})).end.value().content == "local\n");

    const std::size_t uses = disk->uses;
    const auto cancelling = start(host().async_cancel(job.id()));
    until([&] {
        time->advance(std::chrono::seconds(1));
        return cancelling.done();
    });
    CHECK(error_from([&] { cancelling.get(); }).code() == "background_job_state");
    CHECK(disk->uses == uses);

    kill_descendant(follower);
    const auto waiting = start(host().async_wait(job.id()));
    until([&] {
        time->advance(duration(10));
        return waiting.done();
    });
    CHECK(waiting.get().status() == job_status::cancelled);
}

TEST_CASE_FIXTURE(cluster_rig, "the follower leaves when it has no job, and comes back for the next") {
    for (int round = 0; round < 2; ++round) {
        const job_record job = submit({.command = "true"});
        start_node(job);
        CHECK(end_of(job).status == job_status::completed);
        until([&] { return followers(*this).empty(); });
    }
}

TEST_CASE_FIXTURE(cluster_rig,
                  "the files that an earlier release's node writes are understood, and damaged ones skipped") {
    const job_record job = submit({.command = "true"});
    const auto files = files_of(job);
    job_record running = stored(job);
    running.queued = false;
    running.locator = {{"node", "n1"}, {"slurm_id", "7"}};
    json::object old_record = to_json(running);
    for (const char* added : {"lives_by_claim", "folder"}) old_record.erase(added);
    REQUIRE(files.claim("node n1"));
    files.write("news", std::string(9, '\0'));
    state.write(files.records.record_path(job.id()) += ".new", json::serialize(old_record));
    rename(files.records.record_path(job.id()) += ".new", files.records.record_path(job.id()));
    until([&] { return notices.size() == 1; });
    files.write("news", R"({"at":5,"notices":[{"place":1,"kind":1,"text":"Sure?","number":2}]})");
    until([&] { return notices.size() == 2; });
    CHECK(std::tie(notices[1].what, notices[1].text, notices[1].number) ==
          std::tuple(job_notice::kind::prompt, "Sure?", 2));
    start(host().async_cancel_as(canceller::model, job.id()));
    until([&] { return files.read("cancel") == "model"; });
    files.conclude(running, {.status = job_status::cancelled});
    CHECK(end_of(job).status == job_status::cancelled);
}

}  // namespace
}  // namespace whilst::test

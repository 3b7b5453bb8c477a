#include "runtime/jobs/workspace_scope.hpp"

#include "store/base/ids.hpp"
#include "test/support/agent_rig.hpp"
#include "test/support/faulty_file_system.hpp"

#include <whilst/tool_server.hpp>

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/detached.hpp>
#include <doctest/doctest.h>

#include <fstream>

namespace whilst::test {
namespace {

/// Each use opens the workspace afresh, as another process would.
struct named_jobs : agent_rig {
    template <typename Act>
    auto use(Act act) {
        supervisor other(executor(), {.storage = options.storage, .executor = jobs, .clock = time});
        const auto close = [&](supervisor* opened) { run(opened->async_close()); };
        const std::unique_ptr<supervisor, decltype(close)> guard(&other, close);
        return act(other);
    }

    std::string submit(std::string name) {
        return use(
            [&](supervisor& other) { return run(other.async_submit({.command = "work", .name = name})).handle; });
    }

    /// The handle, or the code of the failure.
    std::string look_up(const std::string& reference) {
        std::string handle;
        const error failure = error_from(
            [&] { handle = use([&](supervisor& other) { return run(other.async_find(reference)).handle; }); });
        return handle + failure.code();
    }

    std::filesystem::path index() const { return options.storage.resolved().state_folder() / "jobs.index"; }
};

TEST_CASE_FIXTURE(named_jobs, "in the workspace a name is the latest of any process, in its own case first") {
    for (const char* name : {"build", "build", "Build", "test"}) submit(name);
    SUBCASE("by the index") {}
    SUBCASE("with no index, as after an upgrade") {
        std::filesystem::remove(index());
    }
    SUBCASE("with the last rows lost, as after a power cut") {
        std::filesystem::resize_file(index(), 128);
    }
    SUBCASE("with an index that is nonsense") {
        std::ofstream(index()) << std::string(700, '7');
    }
    CHECK(look_up(" BG_0004") == "bg_0004");
    CHECK(look_up("build") == "bg_0002");
    CHECK(look_up("Build") == "bg_0003");
    CHECK(look_up("TEST") == "bg_0004");
    CHECK(look_up("deploy") == "background_job_not_found");
    CHECK(look_up("bg_0005") == "background_job_not_found");
    CHECK(look_up("no name") == "invalid_arguments");
}

TEST_CASE_FIXTURE(named_jobs, "a refused submission clears its name in the workspace, wherever it was refused") {
    submit("build");
    const auto refuse = [&](const job_spec& spec) {
        use([&](supervisor& other) { return error_from([&] { run(other.async_submit(spec)); }); });
    };
    SUBCASE("before it has a handle") {
        refuse({.command = "work", .on = "nowhere", .name = "build"});
    }
    SUBCASE("in another case") {
        refuse({.command = "work", .on = "nowhere", .name = "Build"});
    }
    SUBCASE("by a stop whilst it awaits approval") {
        options.approver = [this](const approval_request&) -> awaitable<approval> {
            co_await time->sleep(std::chrono::seconds(7));
            co_return approval{};
        };
        model->call({job_call("j", "work", {{"name", "build"}})});
        const auto running = begin();
        until([&] { return time->delays.contains(std::chrono::seconds(7)); });
        worker().stop_turn();
        finish(running);
    }
    SUBCASE("after it has one") {
        jobs->refuses = true;
        refuse({.command = "work", .name = "build"});
        jobs->refuses = false;
    }
    SUBCASE("by a tool server's schema") {
        tool_server server(executor(), options);
        CHECK(run(server.call("shell", {{"name", "build"}})).is_error);
        run(server.close());
    }
    SUBCASE("by an agent's user") {
        options.approver = nullptr;
        model->call({job_call("j", "work", {{"name", "build"}})});
        play();
    }
    CHECK(look_up("build") == "background_job_not_found");
    CHECK(look_up("bg_0001") == "bg_0001");
    const std::string again = submit("build");
    CHECK(look_up("build") == again);
}

TEST_CASE_FIXTURE(named_jobs, "finding a job by its handle or name reads no other job's record") {
    for (const char* name : {"old", "new"}) submit(name);
    const auto other = use([&](supervisor& one) { return run(one.async_find("new")); });
    std::filesystem::remove(records().record_path(other.id()));
    std::filesystem::create_directory(records().record_path(other.id()));
    std::string problems;
    supervisor looker(executor(), {.storage = options.storage, .on_problem = [&](auto line) { problems += line; }});
    CHECK(run(looker.async_find("old")).handle == "bg_0001");
    CHECK(run(looker.async_find("bg_0001")).spec.name == "old");
    CHECK(problems.empty());
    CHECK(run(looker.async_list()).size() == 1);
    CHECK(contains(problems, other.id()));
}

TEST_CASE_FIXTURE(named_jobs, "pruned records leave the workspace's list") {
    for (const char* name : {"a", "b", "c"}) submit(name);
    const whilst::workspace home(executor(), {{.storage = options.storage}});
    CHECK(home.jobs().latest(2).ids.size() == 2);
    CHECK(home.jobs().latest(2).total == 3);
    run(home.async_prune({.budget = {.max_age = {}}, .records_too = true}));
    CHECK(home.jobs().latest(2).total == 0);
}

TEST_CASE_FIXTURE(named_jobs, "names and the list are the same once the index has summaries") {
    constexpr std::size_t count = 300;
    supervisor many(executor(),
                    {.storage = options.storage, .limits = {.max_jobs = 0}, .executor = jobs, .clock = time});
    for (std::size_t i = 0; i < count; ++i)
        run(many.async_submit({.command = "work", .name = "job-" + std::to_string(i / 2)}));
    run(many.async_close());
    for (int pass = 0; pass < 2; ++pass) {
        CHECK(look_up("job-0") == "bg_0002");
        CHECK(look_up("JOB-100") == "bg_0202");
        CHECK(look_up("job-150") == "background_job_not_found");
    }
    use([&](supervisor& other) { run(other.async_clear_name("job-0")); });
    CHECK(look_up("job-0") == "background_job_not_found");
    const whilst::workspace home(executor(), {{.storage = options.storage}});
    CHECK(home.jobs().latest(2).total == count);
    CHECK(home.jobs().latest(200).ids.size() == 200);
    CHECK(home.jobs().latest(200).ids.back() == run(home.jobs().async_find("bg_0101")).id());
    run(home.async_prune({.budget = {.max_age = {}}, .records_too = true}));
    CHECK(home.jobs().latest(0).total == 0);
}

TEST_CASE_FIXTURE(named_jobs, "a tool server takes calls that use names in the order in which they came") {
    submit("build");
    options.hooks.push_back({hook_event::pre_tool_use, {}, [this](const hook_input& input) -> awaitable<hook_output> {
                                 if (input.tool_input.contains("name")) co_await time->sleep(std::chrono::seconds(7));
                                 co_return hook_output{
                                     .block = input.tool_input.contains("name") ? "no" : std::optional<std::string>()};
                             }});
    tool_server server(executor(), options);
    asio::cancellation_signal cancel;
    asio::co_spawn(executor(), server.call("shell", {{"command", "work"}, {"name", "build"}}),
                   asio::bind_cancellation_slot(cancel.slot(), asio::detached));
    const auto deploying = start(server.call("shell", {{"command", "deploy"}, {"after", {"build"}}}));
    until([&] { return time->delays.contains(std::chrono::seconds(7)); });
    SUBCASE("the first is refused") {
        time->advance(std::chrono::seconds(7));
    }
    SUBCASE("the first is cancelled") {
        cancel.emit(asio::cancellation_type::terminal);
    }
    CHECK(contains(finish(deploying).text, "background_job_not_found"));
    run(server.close());
}

TEST_CASE_FIXTURE(named_jobs,
                  "a tool server looks a name up only after the calls that came earlier have given theirs") {
    submit("build");
    options.hooks.push_back({hook_event::pre_tool_use, {"shell"}, [this](const hook_input&) -> awaitable<hook_output> {
                                 co_await time->sleep(std::chrono::seconds(7));
                                 co_return hook_output{};
                             }});
    tool_server server(executor(), options);
    const auto building = start(server.call("shell", {{"command", "work"}, {"name", "build"}}));
    const auto asking = start(server.call("query_background_job", {{"job_id", "build"}}));
    until([&] { return time->delays.contains(std::chrono::seconds(7)); });
    time->advance(std::chrono::seconds(7));
    CHECK(contains(finish(asking).text, finish(building).started.value().handle));
    run(server.close());
}

TEST_CASE_FIXTURE(named_jobs, "a call that is cancelled whilst its job is launched still gives that job the name") {
    submit("build");
    options.clock = time;
    tool_server server(executor(), options);
    auto counter = options.storage.files->open(index().replace_filename("handles.json"), store::open_mode::update);
    REQUIRE(counter->try_lock());
    auto building = start(server.call("shell", {{"command", "work"}, {"name", "build"}}));
    until([&] { return time->delays.contains(duration(1)); });
    building.cancel();
    const auto asking = start(server.call("query_background_job", {{"job_id", "build"}}));
    counter.reset();
    time->advance(duration(1));
    CHECK(contains(finish(asking).text, "bg_0002"));
    run(server.close());
}

TEST_CASE_FIXTURE(named_jobs, "a tool server's first call finds a handle that the index lacks") {
    submit("build");
    std::filesystem::remove(index());
    tool_server server(executor(), options);
    SUBCASE("to cancel it") {
        CHECK(contains(run(server.call("cancel_background_job", {{"job_id", "bg_0001"}})).text, "cancelled"));
    }
    SUBCASE("to wait for it") {
        CHECK(run(server.call("shell", {{"command", "work"}, {"after", {"bg_0001"}}})).started);
    }
    run(server.close());
}

TEST_CASE_FIXTURE(named_jobs, "a tool server cancels the job that had the name, and not the one that is sent next") {
    options.hooks.push_back(
        {hook_event::pre_tool_use, {"cancel_background_job"}, [this](const hook_input&) -> awaitable<hook_output> {
             co_await time->sleep(std::chrono::seconds(7));
             co_return hook_output{};
         }});
    tool_server server(executor(), options);
    const json::object serve{{"command", "work"}, {"name", "srv"}};
    run(server.call("shell", serve));
    const auto cancelling = start(server.call("cancel_background_job", {{"job_id", "srv"}}));
    const auto restarting = start(server.call("shell", serve));
    until([&] { return time->delays.contains(std::chrono::seconds(7)); });
    settle();
    time->advance(std::chrono::seconds(7));
    CHECK(contains(finish(cancelling).text, "bg_0001"));
    CHECK_FALSE(finish(restarting).is_error);
    run(server.close());
}

TEST_CASE_FIXTURE(named_jobs, "the error for a cleared name gives the handle of the job that had it") {
    submit("build");
    use([&](supervisor& other) {
        SUBCASE("refused at once") {
            run(other.async_clear_name("build"));
        }
        SUBCASE("refused once it had a handle") {
            CHECK_THROWS(
                run(other.async_submit({.command = "work", .name = "build", .after = {store::random_uuid()}})));
        }
        CHECK(contains(error_from([&] { run(other.async_find("build")); }).what(), "before it is bg_0001"));
    });
    model->call({job_call("a", "work", {{"name", "srv"}}), job_call("b", "", {{"name", "Srv"}})});
    options.wait_for_jobs = false;
    play();
    CHECK(contains(error_from([&] { worker().jobs().resolve("Srv"); }).what(),
                   std::string(result_json("a").at("handle").as_string())));
}

/// A second job of the name `build`, which another process has yet to record.
struct slow_submission : named_jobs {
    slow_submission() { submit("build"); }
    void record() { records().create(records().try_claim(job.id()).value(), job); }

    job_record job{.spec = {.command = "work", .name = "build", .id = store::random_uuid()}, .end = job_end{}};
    supervisor_options resolved{.storage = options.storage.resolved()};
    supervisor looker{executor(), {.storage = options.storage, .clock = time}};
};

TEST_CASE_FIXTURE(slow_submission, "a name means the job before until the submission that takes it is over") {
    workspace_scope theirs(resolved, {});
    store::descriptor announcement = workspace_scope::announce(job);
    run(theirs.enrol(job));
    CHECK(run(looker.async_find("build")).handle == "bg_0001");
    CHECK(looker.resolve("build").handle == "bg_0001");
    SUBCASE("it is recorded") {
        record();
        CHECK(looker.resolve("build").handle == "bg_0002");
    }
    SUBCASE("its submitter dies") {
        announcement = {};
        CHECK(look_up("build") == "background_job_not_found");
    }
}

TEST_CASE_FIXTURE(slow_submission,
                  "a job of release 0.2.0 is indexed even if it was looked for before it had a record") {
    store::handle_counter counter(resolved.storage.files, resolved.storage.state_folder(), records(), {});
    job.handle = counter.try_next().value();
    CHECK(run(looker.async_find("build")).handle == "bg_0001");
    record();
    CHECK(run(looker.async_find("build")).handle == "bg_0002");
}

TEST_CASE_FIXTURE(named_jobs, "an index that is deleted under a live process is filled in again") {
    submit("build");
    use([&](supervisor& one) {
        run(one.async_find("build"));
        std::filesystem::remove(index());
        CHECK(run(one.async_find("build")).handle == "bg_0001");
    });
}

TEST_CASE_FIXTURE(named_jobs, "a live process goes over to the index and the counter that another has made anew") {
    use([&](supervisor& one) {
        run(one.async_submit({.command = "work", .name = "build"}));
        std::filesystem::remove(index());
        std::filesystem::remove(index().replace_filename("handles.json"));
        CHECK(submit("test") == "bg_0002");
        run(one.async_clear_name("build"));
        CHECK(look_up("build") == "background_job_not_found");
        CHECK(run(one.async_submit({.command = "work"})).handle == "bg_0003");
    });
}

TEST_CASE_FIXTURE(named_jobs, "a counter that is moved aside and put back as a copy gives no handle twice") {
    use([&](supervisor& one) {
        run(one.async_submit({.command = "work"}));
        const auto counter = index().replace_filename("handles.json");
        const auto aside = index().replace_filename("handles.old");
        std::filesystem::rename(counter, aside);
        std::filesystem::copy_file(aside, counter);
        CHECK(submit("test") == "bg_0002");
        CHECK(run(one.async_submit({.command = "work"})).handle == "bg_0003");
    });
}

TEST_CASE_FIXTURE(named_jobs, "a lost counter goes on after the handles that only the index has") {
    for (const char* name : {"lint", "build", "pack"}) submit(name);
    SUBCASE("in a row") {}
    SUBCASE("past a row that is missing") {
        std::fstream(index()).seekp(128) << std::string(128, '\0');
    }
    std::filesystem::remove_all(index().replace_filename("jobs"));
    std::filesystem::remove(index().replace_filename("handles.json"));
    CHECK(submit("test") == "bg_0004");
}

TEST_CASE_FIXTURE(named_jobs, "an index that another process has half rebuilt does not lead to an older job") {
    for (const char* name : {"build", "build", "test"}) submit(name);
    use([&](supervisor& one) {
        run(one.async_find("build"));
        std::fstream(index()).seekp(128) << std::string(128, '\0');
        CHECK(run(one.async_find("build")).handle == "bg_0002");
    });
}

TEST_CASE_FIXTURE(named_jobs, "a power cut does not give a name back to an earlier job") {
    options.storage = options.storage.resolved();
    const auto disk =
        std::make_shared<faulty_file_system>(std::vector{options.storage.workspace, options.storage.state_home});
    options.storage.files = disk;
    REQUIRE(submit("build") == "bg_0001");
    const job_spec refused{.command = "work", .name = "build", .after = {"00000000-0000-4000-8000-000000000001"}};
    use([&](supervisor& other) { CHECK_THROWS(run(other.async_submit(refused))); });
    options.storage.files = disk->after_power_cut();
    CHECK(look_up("bg_0001") == "bg_0001");
    CHECK(look_up("build") == "background_job_not_found");
}

}  // namespace
}  // namespace whilst::test

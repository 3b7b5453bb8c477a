#include "test/support/process_rig.hpp"

#include <whilst/rules.hpp>
#include <whilst/tool_server.hpp>

#include <boost/json/parse.hpp>
#include <doctest/doctest.h>

#include <list>

namespace whilst::test {
namespace {

namespace fs = std::filesystem;

/// One workspace, and agents that are its guests, each with a script of its own.
struct shared_workspace : process_rig {
    struct visitor {
        std::shared_ptr<scripted_model> script;
        agent worker;

        std::string heard() const {
            std::string all;
            for (const auto& one : script->last_request()) all += one->role == role::assistant ? "" : one->text + '\n';
            return all;
        }
    };

    shared_workspace() = default;
    shared_workspace(const shared_workspace&) = delete;
    shared_workspace& operator=(const shared_workspace&) = delete;
    ~shared_workspace() {
        for (visitor& one : visitors) run(one.worker.async_close());
        if (home) run(home->async_close());
    }

    visitor& add(const fs::path& folder = {}) {
        if (!home) home.emplace(executor(), take_workspace_options(options));
        agent_options own = options;
        const auto script = std::make_shared<scripted_model>();
        own.model = script;
        own.folder = folder;
        return visitors.emplace_back(visitor{script, agent(*home, own)});
    }

    std::optional<whilst::workspace> home;
    std::list<visitor> visitors;
};

TEST_CASE_FIXTURE(shared_workspace, "guests share a launcher, and each hears only of its own jobs and names") {
    visitor& first = add();
    visitor& second = add();
    first.script->call({job_call("a", "until [ -e go ]; do sleep 0.01; done; echo FIRST", {{"name", "build"}})});
    second.script->call({job_call("b", "echo SECOND", {{"name", "build"}})});
    const auto waiting = start(first.worker.async_run("Go."));
    until([&] { return first.script->request_count() == 2; });
    run(second.worker.async_run("Go."));
    CHECK(run(first.worker.jobs().async_find("build")).handle == "bg_0001");
    CHECK(run(home->jobs().async_find("build")).handle == "bg_0002");
    CHECK(error_from([&] { first.worker.jobs().resolve("bg_0002"); }).code() == "background_job_not_found");
    CHECK(std::ranges::count(descendants(), ::getpid(), parent_of) == 1);

    run(second.worker.async_close());
    workspace.write("go");
    finish(waiting);
    CHECK(contains(first.heard(), "FIRST\\n"));
    CHECK_FALSE(contains(first.heard(), "SECOND"));
    CHECK_FALSE(contains(second.heard(), "FIRST"));
}

TEST_CASE_FIXTURE(shared_workspace, "a guest works in its own folder, where the workspace's guards still hold") {
    workspace.write("part/notes", "inner");
    workspace.write("part/secret", "hidden");
    const std::vector<rule> rules{{permission::deny, "read_file(part/secret)", "a test"}};
    options.policy = make_rule_policy(rules, options.tools, workspace.path());
    visitor& inner = add("part");
    inner.script->call({call("r", "read_file", {{"path", "notes"}}), call("s", "read_file", {{"path", "secret"}}),
                        job_call("j", "touch made")});
    run(inner.worker.async_run("Go."));
    CHECK(contains(inner.heard(), "inner"));
    CHECK(contains(inner.heard(), "Error [permission_denied]"));
    CHECK(workspace.has("part/made"));
    CHECK(run(home->jobs().async_find("bg_0001")).spec.folder == canonical(workspace.path() / "part"));
    CHECK(error_from([&] { add("missing"); }).code() == "invalid_configuration");
}

TEST_CASE_FIXTURE(process_rig, "a policy that goes by a tool's name also judges the files that a command names") {
    options.confinement = std::make_shared<confinement>(options.storage, confinement_options{});
    options.policy = [](const action& one) {
        return ruling{one.tool_name == "read_file" && one.subject == "secret" ? permission::deny : permission::allow};
    };
    workspace.write("secret", "hidden");
    model->call({shell_call("c", "cat secret")});
    play();
    CHECK(failed_with("c", "permission_denied"));
}

TEST_CASE_FIXTURE(shared_workspace, "what only a guest was given of the workspace's is refused, and not passed over") {
    add();
    SUBCASE("a policy") {
        options.policy = [](const action&) { return ruling{permission::deny}; };
    }
    SUBCASE("a hook") {
        options.hooks.emplace_back();
    }
    SUBCASE("a limit") {
        options.limits.max_jobs = 3;
    }
    SUBCASE("no expiry") {
        options.log_budget.reset();
    }
    SUBCASE("another workspace") {
        options.storage.workspace = state.path();
    }
    SUBCASE("a secret") {
        options.secrets.emplace_back("sk-0123456789abcdef");
    }
    CHECK(error_from([&] { add(); }).code() == "invalid_configuration");
}

TEST_CASE_FIXTURE(shared_workspace, "a foreground command's output is found by its call, and by no other") {
    visitor& first = add();
    visitor& second = add();
    first.script->call({shell_call("c", "echo ONE; sleep 300")});
    second.script->call({shell_call("c", "echo TWO; sleep 300")});
    start(first.worker.async_run("Go."));
    start(second.worker.async_run("Go."));
    until_sleepers(2);
    const auto output_of = [&](const visitor& one, std::string call_id) {
        return run(home->jobs().async_read_foreground(one.worker.conversation_id(), std::move(call_id), 100)).bytes;
    };
    // A command may be running before its keeper's greeting has been read.
    until([&] { return !output_of(first, "c").empty() && !output_of(second, "c").empty(); });
    CHECK(output_of(first, "c") == "ONE\n");
    CHECK(output_of(second, "c") == "TWO\n");
    CHECK(output_of(first, "other").empty());
}

TEST_CASE_FIXTURE(process_rig, "an agent follows a workspace that is renamed under it, and is told") {
    const fs::path before = workspace.write("before/.keep").parent_path();
    options.storage.workspace = before;
    model->call({shell_call("warm", "true")}).then([&](const model_request&) -> awaitable<model_reply> {
        fs::rename(before, workspace.path() / "after");
        model_reply reply;
        reply.message.calls.push_back(
            call("w", "write_file", json::parse(R"({"path":"a/f","content":"x"})").as_object()));
        reply.message.calls.push_back(shell_call("p", "touch ran"));
        co_return reply;
    });
    play();
    CHECK_FALSE(workspace.has("before"));
    CHECK(workspace.has("after/a/f"));
    CHECK(workspace.has("after/ran"));
    CHECK(contains(user_texts().back(), "has been renamed to"));
}

TEST_CASE_FIXTURE(agent_rig, "a write does not make a workspace again that has been removed") {
    options.storage.workspace = workspace.write("gone/.keep").parent_path();
    play();
    fs::remove_all(options.storage.workspace);
    model->call({call("w", "write_file", {{"path", "a/f"}, {"content", "x"}})});
    play();
    CHECK(failed_with("w", "file_error"));
    CHECK_FALSE(workspace.has("gone"));
}

TEST_CASE_FIXTURE(process_rig, "what a subagent's command leaves running lasts as long as its parent") {
    model->call({call("t", "task", {{"description", "Start it."}})}).call({shell_call("s", "sleep 300 &")});
    play();
    CHECK(sleepers() == 1);
    run(worker().async_close());
    CHECK(sleepers() == 0);
}

TEST_CASE_FIXTURE(agent_rig, "a hook's stop ends one call of a tool server, which has no run to end") {
    options.hooks.push_back({hook_event::pre_tool_use, {}, [](const hook_input& input) -> awaitable<hook_output> {
                                 hook_output output;
                                 output.stops_run = input.tool_input.at("path") == "stop";
                                 if (output.stops_run) output.block = "stop";
                                 co_return output;
                             }});
    workspace.write("notes", "plain");
    tool_server server(executor(), options);
    CHECK(run(server.call("read_file", {{"path", "stop"}})).is_error);
    CHECK(run(server.call("read_file", {{"path", "notes"}})).text == "plain");
    run(server.close());
}

TEST_CASE_FIXTURE(agent_rig, "a hook sees a job's end with the arguments of the call that made it") {
    json::object seen;
    options.hooks.push_back({hook_event::post_tool_use, {}, [&](const hook_input& input) -> awaitable<hook_output> {
                                 seen = input.tool_input;
                                 co_return hook_output{};
                             }});
    model->call({job_call("j", "work", {{"name", "build"}, {"wake", "end"}})});
    const auto running = begin();
    until_requests(2);
    jobs->jobs[0]->finish();
    finish(running);
    CHECK(seen == json::object{{"name", "build"}, {"wake", "end"}, {"run_in_background", true}, {"command", "work"}});
}

TEST_CASE_FIXTURE(shared_workspace, "a job that another's model cancels is not said to be its own model's doing") {
    visitor& owner = add();
    owner.script->call({job_call("j", "sleep 300")});
    const auto running = start(owner.worker.async_run("Go."));
    until_sleepers(1);
    tool_server server(*home, options);
    run(server.call("cancel_background_job", {{"job_id", "bg_0001"}}));
    finish(running);
    run(server.close());
    CHECK(contains(owner.heard(), R"("cancelled_by":"user")"));
}

}  // namespace
}  // namespace whilst::test

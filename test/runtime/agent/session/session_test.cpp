#include "test/runtime/agent/session/session_rig.hpp"

namespace whilst::test {
namespace {

TEST_CASE_FIXTURE(session_rig, "a session tells of a job from its call to idle, takes more, and ends when finished") {
    allow_everything();
    model->call({job_call("j", "work")}).say("waiting").say("built").say("bye");
    open();
    CHECK(story() == "task_changed request reply call job_started result request text reply waiting");
    CHECK(current->task() == session_task::turn);
    seen.clear();
    jobs->jobs.at(0)->finish();
    read();
    CHECK(story() == "job_ended delivered request text reply task_changed idle");
    CHECK(all<events::idle>().at(0).text == "built");
    CHECK(current->task() == session_task::none);

    current->submit(commands::send{"Thanks."});
    submit(commands::finish{});
    CHECK(all<events::idle>().empty());
    CHECK(finish(running).text == "bye");
}

TEST_CASE_FIXTURE(session_rig, "the user's own command starts no turn, and goes with their next message") {
    open("");
    const auto command = start(current->async_run_command("make"));
    until([&] { return jobs->jobs.size() == 1; });
    jobs->jobs[0]->finish("no rule", 2);
    CHECK(finish(command).status() == job_status::failed);
    read();
    CHECK(model->request_count() == 0);
    current->submit(commands::send{"Why?"});
    read();
    CHECK(events("user_ran_command").at(0).at("outcome") == "failed (exit 2)");
}

TEST_CASE_FIXTURE(session_rig, "the user gets their command's output even if the inbox is full") {
    open("");
    while (!try_to([&] { current->submit(commands::post{{.kind = "noise", .quiet = true}}); })) {
    }
    const auto command = start(current->async_run_command("make"));
    until([&] { return jobs->jobs.size() == 1; });
    jobs->jobs[0]->finish("made");
    CHECK(finish(command).end.value().content == "made");
    read();
    CHECK(contains(all<events::notice>().at(0).line, "will not hear"));
}

TEST_CASE_FIXTURE(session_rig, "a session with nothing to do is silent until a message or an event") {
    open("");
    CHECK(all<events::idle>().empty());
    CHECK(model->request_count() == 0);
    current->agent().post({"push"});
    read();
    CHECK(events("push").size() == 1);
    CHECK(all<events::idle>().size() == 1);
}

TEST_CASE_FIXTURE(session_rig, "a request waits until the events have been taken, and a cancelled wait loses none") {
    reads_events = false;
    model->call({call("g", "glob", {{"pattern", "*"}})});
    open();
    for (std::size_t requests = 0; requests < 2; ++requests) {
        CHECK(model->request_count() == requests);
        CHECK(start(current->async_wait_for_events()).done());
        CHECK(std::holds_alternative<events::request>(current->take_events().back().what));
        settle();
    }
    CHECK(model->request_count() == 2);
    read();
    auto waiting = start(current->async_wait_for_events());
    CHECK_FALSE(waiting.done());
    waiting.cancel();
    submit(commands::send{"More."});
    CHECK(waiting.was_cancelled());
    CHECK(story() == "task_changed request text reply task_changed idle");
}

TEST_CASE_FIXTURE(session_rig, "a question is answered once, and only by its call's id") {
    const auto write = [](const char* id) { return call(id, "write_file", {{"path", id}, {"content", "x"}}); };
    model->call({write("a"), write("b")});
    open();
    const approval_request asked = all<events::question>().at(0).request;
    CHECK(asked.call_id == "a");
    CHECK(asked.agent_id == current->agent().conversation_id());
    submit(commands::answer{"b", {true}});
    CHECK(seen.empty());

    current->submit(commands::answer{"a", {true}});
    submit(commands::answer{"a", {false}});
    CHECK(story() == "question_closed result call question");
    submit(commands::answer{"a", {true}});
    submit(commands::answer{"b", {false, "not that one"}});
    CHECK(workspace.has("a"));
    CHECK(result("b") == "Error [permission_denied]: not that one");
}

TEST_CASE_FIXTURE(session_rig, "a subagent's events and questions carry its id") {
    model->call({call("t", "task", {{"description", "Write."}})});
    model->call({call("w", "write_file", {{"path", "a"}, {"content", "x"}})}).say("Written.").say("It is written.");
    open();
    CHECK(story() == "task_changed request reply call [delegated] [request] [reply] [call] [question]");
    const std::string id = seen.back().subagent;
    CHECK(all<events::question>().at(0).request.agent_id == id);
    submit(commands::answer{"w", {true}});
    CHECK(story() == "[question_closed] [result] [request] [text] [reply] result request text reply task_changed idle");
    for (const session_event& event : seen) CHECK((event.subagent.empty() || event.subagent == id));
    CHECK(all<events::idle>().at(0).text == "It is written.");
}

TEST_CASE_FIXTURE(session_rig, "a stop closes the question, gives back what is queued, and spares a later message") {
    model->call({shell_call("s", "work")});
    open();
    current->submit(commands::send{"Queued."});
    current->submit(commands::stop{});
    submit(commands::send{"Instead."});
    CHECK(story().starts_with("unsent question_closed result task_changed task_changed request"));
    CHECK(all<events::unsent>().at(0).text == "Queued.");
    CHECK(failed_with("s", "not_started"));
    CHECK(user_texts().size() == 3);
    CHECK(events("user_stopped").size() == 1);
    CHECK(user_texts().back() == "Instead.");
}

TEST_CASE_FIXTURE(session_rig, "after a stop a job's end starts a turn, unless the stop holds") {
    allow_everything();
    model->call({job_call("j", "work")});
    open();
    bool holds = false;
    SUBCASE("it does not") {}
    SUBCASE("it holds") {
        holds = true;
    }
    submit(commands::stop{holds});
    CHECK(current->task() == session_task::none);
    jobs->jobs.at(0)->finish();
    read();
    CHECK(model->request_count() == (holds ? 2 : 3));
    submit(commands::send{"Well?"});
    CHECK(events().size() == 1);
}

TEST_CASE_FIXTURE(session_rig, "a paused turn is not stored as stopped, and goes on with the next message") {
    will_hang();
    open();
    submit(commands::pause{});
    CHECK(story().starts_with("text_discarded task_changed"));
    current->agent().post({"push"});
    read();
    CHECK(model->request_count() == 1);
    submit(commands::send{"Go on."});
    CHECK(model->request_count() == 2);
    CHECK(events("user_stopped").empty());
    CHECK(events("push").size() == 1);
}

TEST_CASE_FIXTURE(session_rig, "a close ends the session whatever it is doing") {
    will_hang();
    open();
    SUBCASE("a turn") {}
    SUBCASE("nothing") {
        submit(commands::stop{});
    }
    SUBCASE("holding") {
        submit(commands::stop{.holds = true});
    }
    run(current->agent().async_close());
    settle();
    REQUIRE(running.done());
    CHECK(error_from([&] { running.get(); }).code() == "agent_closed");
}

TEST_CASE_FIXTURE(session_rig, "a message waits for room, until the model takes the others or the agent closes") {
    will_hang();
    open();
    for (int i = 0; i < 1024; ++i) current->submit(commands::send{"More."});
    CHECK(error_from([&] { current->submit(commands::send{"Too many."}); }).code() == "inbox_full");
    const auto sending = start(current->async_submit(commands::send{"Last."}));
    CHECK_FALSE(sending.done());
    SUBCASE("taken") {
        time->advance(std::chrono::hours(1));
        read();
        CHECK(user_texts().back() == "Last.");
    }
    SUBCASE("closed") {
        run(current->agent().async_close());
        CHECK(error_from([&] { finish(sending); }).code() == "agent_closed");
    }
}

TEST_CASE_FIXTURE(session_rig, "a failed turn is an event, or else the end of the session") {
    model->then([](const model_request&) -> awaitable<model_reply> { throw error("model_failed", "down"); });
    SUBCASE("an event") {
        open();
        CHECK(all<events::failed>().at(0).code == "model_failed");
        CHECK(model->request_count() == 1);
        submit(commands::send{"Again."});
        CHECK(all<events::idle>().at(0).text == "done");
    }
    SUBCASE("the end") {
        open("Go.", {.ends_on_failure = true});
        CHECK(error_from([&] { finish(running); }).code() == "model_failed");
        CHECK(all<events::failed>().empty());
    }
}

TEST_CASE_FIXTURE(session_rig, "a failure that would recur is told once, and waits for a message") {
    options.storage.state_home = state.write("file") / "whilst";
    options.storage.found_folder = options.storage.state_home / "unwritable";
    open("Go.");
    REQUIRE(all<events::failed>().size() == 1);
    CHECK(all<events::failed>()[0].code == "storage_error");
    CHECK(error_from([&] { submit(commands::send{"Again."}); }).code() == "storage_error");
    read();
    CHECK(all<events::unsent>().at(0).text == "Again.");
    CHECK_FALSE(running.done());
}

TEST_CASE_FIXTURE(session_rig, "a compaction waits for the model, but not for a job") {
    allow_everything();
    model->call({job_call("j", "work")}, std::string(9000, 'x'));
    will_hang();
    model->say("A DIGEST").say("built");
    open();
    submit(commands::compact{"Keep the ports."});
    CHECK(seen.empty());
    time->advance(std::chrono::hours(1));
    read();
    std::vector<session_task> tasks;
    for (const auto& change : all<events::task_changed>()) tasks.push_back(change.now);
    CHECK(tasks == std::vector{session_task::none, session_task::compaction, session_task::none, session_task::turn});
    CHECK(contains(user_texts().back(), "Keep the ports."));

    jobs->jobs.at(0)->finish();
    read();
    CHECK(contains(user_texts().at(0), "A DIGEST"));
    CHECK(all<events::idle>().at(0).text == "built");
}

TEST_CASE_FIXTURE(session_rig, "a stopped compaction changes nothing") {
    model->call({call("g", "glob", {{"pattern", "*"}})}, std::string(9000, 'x')).say("done");
    will_hang();
    open();
    submit(commands::compact{});
    REQUIRE(current->task() == session_task::compaction);
    submit(commands::stop{});
    CHECK(story() == "task_changed");
    submit(commands::send{"More."});
    CHECK(user_texts() == std::vector<std::string>{"Do the task.", "More."});
}

TEST_CASE_FIXTURE(session_rig, "a reply that was not streamed comes as text, and only text is discarded") {
    struct unstreamed_model : scripted_model {
        awaitable<model_reply> complete(const model_request& request) override {
            request.on_retry("again");
            model_reply reply;
            reply.message.text = "whole";
            co_return reply;
        }
    };
    model = std::make_shared<unstreamed_model>();
    open();
    CHECK(story() == "task_changed request notice text reply task_changed idle");
    CHECK(all<events::text>().at(0).piece == "whole");
}

TEST_CASE_FIXTURE(session_rig, "a result says whether it is a job's placeholder, or a report on jobs") {
    allow_everything();
    model->call({job_call("j", "work"), call("l", "list_background_jobs"), call("g", "glob", {{"pattern", "*"}})});
    open();
    std::string kinds;
    for (const auto& one : all<events::result>())
        kinds += one.is_placeholder ? 'p' : one.call.display == tool_display::jobs ? 'r' : '-';
    CHECK(kinds == "pr-");
}

TEST_CASE_FIXTURE(session_rig, "with changes reported, a file is not written until its call has been taken") {
    allow_everything();
    options.reports_changes = true;
    reads_events = false;
    model->call({call("w", "write_file", {{"path", "a"}, {"content", "x"}})});
    open();
    current->take_events();
    settle();
    CHECK(model->request_count() == 1);
    CHECK_FALSE(workspace.has("a"));
    read();
    CHECK(workspace.has("a"));
}

TEST_CASE_FIXTURE(session_rig, "cancelling the jobs wakes no model, and a message that follows gets their ends") {
    allow_everything();
    model->call({job_call("j", "work")});
    open();
    current->submit(commands::cancel_jobs{});
    SUBCASE("alone") {
        const auto idle = start(current->async_wait_until_idle());
        read();
        CHECK(idle.done());
        CHECK(model->request_count() == 2);
    }
    SUBCASE("with a message straight after") {}
    submit(commands::send{"Well?"});
    CHECK(model->request_count() == 3);
    CHECK(events().at(0).at("status") == "cancelled");
    CHECK(events("user_stopped").empty());
}

TEST_CASE_FIXTURE(session_rig, "a session is idle only once its turn is over and its events have been taken") {
    will_hang();
    open();
    const auto idle = start(current->async_wait_until_idle());
    SUBCASE("the turn ends") {
        time->advance(std::chrono::hours(1));
        settle();
        CHECK_FALSE(idle.done());
        read();
        CHECK(idle.done());
    }
    SUBCASE("the agent is closed") {
        run(current->async_close());
        CHECK(error_from([&] { finish(idle); }).code() == "agent_closed");
    }
}

TEST_CASE_FIXTURE(session_rig, "where only messages start turns, news waits for one") {
    open("", {.only_on_messages = true});
    for (const std::size_t requests : {0U, 1U}) {
        submit(commands::post{{"push"}});
        CHECK(model->request_count() == requests);
        submit(commands::send{"Well?"});
        CHECK(events("push").size() == requests + 1);
    }
}

TEST_CASE_FIXTURE(session_rig, "a close leaves unread messages for the next session, unless a stop took them back") {
    will_hang();
    open();
    submit(commands::send{"Unread."});
    bool is_stopped = false;
    SUBCASE("closed") {}
    SUBCASE("stopped") {
        submit(commands::stop{});
        is_stopped = true;
    }
    run(current->async_close());
    CHECK(current->agent().unread_messages() == (is_stopped ? 0 : 1));
    options.conversation = current->agent().conversation_id();
    options.executor = nullptr;
    open("Go on.");
    CHECK(std::ranges::count(user_texts(), "Unread.") == (is_stopped ? 0 : 1));
}

TEST_CASE_FIXTURE(session_rig, "a call has its tool's display, also if the tool came late") {
    open("");
    const auto look = [](tool_context&, const json::object&) -> awaitable<tool_result> { co_return tool_result{}; };
    current->agent().add_tool({.spec = {"late"}, .run = look, .display = tool_display::search});
    model->call({call("l", "late")});
    submit(commands::send{"Look."});
    CHECK(all<events::call>().at(0).made.display == tool_display::search);
}

TEST_CASE_FIXTURE(session_rig, "a new model takes the next request, and the one in flight keeps its own") {
    will_hang();
    open();
    const auto other = std::make_shared<scripted_model>();
    other->say("from the other");
    submit(commands::set_model{other});
    CHECK(other->request_count() == 0);
    submit(commands::send{"Again.", urgency::interrupt});
    CHECK(all<events::idle>().at(0).text == "from the other");
    CHECK(error_from([&] { current->submit(commands::set_model{}); }).code() == errc::invalid_configuration);
}

TEST_CASE_FIXTURE(session_rig, "a mode holds from the next call") {
    options.confinement = std::make_shared<confinement>(options.storage, confinement_options{});
    open("");
    submit(commands::set_mode{mode::plan});
    model->call({call("w", "write_file", {{"path", "a"}, {"content", "b"}})});
    submit(commands::send{"Write."});
    CHECK(failed_with("w", "permission_denied"));
}

TEST_CASE_FIXTURE(session_rig, "a session without a confinement has no mode to set") {
    open("");
    CHECK(error_from([&] { current->submit(commands::set_mode{mode::plan}); }).code() == errc::invalid_configuration);
}

TEST_CASE_FIXTURE(session_rig, "promotion makes a job of the foreground command, or says that there is none") {
    allow_everything();
    model->call({shell_call("s", "make")}).say("waiting");
    open();
    submit(commands::promote{});
    CHECK(all<events::result>().at(0).is_placeholder);
    CHECK(all<events::result>().at(0).call.display == tool_display::command);
    submit(commands::promote{});
    CHECK(contains(all<events::notice>().at(0).line, "no foreground command"));
}

TEST_CASE_FIXTURE(session_rig, "a mode is stored at once, for a kill may come before the next request") {
    options.confinement = std::make_shared<confinement>(options.storage, confinement_options{});
    will_hang();
    open();
    submit(commands::set_mode{mode::plan});
    CHECK(run(describe_conversation(options.storage, current->agent().conversation_id())).mode == mode::plan);
}

}  // namespace
}  // namespace whilst::test

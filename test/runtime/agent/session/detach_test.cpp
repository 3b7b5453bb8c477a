#include "test/runtime/agent/session/session_rig.hpp"

namespace whilst::test {
namespace {

TEST_CASE_FIXTURE(session_rig, "detaching interrupts nothing, and attaching tells what has happened") {
    model->then([this](const model_request& request) -> awaitable<model_reply> {
        request.on_text("Let me");
        co_await time->sleep(std::chrono::hours(1));
        model_reply reply;
        reply.message.calls.push_back(call("g", "glob", {{"pattern", "*"}}));
        co_return reply;
    });
    model->say("Found.");
    open();
    current->detach();
    time->advance(std::chrono::hours(1));
    until([&] { return current->task() == session_task::none; });
    CHECK(model->request_count() == 2);
    CHECK(current->take_events().empty());

    CHECK(current->attach() == 0);
    read();
    CHECK(story() == "task_changed request text reply call result request text reply task_changed idle");
    CHECK(all<events::idle>().at(0).text == "Found.");
}

TEST_CASE_FIXTURE(session_rig, "detaching frees a request that waits for a view, and keeps the untaken events") {
    reads_events = false;
    open();
    CHECK(model->request_count() == 0);
    current->detach();
    until([&] { return current->task() == session_task::none; });
    current->attach();
    read();
    CHECK(story() == "task_changed request text reply task_changed idle");
}

TEST_CASE_FIXTURE(session_rig, "with no view, only the latest events are kept, and pieces of text are joined") {
    constexpr std::size_t notices = 50;
    model->then([](const model_request& request) -> awaitable<model_reply> {
        for (std::size_t i = 0; i < notices; ++i) request.on_notice(std::string(100'000, 'x'));
        for (int i = 0; i < 10'000; ++i) request.on_text("y");
        model_reply reply;
        reply.message.text = "y";
        co_return reply;
    });
    open("");
    current->detach();
    submit(commands::send{"Go."});
    const std::size_t dropped = current->attach();
    read();
    const std::size_t kept = all<events::notice>().size();
    CHECK((kept > 0 && kept <= 10));
    CHECK(dropped >= notices - kept);
    CHECK(all<events::text>().at(0).piece.size() == 10'001);
    CHECK(current->attach() == 0);
}

TEST_CASE_FIXTURE(session_rig, "a question stays open with no view, and each view that attaches is told it once") {
    const auto write = [](const char* id) { return call(id, "write_file", {{"path", id}, {"content", "x"}}); };
    model->call({write("a"), write("b")});
    open();
    const auto questions_on_attach = [this] {
        seen.clear();
        current->attach();
        read();
        std::string ids;
        for (const auto& one : all<events::question>()) ids += one.request.call_id;
        return ids;
    };
    current->detach();
    CHECK(questions_on_attach() == "a");
    CHECK(questions_on_attach().empty());

    current->detach();
    submit(commands::answer{"a", {true}});
    CHECK(current->status().is_asking);
    CHECK(questions_on_attach() == "b");
    CHECK(all<events::question_closed>().empty());
    submit(commands::answer{"b", {true}});
    CHECK((workspace.has("a") && workspace.has("b")));
}

// Under AddressSanitizer, this also shows that the subagent uses nothing of the session's.
TEST_CASE_FIXTURE(session_rig, "a background subagent that outlives its session is refused, and is not held back") {
    bool is_destroyed = false;
    condition destroyed(executor());
    std::string refusal;
    const scripted_model::step play_both = [&](const model_request& request) -> awaitable<model_reply> {
        model_reply reply;
        reply.message.text = "Done.";
        if (request.messages.front()->text != "Write.") co_return reply;
        if (request.messages.back()->role == role::tool) {
            refusal = request.messages.back()->text;
            co_return reply;
        }
        while (!is_destroyed) co_await destroyed.wait();
        reply.message.calls.push_back(call("w", "write_file", {{"path", "a"}, {"content", "x"}}));
        co_return reply;
    };
    model->call({call("t", "task", {{"description", "Write."}, {"run_in_background", true}})});
    model->then(play_both).then(play_both).then(play_both);
    SUBCASE("its question comes later") {}
    SUBCASE("its question is open") {
        is_destroyed = true;
    }
    open();
    until([&] { return read(), current->status().is_waiting && current->status().is_asking == is_destroyed; });
    supervisor left = current->agent().jobs();
    running.cancel();
    until([&] { return running.done(); });
    current.reset();

    is_destroyed = true;
    destroyed.notify_all();
    until([&] { return left.running().empty(); });
    CHECK(contains(refusal, "nobody can be asked"));
    CHECK_FALSE(workspace.has("a"));
    run(left.async_close());
}

}  // namespace
}  // namespace whilst::test

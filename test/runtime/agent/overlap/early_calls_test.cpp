#include "test/runtime/agent/overlap/overlap_rig.hpp"

#include <whilst/workspace.hpp>

namespace whilst::test {
namespace {

struct streaming_rig : overlap_rig {
    void begin_streaming() {
        will_stream();
        running = begin();
        until([&] { return streaming != nullptr; });
    }

    /// Has `step` need an approval that never comes.
    void leave_questions_open() {
        std::ranges::find(options.tools, "step", [](const tool& one) { return one.spec.name; })->effect =
            effect::executes;
        options.approver = [this](const approval_request&) -> awaitable<approval> {
            is_asking = true;
            co_await finally(until_cancelled(), [this] { is_asking = false; });
            co_return approval{};
        };
    }

    std::string calls_sent() const {
        std::string ids;
        for (const auto& one : model->last_request()) {
            for (const tool_call& made : one->calls) ids += made.id;
        }
        return ids;
    }

    pending<run_result> running;
    bool is_asking = false;
};

TEST_CASE_FIXTURE(streaming_rig, "a call runs whilst the reply streams, and the log joins the parts into one reply") {
    begin_streaming();
    streaming->on_text("one");
    arrive(marked("step", "a"), {"p", json::array{1}});
    CHECK(ran == "a");
    streaming->on_text("two");
    arrive(marked("step", "b"));
    streaming->on_text("three");
    CHECK(told->story == R"("one" +a -a "two" +b -b)");
    whole.message.calls.push_back(marked("step", "c"));
    whole.message.state = {"p", json::array{1, 2, 3}};
    end_stream();
    finish(running);
    CHECK(told->story.starts_with(R"("one" +a -a "two" +b -b "three" reply +c -c)"));

    const std::string id = worker().conversation_id();
    restart(close_mode::cancel);
    play("Again.");
    CHECK(calls_sent() == "abc");
    CHECK(model->last_request().at(1)->state.data == json::array{1, 2, 3});
    const transcript shown = run(read_conversation(options.storage, id));
    CHECK(shown.messages.size() == 8);
    CHECK(shown.messages.at(1).at("calls").as_array().size() == 3);
}

TEST_CASE_FIXTURE(streaming_rig, "a broken reply is kept up to the last call that began, and waits as a retry does") {
    held = {"b"};
    begin_streaming();
    arrive(marked("step", "a"), {"p", json::array{1}});
    arrive(marked("step", "b"), {"p", json::array{2}});
    streaming->on_text("lost");
    arrive(marked("step", "c"), {"p", json::array{3}});
    whole = {.broken = breakage{3, std::chrono::seconds(7)}};
    end_stream();
    release("b");
    will_stream();
    CHECK(model->request_count() == 1);
    time->advance(std::chrono::seconds(7));
    until([&] { return streaming != nullptr; });
    CHECK(streaming->last_breakage.failures == 3);
    CHECK(ran == "ab");
    CHECK(calls_sent() == "ab");
    CHECK(model->last_request().at(1)->state.data == json::array{1, 2});
    CHECK(contains(user_texts().back(), "The rest was lost"));
    CHECK(told->story == "+a -a +b -b");
}

TEST_CASE_FIXTURE(streaming_rig, "a whole reply that contradicts a call which has run is cut after that call") {
    begin_streaming();
    arrive(marked("step", "a"));
    whole.message.calls = {marked("step", "z"), marked("step", "b")};
    end_stream();
    finish(running);
    CHECK(ran == "a");
    CHECK(calls_sent() == "a");
    CHECK_FALSE(contains(user_texts().back(), "length limit"));
    CHECK(told->story.starts_with("+a -a reply"));
}

TEST_CASE_FIXTURE(streaming_rig, "replies that contradict their calls do not count as running to the length limit") {
    const auto contradict = [this](const model_request& request) -> awaitable<model_reply> {
        request.on_call(marked("step", std::to_string(model->request_count())), {});
        co_return model_reply{};
    };
    for (int i = 0; i < 9; ++i) model->then(contradict);
    play();
    CHECK(ran == "123456789");
}

TEST_CASE_FIXTURE(streaming_rig, "a refusal ends a wait, which could hold the run open for ever") {
    begin_streaming();
    arrive(job_call("j", "slow"));
    arrive(call("w", "wait_background_jobs"));
    REQUIRE(told->story.ends_with("+w"));
    end_stream(std::make_exception_ptr(error(errc::model_failed, "refused")));
    CHECK(error_from([&] { finish(running); }).code() == "model_failed");
    CHECK(told->story.ends_with("-w"));
}

TEST_CASE_FIXTURE(streaming_rig, "a subagent does no more once the reply that called it has failed") {
    begin_streaming();
    model->then([](const model_request&) -> awaitable<model_reply> {
        co_await until_cancelled();
        co_return model_reply{};
    });
    arrive(call("x", "task", {{"description", "North."}}));
    until_requests(2);
    end_stream(std::make_exception_ptr(error(errc::model_failed, "refused")));
    CHECK(std::string(error_from([&] { finish(running); }).what()) == "refused");
    play("Again.");
    CHECK(contains(result("x"), "the reply that called it has failed"));
}

TEST_CASE_FIXTURE(streaming_rig, "after a refusal nothing more starts, and the calls that began are named") {
    held = {"a"};
    begin_streaming();
    arrive(marked("step", "a"));
    arrive(marked("step", "b"));
    end_stream(std::make_exception_ptr(error(errc::model_failed, "refused")));
    CHECK_FALSE(running.done());
    release("a");
    CHECK(error_from([&] { finish(running); }).code() == "model_failed");
    CHECK(told->lines == "these calls had begun before the reply failed: step {\"mark\":\"a\"}\n");
    play("Again.");
    CHECK(ran == "a");
    CHECK(result("a") == "a");
}

TEST_CASE_FIXTURE(streaming_rig, "whatever ends the turn ends both an open question and the stream") {
    leave_questions_open();
    begin_streaming();
    arrive(marked("step", "q"));
    REQUIRE(is_asking);
    REQUIRE(streaming != nullptr);

    SUBCASE("a cancellation") {
        running.cancel();
    }
    SUBCASE("an interrupt") {
        worker().send("Stop.", urgency::interrupt);
    }
    SUBCASE("a refusal") {
        end_stream(std::make_exception_ptr(error(errc::model_failed, "refused")));
    }
    until([&] { return running.done(); });
    CHECK_FALSE(is_asking);
    CHECK(streaming == nullptr);
    CHECK_FALSE(contains(told->lines, "had begun"));
    play("Again.");
    CHECK(failed_with("q", "not_started"));
    CHECK(ran.empty());
}

TEST_CASE_FIXTURE(streaming_rig, "a hook's stop ends the stream, and a question about a call beside its own") {
    options.tools.back().effect = effect::executes;
    options.approver = [this](const approval_request& request) -> awaitable<approval> {
        is_asking = request.call_id == "q";
        if (is_asking) co_await finally(until_cancelled(), [this] { is_asking = false; });
        co_return approval{true};
    };
    const auto stop = [](const hook_input&) -> awaitable<hook_output> {
        hook_output output;
        output.stops_run = true;
        co_return output;
    };
    options.hooks.push_back({hook_event::post_tool_use, {"scout"}, stop});
    held = {"a"};
    begin_streaming();
    arrive(marked("scout", "a"));
    arrive(marked("scout", "q"));
    REQUIRE(is_asking);
    release("a");
    CHECK(error_from([&] { finish(running); }).code() == "hook_blocked");
    CHECK_FALSE(is_asking);
    CHECK(streaming == nullptr);
    CHECK(ran == "a");
}

TEST_CASE_FIXTURE(streaming_rig, "a model that wraps another is not handed the way to start calls early") {
    struct wrapper : whilst::model {
        awaitable<model_reply> complete(const model_request& request) override { return inner->complete(request); }
        std::shared_ptr<whilst::model> inner;
    };
    wrap_model = [](std::shared_ptr<whilst::model> inner) {
        auto outer = std::make_shared<wrapper>();
        outer->inner = std::move(inner);
        return outer;
    };
    begin_streaming();
    CHECK_FALSE(static_cast<bool>(streaming->on_call));
}

TEST_CASE("a key in a reply's text is masked for every observer, wherever the pieces part") {
    const std::string key = "sk-test-0123456789abcdef";
    const std::string whole = "sk-t " + key + " sk-";
    for (std::size_t size = 1; size <= whole.size(); ++size) {
        streaming_rig rig;
        rig.options.secrets = {key};
        rig.begin_streaming();
        for (std::size_t at = 0; at < whole.size(); at += size) rig.streaming->on_text(whole.substr(at, size));
        if (size % 2 == 0) rig.arrive(overlap_rig::marked("step", "a"));
        rig.whole.message.text = whole;
        rig.end_stream();
        rig.finish(rig.running);
        CHECK(rig.told->text.starts_with("sk-t [masked] sk-"));
    }
}

TEST_CASE_FIXTURE(streaming_rig, "the user and the model are told which call ran into the length limit") {
    begin_streaming();
    arrive(marked("step", "a"));
    whole.message.calls.push_back({"b", "write_file", "{"});
    whole.cut_short = true;
    end_stream();
    finish(running);
    CHECK(contains(told->lines, "length limit in a call to write_file"));
    CHECK(contains(user_texts().back(), "length limit in a call to write_file"));
}

TEST_CASE_FIXTURE(streaming_rig, "a wait that a break has left as the last call is told as waiting") {
    begin_streaming();
    arrive(job_call("j", "slow"));
    arrive(call("w", "wait_background_jobs"));
    CHECK(told->waits == 0);
    whole = {.broken = breakage{1}};
    end_stream();
    time->advance(std::chrono::seconds(1));
    until([&] { return told->waits == 1; });
}

TEST_CASE_FIXTURE(streaming_rig, "a whole call is not blamed for the length limit") {
    begin_streaming();
    arrive(marked("step", "a"));
    whole.message.calls.push_back(marked("step", "b"));
    whole.cut_short = true;
    end_stream();
    finish(running);
    CHECK(told->lines == "the reply reached its length limit, so the model is asked to go on\n");
}

}  // namespace
}  // namespace whilst::test

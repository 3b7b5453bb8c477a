#include "test/guest/host.hpp"

#include <whilst/session.hpp>

#include <boost/asio/strand.hpp>

// These show most under AddressSanitizer, which also finds what a destroyed context leaves allocated.
namespace whilst::test {
namespace {

/// An agent that is abandoned, unclosed, with its context.
class doomed_run {
public:
    doomed_run(const host& place, bool on_strand) : options(place.options_for(model)), on_strand_(on_strand) {}

    void start() {
        asio::any_io_executor executor = context_->get_executor();
        if (on_strand_) executor = asio::make_strand(*context_);
        agent_.emplace(executor, std::move(options));
        agent_->async_run("Go.", [this](const std::exception_ptr&, const run_result&) { finished = true; });
    }

    void step() { REQUIRE(context_->run_one_for(std::chrono::seconds(60)) == 1); }
    void step_until(const std::function<bool()>& holds) {
        const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60);
        while (!holds() && std::chrono::steady_clock::now() < deadline) context_->run_for(std::chrono::milliseconds(2));
        REQUIRE(holds());
    }
    void begin_closing() {
        agent_->async_close(close_mode::cancel, [this](const std::exception_ptr&) { closed = true; });
    }

    /// The agent held the model, so nothing else may now.
    void destroy() {
        const bool had_finished = finished;
        agent_.reset();
        context_.reset();
        CHECK(finished == had_finished);
        CHECK(model.use_count() == 1);
    }

    std::shared_ptr<scripted_model> model = std::make_shared<scripted_model>();
    agent_options options;
    bool finished = false;
    bool closed = false;

private:
    bool on_strand_;
    std::unique_ptr<asio::io_context> context_ = std::make_unique<asio::io_context>();
    std::optional<agent> agent_;
};

template <typename T>
awaitable<T> never_answer(bool& asked) {
    asked = true;
    const auto time = real_clock();
    co_await time->sleep(std::chrono::hours(1));
    co_return T{};
}

bool is_sleeping() {
    return !descendants_running("sleep 300").empty();
}

/// Sets `run` going, and returns once it is stuck in `stage`.
void reach(doomed_run& run, std::string_view stage, bool& asked) {
    std::function<bool()> there = [&] { return asked; };
    if (stage == "request") {
        run.model->then([&](const model_request&) { return never_answer<model_reply>(asked); });
    } else if (stage == "approval") {
        run.model->call({shell_call("a", "true")});
        run.options.approver = [&](const approval_request&) { return never_answer<approval>(asked); };
    } else if (stage == "wait") {
        run.model->call({job_call("a", "sleep 300")});
        there = [&] { return is_sleeping() && run.model->request_count() == 2; };
    } else {
        if (stage == "subagent") run.model->call({call("t", "task", {{"description", "Sleep."}})});
        run.model->call({shell_call("a", "sleep 300")});
        there = is_sleeping;
    }
    run.start();
    run.step_until(there);
}

TEST_CASE("the agent and then the context may be destroyed in any stage of a run") {
    for (const bool on_strand : {false, true}) {
        for (const std::string stage : {"request", "approval", "command", "wait", "subagent"}) {
            CAPTURE(on_strand);
            CAPTURE(stage);
            const host place;
            const auto descriptors = own_entries("fd");
            bool asked = false;
            doomed_run run(place, on_strand);
            reach(run, stage, asked);
            run.destroy();
            CHECK(own_entries("fd") == descriptors);
            // As when the host dies: a job runs on, and a foreground command is stopped.
            // Once the stand-in and the standby have gone, the launcher, the job's keeper and the job are left.
            if (stage == "wait") loop().until([] { return descendants().size() == 3 && is_sleeping(); });
            if (stage != "wait") loop().until([] { return !is_sleeping(); });
        }
    }
}

TEST_CASE("they may be destroyed after any handler of a run with a submission, a wait, a command and a subagent") {
    bool finished = false;
    for (int steps = 0; !finished; ++steps) {
        CAPTURE(steps);
        const host place;
        const auto descriptors = own_entries("fd");
        doomed_run run(place, steps % 2 == 1);
        run.model->call({job_call("a", "true"), job_call("b", "true")});
        run.model->call({call("w", "wait_background_jobs", {{"job_ids", json::array{"bg_0001", "bg_0002"}}})});
        run.model->call({call("t", "task", {{"description", "Look."}})}).call({shell_call("c", "true")});
        run.start();
        for (int i = 0; i < steps && !run.finished; ++i) run.step();
        finished = run.finished;
        if (finished) CHECK(run.model->request_count() >= 6);
        run.destroy();
        REQUIRE(own_entries("fd") == descriptors);
    }
}

TEST_CASE("they may be destroyed after any handler of a close") {
    bool closed = false;
    for (int steps = 0; !closed; ++steps) {
        CAPTURE(steps);
        const host place;
        bool asked = false;
        doomed_run run(place, false);
        reach(run, "wait", asked);
        run.begin_closing();
        for (int i = 0; i < steps && !run.closed; ++i) run.step();
        closed = run.closed;
        run.destroy();
    }
}

/// Answers a subagent's question, stops the turn at the next, and asks for a compaction.
awaitable<void> drive_session(session& current) {
    for (bool has_answered = false;;) {
        co_await current.async_wait_for_events();
        for (const session_event& event : current.take_events()) {
            const auto* asked = std::get_if<events::question>(&event.what);
            if (asked == nullptr) continue;
            if (std::exchange(has_answered, true)) {
                current.submit(commands::stop{});
                current.submit(commands::compact{});
                current.submit(commands::finish{});
            } else {
                current.submit(commands::answer{asked->request.call_id, {true}});
            }
        }
    }
}

TEST_CASE_FIXTURE(host, "a session and then its context may be destroyed after any handler") {
    std::optional<run_result> result;
    for (int steps = 0; !result; ++steps) {
        CAPTURE(steps);
        const auto model = std::make_shared<scripted_model>();
        const json::object file{{"path", "a"}, {"content", ""}};
        model->call({call("t", "task", {{"description", "Write."}})});
        model->call({call("a", "write_file", file), call("b", "write_file", file)});
        {
            asio::io_context context;
            agent_options options = options_for(model);
            options.approver = nullptr;
            session current(context.get_executor(), std::move(options));
            current.async_run("Go.", [&](const std::exception_ptr&, run_result given) { result = std::move(given); });
            asio::co_spawn(context, drive_session(current), [](const std::exception_ptr& failure) { CHECK(!failure); });
            for (int i = 0; i < steps && !result; ++i) REQUIRE(context.run_one_for(std::chrono::seconds(60)) == 1);
        }
        CHECK(model.use_count() == 1);
    }
    CHECK(result->stopped);
    CHECK(workspace.has("a"));
}

}  // namespace
}  // namespace whilst::test

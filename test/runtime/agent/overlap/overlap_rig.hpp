#pragma once

#include "test/support/agent_rig.hpp"

#include <doctest/doctest.h>

#include <set>

namespace whilst::test {

/// Notes, in order, what an observer is told.
struct story_log : notice_log {
    void on_text(std::string_view piece) override {
        text += piece;
        add('"' + std::string(piece) + '"');
    }
    void on_text_discarded() override { add("discarded"); }
    void on_reply(const message& /*reply*/, const token_usage& /*usage*/) override { add("reply"); }
    void on_tool_call(const tool_call& made) override { add("+" + made.id); }
    void on_result_held(const tool_call& made, bool /*is_error*/) override { add("~" + made.id); }
    void on_tool_result(const tool_call& made, const message& /*result*/) override { add("-" + made.id); }
    void on_waiting(std::size_t /*jobs*/) override { ++waits; }
    void add(const std::string& word) { story += (story.empty() ? "" : " ") + word; }

    std::string story;
    std::string text;
    int waits = 0;
};

/// An agent with tools whose calls can be held: `step` keeps its place, `look` and `peek` read, and `scout` runs beside
/// its own calls. Each call has a `mark`, which is also its id and its result.
struct overlap_rig : agent_rig {
    overlap_rig() {
        options.observer = told;
        for (const auto& [name, how] : {std::pair("step", overlap::none), std::pair("look", overlap::reads),
                                        std::pair("peek", overlap::reads), std::pair("scout", overlap::own_calls)}) {
            options.tools.push_back(
                {.spec = {name}, .run = std::bind_front(&overlap_rig::run_marked, this), .overlap = how});
        }
    }
    // A call that is held refers to members of this.
    ~overlap_rig() { run(worker().async_close()); }

    static tool_call marked(const std::string& name, const std::string& mark) {
        return call(mark, name, {{"mark", mark}});
    }

    store::path log_path() {
        const store::path folder = options.storage.resolved().jobs().records_folder().parent_path();
        return folder / "conversations" / (worker().conversation_id() + ".jsonl");
    }

    void release(const std::string& mark) {
        held.erase(mark);
        changed_.notify_all();
        settle();
    }

    /// Has the next request stay open, for the test to write its reply.
    void will_stream() { model->then(std::bind_front(&overlap_rig::stream, this)); }
    void arrive(const tool_call& made, provider_state kept = {}) {
        REQUIRE(streaming != nullptr);
        whole.message.calls.push_back(made);
        streaming->on_call(made, std::move(kept));
        settle();
    }
    void end_stream(std::exception_ptr failure = nullptr) {
        ending_ = std::move(failure);
        changed_.notify_all();
        settle();
    }

    std::shared_ptr<story_log> told = std::make_shared<story_log>();
    std::set<std::string> held;
    std::string ran;  ///< The marks of the calls that have begun.
    const model_request* streaming = nullptr;
    model_reply whole;

private:
    awaitable<tool_result> run_marked(tool_context& /*context*/, const json::object& arguments) {
        const std::string mark(arguments.at("mark").as_string());
        ran += mark;
        while (held.contains(mark)) co_await changed_.wait();
        co_return tool_result{mark};
    }

    awaitable<model_reply> stream(const model_request& request) {
        streaming = &request;
        co_await finally(changed_.until([this] { return ending_.has_value(); }), [this] { streaming = nullptr; });
        if (const auto failure = std::exchange(ending_, std::nullopt).value()) std::rethrow_exception(failure);
        co_return std::exchange(whole, {});
    }

    condition changed_{executor()};
    std::optional<std::exception_ptr> ending_;
};

}  // namespace whilst::test

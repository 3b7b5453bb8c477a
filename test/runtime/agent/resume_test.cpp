#include "test/support/agent_rig.hpp"
#include "test/support/processes.hpp"

#include <whilst/workspace.hpp>

#include <doctest/doctest.h>

namespace whilst::test {
namespace {

struct long_conversation : agent_rig {
    static constexpr std::size_t exchanges = 15'000;

    long_conversation() {
        options.context_tokens = 0;
        play("Hello.");
        restart(close_mode::cancel);
        name = options.storage.resolved().state_folder() / "conversations" / (options.conversation + ".jsonl");
        log = state.read(name);
        // As a crash leaves it, with no summary.
        log.erase(log.find(R"({"type":"summary")"));
        state.write(name, log);
    }

    void lengthen() {
        const std::string exchange = log.substr(log.find(R"({"type":"message")"));
        for (std::size_t i = 1; i < exchanges; ++i) log += exchange;
        state.write(name, log);
    }

    /// How many handlers it takes. The host's own can run between any two.
    template <typename T>
    std::size_t handlers_for(awaitable<T> operation) {
        bool succeeded = false;
        asio::co_spawn(context, std::move(operation),
                       [&](const std::exception_ptr& failure, T) { succeeded = !failure; });
        context.restart();
        const std::size_t count = context.poll();
        CHECK(succeeded);
        return count;
    }

    std::filesystem::path name;
    std::string log;
};

TEST_CASE_FIXTURE(long_conversation, "a long log is listed, shown and replayed in slices, and a summary spares that") {
    const auto count_all = [this] {
        std::vector counts{handlers_for(list_conversations(options.storage, {})),
                           handlers_for(read_conversation(options.storage, options.conversation)),
                           handlers_for(worker().async_run(""))};
        restart(close_mode::cancel);
        return counts;
    };
    const auto when_short = count_all();
    lengthen();
    const auto when_long = count_all();
    for (std::size_t i = 0; i < when_long.size(); ++i) CHECK(when_long[i] >= when_short[i] + 5);

    // A replay goes on from where it was cancelled.
    asio::cancellation_signal stop;
    std::exception_ptr outcome;
    const auto on_done = [&](const std::exception_ptr& failure, const run_result&) { outcome = failure; };
    worker().async_run("", asio::bind_cancellation_slot(stop.slot(), on_done));
    context.restart();
    for (int i = 0; i < 4; ++i) context.run_one();
    stop.emit(asio::cancellation_type::terminal);
    settle();
    CHECK(is_cancellation(outcome));
    play("Again.");
    CHECK(model->last_request().size() == 2 * exchanges + 1);

    restart(close_mode::cancel);
    CHECK(handlers_for(list_conversations(options.storage, {})) <= when_short[0] + 2);
    CHECK(run(list_conversations(options.storage, {})).at(0).messages == 2 * exchanges + 2);
}

TEST_CASE("a detached job that the host has looked at is still delivered by the first resumed run") {
    agent_rig rig;
    rig.use_processes();
    rig.options.wait_for_jobs = false;
    rig.model->call({job_call("j", gate() + "; echo job-$((6 * 7))")});
    rig.play();
    const std::string id = rig.worker().jobs().running().at(0).id();
    rig.restart(close_mode::detach);

    rig.options.wait_for_jobs = true;
    CHECK(rig.run(rig.worker().jobs().async_read(id, std::nullopt, 100)).bytes.empty());
    bool ends_first = false;
    SUBCASE("it ends during the run") {}
    SUBCASE("it ends before the run") {
        ends_first = true;
        rig.workspace.write("go");
        rig.run(rig.worker().jobs().async_wait(id));
    }
    const auto running = rig.begin("");
    if (!ends_first) CHECK_FALSE(running.done());
    rig.workspace.write("go");
    rig.finish(running);
    REQUIRE(rig.events().size() == 1);
    CHECK(rig.events()[0].at("result").at("content") == "job-42\n");
}

TEST_CASE_FIXTURE(agent_rig, "a resume rebuilds the lost record of a delivered end, and does not tell it again") {
    model->call({job_call("j", "work")});
    const auto running = begin();
    until_requests(2);
    jobs->jobs[0]->finish("out", 3);
    finish(running);
    restart(close_mode::cancel);
    const std::string id = jobs->jobs[0]->record.id();
    const std::string stored = state.read(records().record_path(id));
    REQUIRE(std::filesystem::remove(records().record_path(id)));

    play("");
    CHECK(model->request_count() == 0);
    CHECK(state.read(records().record_path(id)) == stored);
}

}  // namespace
}  // namespace whilst::test

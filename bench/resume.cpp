#include "bench/benchmarks.hpp"
#include "bench/longest_handler.hpp"
#include "bench/rig.hpp"

#include <whilst/workspace.hpp>

namespace whilst::bench {
namespace {

constexpr std::uintmax_t log_size = 50'000'000;

/// Writes a conversation as use does: long results, and a compaction whenever the window is full.
std::string grow_conversation(asio::io_context& context, const site& where) {
    class reader : public model {
        awaitable<model_reply> complete(const model_request& request) override {
            model_reply reply;
            reply.message.text = "Noted.";
            const bool goes_on = !request.tools.empty() && ++turns_ % 100 != 0;
            if (goes_on) reply.message.calls = {{"call", "shell", R"({"command":"seq 4000"})"}};
            co_return reply;
        }
        int turns_ = 0;
    };
    agent_options options = where.agent_settings(std::make_shared<reader>());
    options.context_tokens = 128'000;
    agent worker(context.get_executor(), std::move(options));
    const auto log = where.place().resolved().state_folder() / "conversations" / (worker.conversation_id() + ".jsonl");
    do {
        run_to_end(context, worker.async_run("Go on."));
    } while (file_size(log) < log_size);
    run_to_end(context, worker.async_close());
    return worker.conversation_id();
}

awaitable<void> resume_once(agent_options options) {
    agent worker(co_await asio::this_coro::executor, std::move(options));
    const run_result result = co_await worker.async_run("And now?");
    co_await worker.async_close();
    if (result.text != "done") throw std::runtime_error("the resumed conversation was not answered");
}

}  // namespace

report long_conversation() {
    row figure{.name = "The longest hold on the loop whilst resuming a 50 MB conversation",
               .unit = "ms",
               .goal = goal::value_at_most,
               .target = 5};
    asio::io_context context(1);
    const site where;
    const std::string id = grow_conversation(context, where);
    for (int round = 0; round < rounds; ++round) {
        agent_options options = where.agent_settings(std::make_shared<scripted_model>());
        options.conversation = id;
        figure.measured.add(longest_handler(context, resume_once(std::move(options))));
    }
    row listing{"Listing conversations beside that one", "ms", {}, "beside a short one", {}, goal::ratio_at_most, 1.5};
    const site other;
    run_to_end(context, resume_once(other.agent_settings(std::make_shared<scripted_model>())));
    for (int round = 0; round < 10 * rounds; ++round) {
        for (const site* one : {&where, &other}) {
            const stopwatch looking;
            run_to_end(context, list_conversations(one->place(), [](std::string_view) {}));
            (one == &where ? listing.measured : listing.reference).add(looking.milliseconds());
        }
    }
    return {figure, listing};
}

}  // namespace whilst::bench

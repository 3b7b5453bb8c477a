#include "runtime/conversation/message_json.hpp"
#include "test/support/agent_rig.hpp"

#include <boost/json.hpp>
#include <doctest/doctest.h>

#include <set>

namespace whilst::test {
namespace {

/// Stands before the script: answers requests for a summary, and checks every request's size and pairing.
class window_checker : public model {
public:
    awaitable<model_reply> complete(const model_request& request) override {
        std::size_t size = request.system.size();
        for (const auto& spec : request.tools)
            size += spec.description.size() + json::serialize(spec.parameters).size();
        std::size_t open = 0;
        for (const auto& one : request.messages) {
            size += wire_size(*one);
            well_paired = well_paired && (one->role == role::tool) == (open > 0);
            open = one->role == role::tool ? open - 1 : one->calls.size();
        }
        largest = std::max(largest, size);
        if (size > real_window) throw error("context_overflow", "too long");
        const bool is_on_prefix = request.messages.back()->text.starts_with("<compaction>");
        if (!request.tools.empty() && !is_on_prefix) {
            last_start.assign(request.messages.begin(), request.messages.end());
            co_return co_await script->complete(request);
        }
        if (fails_to_summarise) throw error("model_failed", "down");
        transcripts.push_back(request.messages.back()->text);
        on_prefix +=
            is_on_prefix && std::ranges::mismatch(last_start, request.messages).in1 == last_start.end() ? 1 : 0;
        if (is_on_prefix && refuses_on_prefix) {
            request.on_retry("busy");
            throw error("model_failed", "refused");
        }
        retries_spent = request.last_breakage.failures;
        if (is_on_prefix && reply_on_prefix) co_return *reply_on_prefix;
        model_reply reply;
        reply.message.text = "SUMMARY";
        co_return reply;
    }

    std::shared_ptr<model> script;
    std::vector<std::string> transcripts;
    std::vector<message_ptr> last_start;
    std::size_t on_prefix = 0;  ///< The requests for a summary that began with the request before them.
    std::optional<model_reply> reply_on_prefix;
    std::size_t largest = 0;
    std::size_t real_window = 1 << 30;
    unsigned retries_spent = 0;
    bool well_paired = true;
    bool fails_to_summarise = false;
    bool refuses_on_prefix = false;
};

struct small_window : agent_rig {
    static constexpr std::size_t window_bytes = 40'000;

    small_window() {
        options.context_tokens = window_bytes / 4;
        options.max_turns = 2000;
        const auto fill = [](tool_context& context, const json::object& arguments) -> awaitable<tool_result> {
            if (arguments.contains("pin")) context.pin("plan", "PINNED PLAN", 0);
            const auto size = arguments.at("size").to_number<std::size_t>();
            co_return tool_result{"<" + json::serialize(arguments.at("mark")) + std::string(size, 'x') + ">"};
        };
        options.tools.push_back({.spec = {"fill"}, .run = fill});
        wrap_model = [this](std::shared_ptr<whilst::model> script) {
            checker->script = std::move(script);
            return checker;
        };
    }

    static tool_call fill(int mark, std::size_t size) {
        return call("fill" + std::to_string(mark), "fill", {{"mark", mark}, {"size", size}});
    }
    void will_fill(int turns, std::size_t size) {
        for (int i = 0; i < turns; ++i) model->call({fill(i, size)});
    }

    std::shared_ptr<window_checker> checker = std::make_shared<window_checker>();
};

TEST_CASE_FIXTURE(small_window, "a thousand turns stay in the window and keep the request, the plan and the job") {
    model->call(
        {job_call("j", "make 'the whole' thing"), call("p", "fill", {{"mark", 0}, {"size", 0}, {"pin", true}})});
    will_fill(1000, 300);
    const auto running = begin("Never touch main.");
    until_requests(1002);
    const std::string preamble = user_texts().front();
    for (const char* kept : {"Never touch main.", "SUMMARY", "PINNED PLAN", "bg_0001: make 'the whole' thing"}) {
        CHECK(contains(preamble, kept));
    }
    jobs->jobs[0]->finish();
    finish(running);
    CHECK(events().size() == 1);
    CHECK(checker->largest <= window_bytes);
    CHECK(checker->well_paired);
    CHECK(checker->transcripts.size() < 60);
    CHECK(checker->on_prefix == checker->transcripts.size());
}

TEST_CASE_FIXTURE(small_window, "a model that goes on working in place of a summary is asked again, with no tools") {
    checker->reply_on_prefix.emplace().message = {.text = "Now the tests." + std::string(900, '.'),
                                                  .calls = {job_call("j", "make")}};
    will_fill(30, 1000);
    play();
    CHECK(checker->on_prefix > 0);
    CHECK(jobs->jobs.empty());
    CHECK(contains(user_texts().front(), "SUMMARY"));
    CHECK_FALSE(contains(user_texts().front(), "Now the tests."));
}

TEST_CASE_FIXTURE(small_window, "a refused request for a summary is made again as a transcript") {
    checker->refuses_on_prefix = true;
    will_fill(30, 1000);
    play();
    CHECK(checker->on_prefix > 0);
    CHECK(checker->retries_spent == 1);
    CHECK(contains(user_texts().front(), "SUMMARY"));
}

TEST_CASE_FIXTURE(small_window, "results that leap past the window leave the summary to the last request's prefix") {
    will_fill(5, 3000);
    model->call({fill(7, 12'000), fill(8, 12'000)});
    play();
    CHECK(checker->transcripts.size() == 1);
    CHECK(checker->on_prefix == 1);
    CHECK(checker->largest <= window_bytes);
    CHECK(checker->well_paired);
}

TEST_CASE_FIXTURE(small_window, "what the model has yet to see is cut and saved, never summarised") {
    will_fill(2, 3000);
    model->call({fill(7, 25'000), fill(8, 25'000), fill(9, 10)});
    play();
    CHECK(checker->largest <= window_bytes);
    CHECK(result("fill9") == "<9xxxxxxxxxx>");
    CHECK(log_named_in(result("fill8")) == "<8" + std::string(25'000, 'x') + ">");
    for (const auto& transcript : checker->transcripts) CHECK_FALSE(contains(transcript, "<8x"));
}

TEST_CASE_FIXTURE(small_window, "a burst of long events arrives whole in number, as JSON, within the window") {
    std::vector<tool_call> calls(30);
    for (std::size_t i = 0; i < calls.size(); ++i) calls[i] = job_call(std::to_string(i), "work");
    model->call(calls);
    const auto running = begin();
    until_requests(2);
    std::set<std::string> seen;
    for (int i = 0; i < 30; ++i) {
        model->then([&](const model_request&) -> awaitable<model_reply> {
            for (const auto& event : events()) seen.emplace(event.at("handle").as_string());
            model_reply reply;
            reply.message.text = "noted";
            co_return reply;
        });
    }
    for (const auto& job : jobs->jobs) job->finish(std::string(20'000, '\n'));
    finish(running);
    CHECK(seen.size() == 30);
    CHECK(checker->largest <= window_bytes);
}

TEST_CASE_FIXTURE(small_window, "reasoning that fills the window is dropped") {
    model->then([](const model_request&) -> awaitable<model_reply> {
        model_reply reply;
        reply.message.calls.push_back(fill(1, 10));
        reply.message.state.provider = "some provider";
        reply.message.state.data = std::string(90'000, 'r');
        co_return reply;
    });
    play();
    CHECK(checker->largest <= window_bytes);
    CHECK(result("fill1") == "<1xxxxxxxxxx>");
}

TEST_CASE_FIXTURE(small_window, "a window with no room for a conversation is refused") {
    options.context_tokens = 2000;
    CHECK(error_from([&] { play(); }).code() == "invalid_configuration");
    CHECK(checker->largest == 0);
}

TEST_CASE_FIXTURE(small_window, "an overflow halves the history and goes on") {
    options.context_tokens = 1'000'000;
    checker->real_window = window_bytes;
    will_fill(20, 5000);
    CHECK(play().text == "done");
    CHECK_FALSE(checker->transcripts.empty());
    CHECK(checker->well_paired);
}

TEST_CASE_FIXTURE(small_window, "a compaction that fails changes nothing, and one that is stored is resumed") {
    will_fill(4, 4000);
    play("First.");
    checker->fails_to_summarise = true;
    CHECK(error_from([&] { run(worker().async_compact()); }).code() == "model_failed");
    play("Second.");
    CHECK(result("fill0").size() > 4000);

    checker->fails_to_summarise = false;
    CHECK(run(worker().async_compact("Keep the paths.")));
    CHECK(contains(checker->transcripts.back(), "Keep the paths."));
    restart(close_mode::cancel);
    play("");
    CHECK(model->request_count() == 0);
    play("Third.");
    CHECK(contains(user_texts().front(), "First."));
    CHECK(contains(user_texts().front(), "SUMMARY"));
}

}  // namespace
}  // namespace whilst::test

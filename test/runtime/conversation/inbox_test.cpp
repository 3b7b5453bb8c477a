#include "runtime/linux/system.hpp"
#include "store/base/ids.hpp"
#include "store/conversations/inbox_folder.hpp"
#include "test/support/agent_rig.hpp"
#include "test/support/faulty_file_system.hpp"

#include <boost/json/serialize.hpp>
#include <doctest/doctest.h>

namespace whilst::test {
namespace {

struct inbox_rig : agent_rig {
    /// The same folder, as another process would open it.
    whilst::workspace outsider() { return {executor(), {{.storage = options.storage, .secrets = options.secrets}}}; }

    store::inbox_folder folder() {
        return {options.storage.files, options.storage.resolved().state_folder(), worker().conversation_id()};
    }

    std::size_t times_told(std::string_view text) const {
        return static_cast<std::size_t>(std::ranges::count(user_texts(), text));
    }

    pending<run_result> wait_on_a_job() {
        model->call({job_call("j", "work")}).say("waiting");
        auto running = begin();
        until_requests(2);
        return running;
    }
};

TEST_CASE_FIXTURE(inbox_rig, "what a closed agent had not read reaches the next, once and before its prompt") {
    worker().send("First.");
    worker().send("Second.", urgency::deferred);
    worker().post({.kind = "deployment", .fields = {{"build", 7}}});
    restart(close_mode::cancel);
    CHECK(run(describe_conversation(options.storage, options.conversation)).unfinished);
    play("Third.");
    auto texts = user_texts();
    REQUIRE(texts.size() == 4);
    CHECK(events("deployment").at(0).at("build") == 7);
    CHECK(std::vector(texts.begin() + 1, texts.end()) == std::vector<std::string>{"First.", "Second.", "Third."});
    CHECK(folder().names().empty());

    restart(close_mode::cancel);
    play("");
    CHECK(model->request_count() == 0);
}

TEST_CASE_FIXTURE(inbox_rig, "a message from another process wakes an agent that waits, and its key drops a repeat") {
    const auto running = wait_on_a_job();
    outsider().send(worker().conversation_id().substr(0, 8), {.text = "Hurry.", .key = "cron"});
    until_requests(3);
    outsider().send(newest_conversation, {.text = "Hurry.", .key = "cron"});
    outsider().post(newest_conversation, {.kind = "alarm"});
    until_requests(4);
    jobs->jobs[0]->finish();
    finish(running);
    CHECK(times_told("Hurry.") == 1);
    CHECK(events("alarm").size() == 1);
    CHECK(folder().names().empty());
}

TEST_CASE_FIXTURE(inbox_rig, "between runs, a message from another process is work") {
    play();
    SUBCASE("for the agent that ran") {}
    SUBCASE("for one that has yet to read the conversation") {
        restart(close_mode::cancel);
    }
    const auto waiting = start(worker().async_wait_for_work());
    CHECK_FALSE(waiting.done());
    outsider().send(newest_conversation, {"More."});
    finish(waiting);
    play("");
    CHECK(times_told("More.") == 1);
}

TEST_CASE_FIXTURE(inbox_rig, "an interrupt from another process stops the jobs, and a replayed one does not") {
    auto running = wait_on_a_job();
    outsider().send(newest_conversation, {"Stop.", urgency::interrupt, "once"});
    finish(running);
    CHECK(jobs->jobs[0]->stopped);

    model->call({job_call("k", "more")}).say("waiting");
    running = begin("Again.");
    outsider().send(newest_conversation, {"Stop.", urgency::interrupt, "once"});
    until([&] { return jobs->jobs.size() == 2; });
    settle();
    CHECK_FALSE(jobs->jobs[1]->stopped);
    jobs->jobs[1]->finish();
    finish(running);
    CHECK(times_told("Stop.") == 1);
}

TEST_CASE_FIXTURE(inbox_rig, "a message that is taken back or refused does not come back") {
    play();
    worker().send("Never mind.");
    SUBCASE("taken back") {
        CHECK(worker().stop_turn() == std::vector<std::string>{"Never mind."});
    }
    SUBCASE("refused by a hook") {
        options.hooks.push_back({hook_event::user_prompt_submit, {}, [](const hook_input&) -> awaitable<hook_output> {
                                     co_return hook_output{.block = "no"};
                                 }});
        restart(close_mode::cancel);
        play("");
        options.hooks.clear();
    }
    restart(close_mode::cancel);
    play("Go on.");
    CHECK(times_told("Never mind.") == 0);
}

TEST_CASE_FIXTURE(inbox_rig, "a first message that is taken back leaves no conversation") {
    worker().send("Oops.");
    CHECK(has_conversation(options.storage, worker().conversation_id()));
    worker().withdraw();
    run(worker().async_close());
    CHECK_FALSE(has_conversation(options.storage, worker().conversation_id()));
}

TEST_CASE_FIXTURE(agent_rig, "quiet events alone are no conversation to go on with") {
    play();
    const std::string real = worker().conversation_id();
    agent other(executor(), {.model = model, .storage = options.storage});
    other.post({.kind = "user_ran_command", .quiet = true});
    CHECK(find_conversation(options.storage, newest_conversation) == real);
    run(other.async_close());
    CHECK_FALSE(has_conversation(options.storage, other.conversation_id()));
}

TEST_CASE_FIXTURE(agent_rig, "a first message that cannot be read at a close is kept") {
    worker().send("Hello.");
    const auto folder = options.storage.resolved().state_folder() / "inbox" / worker().conversation_id();
    const std::filesystem::path item = *std::filesystem::directory_iterator(folder);
    std::filesystem::resize_file(item, 10);
    run(worker().async_close());
    CHECK(exists(item));
}

TEST_CASE_FIXTURE(inbox_rig, "the inbox holds no secret, is bounded, and passes over a damaged item") {
    options.secrets = {"sk-0123456789abcdef"};
    worker().send("Use sk-0123456789abcdef.");
    const std::string stored = state.read(folder().file_of(folder().names().at(0)));
    CHECK(contains(stored, "Use [masked]."));

    const auto damaged = state.write(folder().file_of("00000000-0000-4000-8000-000000000001"), "{");
    play("");
    CHECK(times_told("Use [masked].") == 1);
    CHECK(state.read(damaged) == "{");

    for (int i = 1; i < 1024; ++i) worker().send("Again.");
    CHECK(error_from([&] { outsider().send(newest_conversation, {"More."}); }).code() == "inbox_full");
    CHECK(error_from([&] { outsider().send("ffffffff", {"Hello?"}); }).code() == "conversation_not_found");
}

TEST_CASE_FIXTURE(inbox_rig, "whatever operation fails, a message that was accepted is told once") {
    options.storage = options.storage.resolved();
    options.tools.clear();
    options.prompt.clear();
    options.briefings.clear();
    const auto use = [&](const faulty_file_system::pointer& files) {
        options.storage.files = files;
        options.model = model = std::make_shared<scripted_model>();
    };
    const auto live = [&](const std::function<void(agent&)>& act) {
        return error_from([&] {
            agent one(executor(), options);
            const error failure = error_from([&] { act(one); });
            run(one.async_close());
            if (!failure.code().empty()) throw error(failure);
        });
    };
    const auto disk =
        std::make_shared<faulty_file_system>(std::vector{options.storage.workspace, options.storage.state_home});
    use(disk);
    live([&](agent& first) {
        options.conversation = first.conversation_id();
        run(first.async_run("Begin."));
    });

    for_every_fault(*disk, [&](const faulty_file_system::pointer& files, const fault_plan& plan) {
        use(files);
        const bool is_posted = error_from([&] { outsider().send(options.conversation, {"Posted."}); }).code().empty();
        bool is_sent = false;
        live([&](agent& second) {
            second.send("Sent.");
            is_sent = !files->is_dead();
            run(second.async_run(""));
        });
        bool is_after_kill = true;
        for (const auto& next : aftermaths(*files, plan)) {
            use(next);
            REQUIRE(live([&](agent& third) { run(third.async_run("End.")); }).code().empty());
            CHECK(times_told("Posted.") >= (is_posted ? 1 : 0));
            CHECK(times_told("Sent.") >= (is_sent && is_after_kill ? 1 : 0));
            CHECK(std::max(times_told("Posted."), times_told("Sent.")) <= 1);
            is_after_kill = false;
        }
    });
}

TEST_CASE_FIXTURE(inbox_rig, "a prompt that a hook is still judging outlasts a close, but not a stop") {
    options.hooks.push_back({hook_event::user_prompt_submit, {}, [this](const hook_input&) -> awaitable<hook_output> {
                                 co_await time->sleep(std::chrono::seconds(7));
                                 co_return hook_output{};
                             }});
    const auto running = begin("First.");
    until([&] { return time->delays.contains(std::chrono::seconds(7)); });
    std::vector<std::string> expected{"Second."};
    SUBCASE("a close") {
        expected.insert(expected.begin(), "First.");
    }
    SUBCASE("a stop") {
        worker().stop_turn();
        finish(running);
    }
    worker().send("Second.");
    options.hooks.clear();
    restart(close_mode::cancel);
    play("");
    CHECK(user_texts() == expected);
}

TEST_CASE_FIXTURE(inbox_rig, "a prompt goes into the inbox only if it is held up") {
    options.hooks.push_back(
        {hook_event::user_prompt_submit, {}, [this](const hook_input& input) -> awaitable<hook_output> {
             if (input.text == "Slow.") co_await time->sleep(std::chrono::seconds(7));
             co_return hook_output{};
         }});
    play("Quick.");
    CHECK_FALSE(exists(folder().folder()));
    const auto running = begin("Slow.");
    until([&] { return time->delays.contains(std::chrono::seconds(7)); });
    CHECK(folder().names().empty());
    SUBCASE("for long") {
        time->advance(std::chrono::milliseconds(10));
        until([&] { return folder().names().size() == 1; });
    }
    SUBCASE("until a message follows") {
        worker().send("Next.");
        CHECK(folder().names().size() == 2);
    }
    time->advance(std::chrono::seconds(7));
    finish(running);
    CHECK(times_told("Slow.") == 1);
    CHECK(folder().names().empty());
}

TEST_CASE_FIXTURE(inbox_rig,
                  "a failed run keeps its prompt only if a message has followed it, and no hook refused it") {
    bool is_refused = false;
    bool is_first = true;
    options.briefings.push_back({"slow", [&](const agent_options&, supervisor&) -> awaitable<std::string> {
                                     if (!std::exchange(is_first, false)) co_return "";
                                     co_await time->sleep(std::chrono::seconds(7));
                                     if (!is_refused) throw error(errc::storage_error, "the disk is full");
                                     co_return "";
                                 }});
    options.hooks.push_back(
        {hook_event::user_prompt_submit, {}, [&](const hook_input& input) -> awaitable<hook_output> {
             hook_output output;
             if (is_refused && input.text == "First.") output.block = "no";
             co_return output;
         }});
    std::vector<std::string> expected{"First.", "Second.", "Again."};
    bool is_followed = true;
    bool restarts = false;
    SUBCASE("followed") {}
    SUBCASE("followed, and gone on with by another agent") {
        restarts = true;
    }
    SUBCASE("followed and refused") {
        is_refused = restarts = true;
        expected = {"Second.", "Again."};
    }
    SUBCASE("after a message") {
        worker().send("Before.");
        is_followed = false;
        expected = {"Again.", "Before."};
    }
    const auto running = begin("First.");
    until([&] { return time->delays.contains(std::chrono::seconds(7)); });
    if (is_followed) worker().send("Second.");
    time->advance(std::chrono::seconds(7));
    CHECK_THROWS_AS(finish(running), error);
    is_refused = false;
    if (restarts) restart(close_mode::cancel);
    play("Again.");
    CHECK(user_texts() == expected);
    CHECK(folder().names().empty());
}

TEST_CASE_FIXTURE(inbox_rig, "a conversation whose only prompt was refused is not the newest") {
    play("Work.");
    const std::string worked = worker().conversation_id();
    agent_options refusing = options;
    refusing.hooks.push_back({hook_event::user_prompt_submit, {}, [](const hook_input&) -> awaitable<hook_output> {
                                  hook_output output;
                                  output.block = "no";
                                  co_return output;
                              }});
    refusing.executor = nullptr;
    agent blank(executor(), refusing);
    CHECK_THROWS_AS(run(blank.async_run("Refused.")), error);
    run(blank.async_close());
    const auto name =
        options.storage.resolved().state_folder() / "conversations" / (blank.conversation_id() + ".jsonl");
    last_write_time(name, std::filesystem::file_time_type::clock::now() + std::chrono::minutes(1));
    CHECK(find_conversation(options.storage, newest_conversation) == worked);
}

TEST_CASE_FIXTURE(inbox_rig, "a prompt that a close cuts off reaches the next agent") {
    options.briefings.push_back({"slow", [this](const agent_options&, supervisor&) -> awaitable<std::string> {
                                     co_await time->sleep(std::chrono::seconds(7));
                                     co_return "";
                                 }});
    const auto running = begin("First.");
    until([&] { return time->delays.contains(std::chrono::seconds(7)); });
    options.briefings.clear();
    restart(close_mode::cancel);
    play("");
    CHECK(user_texts() == std::vector<std::string>{"First."});
}

TEST_CASE_FIXTURE(inbox_rig, "a message that is only kept is read once it is sent, or by the next agent") {
    for (const char* key : {"sent", "discarded", "left"}) worker().stash(key, key);
    worker().send("sent", urgency::immediate, {}, "sent");
    worker().discard("sent");
    worker().discard("discarded");
    play("");
    CHECK(user_texts() == std::vector<std::string>{"sent"});
    CHECK(worker().unread_messages() == 1);
    restart(close_mode::cancel);
    play("");
    CHECK(user_texts() == std::vector<std::string>{"sent", "left"});
}

TEST_CASE_FIXTURE(inbox_rig, "an agent that cannot listen for posts looks for them") {
    const auto taken = os::listen_on("whilst/" + store::derived_uuid(folder().folder().native()) + "/inbox", 1);
    REQUIRE(taken);
    const auto running = wait_on_a_job();
    outsider().send(newest_conversation, {"Hurry."});
    time->advance(std::chrono::seconds(1));
    until_requests(3);
    jobs->jobs[0]->finish();
    finish(running);
    CHECK(times_told("Hurry.") == 1);
}

TEST_CASE_FIXTURE(inbox_rig, "a secret that JSON would escape does not reach the inbox") {
    options.secrets = {R"(pass"word\0123456789)"};
    worker().send("Use " + options.secrets.front());
    CHECK_FALSE(contains(state.read(folder().file_of(folder().names().at(0))), "0123456789"));
}

TEST_CASE("posting an item again makes it durable, whatever a power cut left of the first") {
    const std::string name = store::random_uuid();
    const auto put = [&](const faulty_file_system::pointer& files, store::durability how) {
        store::inbox_folder(files, "/state", "talk").put(name, {{"text", "Hello."}}, how, {});
    };
    const auto first = std::make_shared<faulty_file_system>(std::vector<store::path>{"/state/inbox/talk"});
    put(first, store::durability::lazy);
    first->sync_folder("/state/inbox/talk");
    for (const auto& files : {first->after_kill(), first->after_power_cut()}) {
        put(files, store::durability::synced);
        CHECK(store::inbox_folder(files->after_power_cut(), "/state", "talk").load(name).has_value());
    }
}

TEST_CASE_FIXTURE(inbox_rig, "a message from before the clock was set back comes first") {
    play();
    worker().send("First.");
    const std::string name = folder().names().at(0);
    json::object early = folder().load(name).value();
    early["at"] = std::numeric_limits<std::int64_t>::max();
    state.write(folder().file_of(name), json::serialize(early));
    restart(close_mode::cancel);
    play("Second.");
    CHECK(times_told("First.") == 1);
    CHECK(user_texts().back() == "Second.");
}

TEST_CASE_FIXTURE(inbox_rig, "a folder in the place of an item is passed over") {
    worker().send("Hello.");
    std::filesystem::create_directory(folder().file_of("00000000-0000-4000-8000-000000000001"));
    play("");
    CHECK(times_told("Hello.") == 1);
}

}  // namespace
}  // namespace whilst::test

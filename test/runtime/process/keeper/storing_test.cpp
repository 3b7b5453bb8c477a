#include "runtime/jobs/recovery.hpp"
#include "runtime/process/keeper/recorder.hpp"
#include "store/records/job_store.hpp"
#include "test/support/agent_rig.hpp"
#include "test/support/faulty_file_system.hpp"

#include <boost/json/parse.hpp>
#include <doctest/doctest.h>

#include <limits>
#include <list>
#include <sstream>

// A real agent and the keeper's real recorder share one faulty disk. Only the processes and their sockets are fake.
namespace whilst::test {
namespace {

using shared_disk = faulty_file_system::pointer;

/// What really happened, over all the lives of one conversation. A command's text is also its call's id.
struct machine_story {
    struct command {
        job_record job;
        bool is_stored = false;   ///< Its keeper said that its end was stored.
        bool is_durable = false;  ///< And had no agent to tell.
    };

    std::string conversation;
    std::map<std::string, command> started;
    std::set<std::string> handles;
};

/// Scripted by what the history holds, so it makes again any call that the log has forgotten.
class repeating_model : public model {
public:
    awaitable<model_reply> complete(const model_request& request) override { co_return reply_to(request); }

private:
    static model_reply reply_to(const model_request& request) {
        model_reply reply;
        auto& calls = reply.message.calls;
        switch (std::ranges::count(request.messages, role::assistant, &message::role)) {
            case 0: calls = {job_call("quick", "quick"), job_call("unwanted", "unwanted")}; break;
            case 1: calls = {shell_call("promoted", "promoted")}; break;
            case 2:
                calls = {call("c", "cancel_background_job", {{"job_id", "bg_0002"}}), job_call("late", "late")};
                break;
            default: reply.message.text = "done";
        }
        return reply;
    }
};

/// The keepers of one machine, from its start until it dies.
class keeper_machine : public durable_executor {
public:
    keeper_machine(asio::any_io_executor executor, shared_disk files, store::path folder, machine_story& story)
        : executor_(std::move(executor)), files_(std::move(files)), folder_(std::move(folder)), story_(story) {}

    std::string type() const override { return "process"; }
    bool holds_claims() const override { return true; }

    awaitable<std::unique_ptr<durable_execution>> launch(const job_record& job) override { co_return begin(job); }

    awaitable<probe_result> probe(const job_record& job) override {
        co_return probe_by_claim(store::job_store(files_, folder_), job.id());
    }

    awaitable<std::unique_ptr<durable_execution>> attach(const job_record& job, bool /*as_owner*/) override {
        const auto found = find(job.id());
        co_return found ? std::make_unique<connection>(*this, found) : nullptr;
    }

    void forget(const std::string& job_id) override {
        if (const auto found = find(job_id)) found->recorder->forget();
    }

    /// Ends the running commands that `is_due` picks, and lets each keeper try the disk again or exit.
    void advance(const std::function<bool(const std::string& command)>& is_due) {
        for (const auto& one : keepers_) {
            if (!one->end && is_due(one->recorder->record().spec.command)) conclude(*one, job_status::completed);
            if (one->recorder->next_wake() != keeper::never) one->recorder->advance(one->recorder->next_wake());
            if (one->end && one->recorder->next_wake() == keeper::never) one->recorder.reset();
        }
        keepers_.remove_if([](const auto& one) { return !one->recorder; });
    }

private:
    struct fake_keeper {
        explicit fake_keeper(const asio::any_io_executor& executor) : changed(executor) {}

        std::optional<keeper::recorder> recorder;
        std::optional<job_end> end;
        condition changed;
        bool has_owner = true;
    };

    class connection : public durable_execution {
    public:
        connection(keeper_machine& machine, std::shared_ptr<fake_keeper> other)
            : machine_(machine), keeper_(std::move(other)) {
            keeper_->has_owner = true;
        }

        awaitable<job_end> wait(notice_handler /*on_notice*/) override {
            while (!keeper_->end) {
                if (!keeper_->has_owner) throw std::runtime_error("it has been released");
                co_await keeper_->changed.wait();
            }
            co_return *keeper_->end;
        }

        void stop(canceller /*who*/) override {
            if (!keeper_->end) machine_.conclude(*keeper_, job_status::cancelled);
        }

        bool release(bool /*leftovers*/) override {
            keeper_->has_owner = false;
            keeper_->changed.notify_all();
            return true;
        }

        awaitable<bool> promote(const job_record& job) override {
            if (keeper_->end) co_return false;
            machine_.record(*keeper_, job);
            co_return true;
        }

    private:
        keeper_machine& machine_;
        std::shared_ptr<fake_keeper> keeper_;
    };

    std::shared_ptr<fake_keeper> find(const std::string& id) const {
        const auto found =
            std::ranges::find(keepers_, id, [](const auto& one) { return one->recorder->record().id(); });
        return found == keepers_.end() ? nullptr : *found;
    }

    std::unique_ptr<durable_execution> begin(const job_record& job) {
        auto one = std::make_shared<fake_keeper>(executor_);
        one->recorder.emplace(keeper::msg::start{.job = job, .state_folder = folder_, .max_log_bytes = 4096}, files_);
        if (!files_->is_dead()) CHECK_MESSAGE(!story_.started.contains(job.spec.command), "it runs twice");
        if (!job.handle.empty()) record(*one, job);
        if (!files_->is_dead()) story_.started[job.spec.command].job = job;
        one->recorder->append("output of " + job.spec.command);
        return std::make_unique<connection>(*this, keepers_.emplace_back(std::move(one)));
    }

    void record(fake_keeper& one, const job_record& job) {
        one.recorder->begin(job, [] { return true; });
        if (files_->is_dead()) return;
        CHECK_MESSAGE(story_.handles.insert(job.handle).second, job.handle, " is given twice");
        story_.started[job.spec.command].job = job;
    }

    void conclude(fake_keeper& one, job_status status) {
        const bool was_alive = !files_->is_dead();
        one.recorder->finish({.status = status}, one.has_owner);
        const job_record& job = one.recorder->record();
        one.end = job.end;
        one.changed.notify_all();
        if (!was_alive) return;
        const bool is_stored = one.recorder->is_job() && job.end.value().storage_problem.empty();
        story_.started[job.spec.command] = {job, is_stored, is_stored && !one.has_owner};
    }

    asio::any_io_executor executor_;
    shared_disk files_;
    store::path folder_;
    machine_story& story_;
    std::list<std::shared_ptr<fake_keeper>> keepers_;
};

struct storing_rig : agent_rig {
    storing_rig() {
        options.storage = options.storage.resolved();
        options.model = std::make_shared<repeating_model>();
        options.log_budget.reset();
        options.prompt.clear();
        std::erase_if(options.tools,
                      [](const tool& one) { return one.spec.name != "shell" && !one.spec.name.ends_with("_job"); });
    }

    /// Not even the state home exists.
    faulty_file_system empty_disk() const { return faulty_file_system({workspace.path()}); }

    store::path log_name(const machine_story& story) const {
        return options.storage.state_folder() / "conversations" / (story.conversation + ".jsonl");
    }

    /// A command that is not in `lasting` ends at once. One that is ends after two minutes.
    template <typename T>
    void drive(awaitable<T> operation, keeper_machine& machine, const std::set<std::string>& lasting) {
        const auto running = start(std::move(operation));
        for (int round = 0; !running.done(); ++round) {
            REQUIRE_MESSAGE(round < 60, "it hangs");
            machine.advance([&](const std::string& command) { return round > 4 || !lasting.contains(command); });
            settle();
            if (!running.done()) time->advance(std::chrono::seconds(30));
            settle();
        }
        running.get();
    }

    /// One agent, which goes on with the conversation if there is one, and leaves its jobs running.
    error live(const shared_disk& files, keeper_machine& machine, machine_story& story, bool waits) {
        options.wait_for_jobs = waits;
        options.conversation = files->peek(log_name(story)) ? story.conversation : "";
        std::optional<agent> one;
        error failure = error_from([&] { one.emplace(executor(), options); });
        if (!one) return failure;
        story.conversation = one->conversation_id();
        const std::set<std::string> lasting{"unwanted", "promoted", "late"};
        failure = error_from([&] { drive(one->async_run("Go on."), machine, lasting); });
        drive(one->async_close(close_mode::keep_jobs), machine, lasting);
        return failure;
    }

    std::shared_ptr<keeper_machine> boot(const shared_disk& files, machine_story& story) {
        auto machine = std::make_shared<keeper_machine>(executor(), files, options.storage.state_folder(), story);
        options.executor = machine;
        options.storage.files = files;
        return machine;
    }

    /// One job ends under its agent, one is cancelled, one ends with no agent, and a second agent adopts the last.
    void play_story(const shared_disk& files, machine_story& story) {
        const auto machine = boot(files, story);
        for (const bool waits : {false, true}) {
            const error failure = live(files, *machine, story, waits);
            if (!failure.code().empty()) CHECK((files->has_struck() && failure.code() == "storage_error"));
            machine->advance([](const std::string& command) { return command == "late"; });
        }
        options.executor = nullptr;
    }

    /// The ends that the conversation has told, by job id.
    std::multimap<std::string, job_record> told_ends(const faulty_file_system& files, const machine_story& story,
                                                     std::set<std::string>& placeholders) const {
        std::multimap<std::string, job_record> told;
        std::istringstream lines(files.peek(log_name(story)).value());
        for (std::string line; std::getline(lines, line);) {
            const json::object entry = json::parse(line).as_object();
            if (const auto* job = entry.if_contains("job")) placeholders.emplace(job->at("id").as_string());
            if (!entry.contains("ends")) continue;
            for (const auto& end : entry.at("ends").as_array()) {
                told.emplace(end.at("id").as_string(), parse_job_record(end.as_object()));
            }
        }
        return told;
    }

    /// Resumes with no keeper left, and compares what the model was told with what happened.
    void check_recovery(const shared_disk& files, machine_story story, bool was_power_cut) {
        const auto machine = boot(files, story);
        const error failure = live(files, *machine, story, true);
        REQUIRE_MESSAGE(failure.code().empty(), std::string(failure.what()));
        options.executor = nullptr;

        std::set<std::string> placeholders;
        const auto told = told_ends(*files->after_power_cut(), story, placeholders);
        CHECK(told.size() == placeholders.size());
        for (const std::string& id : placeholders) {
            REQUIRE(told.count(id) == 1);
            const job_record& heard = told.find(id)->second;
            INFO("job ", heard.spec.command);
            CHECK(options.storage.jobs().load(id).value().status() == heard.status());
            if (heard.status() == job_status::interrupted) continue;
            CHECK(heard.status() == story.started.at(heard.spec.command).job.status());
            CHECK(heard.end.value().content == "output of " + heard.spec.command);
        }
        for (const auto& [name, command] : story.started) {
            if (!(was_power_cut ? command.is_durable : command.is_stored)) continue;
            REQUIRE(told.contains(command.job.id()));
            CHECK(told.find(command.job.id())->second.status() == command.job.status());
        }
    }
};

TEST_CASE_FIXTURE(storing_rig, "only the end that no agent heard is synced, and the others are rebuilt") {
    const auto files = empty_disk().after_kill();
    machine_story story;
    play_story(files, story);
    REQUIRE(story.handles.size() == 4);
    CHECK(story.started.at("unwanted").job.status() == job_status::cancelled);

    const auto later = files->after_power_cut();
    const store::job_store records(later, options.storage.state_folder());
    for (const auto& one : story.started) {
        CHECK(records.load(one.second.job.id()).value_or(job_record{}).end.has_value() == (one.first == "late"));
    }
    check_recovery(later, story, true);
    for (const auto& one : story.started) {
        CHECK(records.load(one.second.job.id()).value().status() == one.second.job.status());
    }
}

TEST_CASE_FIXTURE(storing_rig, "with a fault at any operation, nothing runs twice, and no end or handle is false") {
    const auto trial = [&](const shared_disk& files, const fault_plan& plan) {
        machine_story story;
        play_story(files, story);
        if (plan.lasting) check_recovery(files->after_kill(), story, false);
        if (plan.kind == fault::death) check_recovery(files->after_power_cut(), story, true);
        check_recovery(files->after_power_cut(static_cast<unsigned>(plan.at) + 1), story, true);
    };
    CHECK(for_every_fault(empty_disk(), trial) > 100);
}

TEST_CASE("a keeper tries an end again until the disk takes it, or until it is told to forget it") {
    const auto files = std::make_shared<faulty_file_system>(std::vector<store::path>{"/state"});
    const job_record job{.spec = {.command = "work", .id = "00000000-0000-4000-8000-000000000001"},
                         .handle = "bg_0001"};
    keeper::recorder recorder({.job = job, .state_folder = "/state"}, files);
    recorder.begin(job, [] { return true; });
    files->arm({.kind = fault::io_error});
    recorder.finish({.exit_code = 0}, false);
    CHECK(contains(recorder.record().end.value().storage_problem, "Input/output error"));
    recorder.advance(recorder.next_wake());
    REQUIRE(recorder.next_wake() != keeper::never);

    bool recovers = true;
    SUBCASE("the disk recovers") {
        files->arm({.at = std::numeric_limits<std::size_t>::max()});
    }
    SUBCASE("the conversation has it") {
        recorder.forget();
        recovers = false;
    }
    recorder.advance(recorder.next_wake());
    CHECK(recorder.next_wake() == keeper::never);
    CHECK(store::job_store(files->after_power_cut(), "/state").load(job.id()).value().end.has_value() == recovers);
}

TEST_CASE("a keeper whose agent has gone records nothing") {
    const auto files = std::make_shared<faulty_file_system>(std::vector<store::path>{"/state"});
    const job_record job{.spec = {.command = "work", .id = "00000000-0000-4000-8000-000000000001"},
                         .handle = "bg_0001"};
    keeper::recorder recorder({.job = job, .state_folder = "/state"}, files);
    CHECK(error_from([&] { recorder.begin(job, [] { return false; }); }).code() == "background_storage_error");
    CHECK(files->list("/state/jobs").empty());
    CHECK(files->list("/state/logs").empty());
}

}  // namespace
}  // namespace whilst::test

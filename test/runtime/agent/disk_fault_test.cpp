#include "runtime/conversation/history.hpp"
#include "store/base/files.hpp"
#include "store/base/json_fields.hpp"
#include "store/records/job_store.hpp"
#include "test/support/agent_rig.hpp"
#include "test/support/faulty_file_system.hpp"

#include <boost/json.hpp>
#include <doctest/doctest.h>

#include <algorithm>
#include <map>

namespace whilst::test {
namespace {

using faulty_disk = faulty_file_system::pointer;

/// What really happened, over all the lives of one conversation. A command's text is also its call's id.
struct true_story {
    std::string conversation;
    std::map<std::string, job_record> started;       ///< By command.
    std::map<std::string, job_status> acknowledged;  ///< Ends that were said to be stored, by job id.
    bool lost_power = false;
};

/// Scripted by what the history holds, so it makes again any call that the log has forgotten.
class forgetful_model : public model {
public:
    awaitable<model_reply> complete(const model_request& request) override { co_return reply_to(request); }

private:
    static model_reply reply_to(const model_request& request) {
        model_reply reply;
        auto& calls = reply.message.calls;
        switch (std::ranges::count(request.messages, role::assistant, &message::role)) {
            case 0: calls = {job_call("a", "a"), job_call("b", "b")}; break;
            case 1:
                calls = {shell_call("fg", "fg"), call("query", "query_background_job", {{"job_id", "bg_0001"}})};
                break;
            case 2:
                calls = {call("cancel", "cancel_background_job", {{"job_id", "bg_0002"}}), job_call("c", "c")};
                break;
            default: reply.message.text = "done";
        }
        return reply;
    }
};

/// Notes what one process does whilst it is alive.
class witness : public manual_executor, public observer {
public:
    witness(const asio::any_io_executor& executor, faulty_disk files, true_story& story)
        : manual_executor(executor), files_(std::move(files)), story_(story) {}

    awaitable<std::unique_ptr<execution>> start(const job_record& record) override {
        if (!files_->is_dead()) note_start(record);
        return manual_executor::start(record);
    }

    void on_job_ended(const job_record& ended) override {
        CHECK_MESSAGE(!contains(ended.end.value().storage_problem, ".log:"), "a lost log cost the record");
        const bool is_ours = std::ranges::any_of(jobs, [&](const auto& one) { return one->record.id() == ended.id(); });
        if (is_ours && ended.end.value().storage_problem.empty()) story_.acknowledged[ended.id()] = ended.status();
    }

    /// Ends the oldest command. A foreground command takes the oldest job with it, for the query to find.
    void end_something() {
        bool is_oldest = true;
        for (const auto& one : jobs) {
            if (one->end || one->stopped) continue;
            if (std::exchange(is_oldest, false) || one->record.handle.empty()) one->finish("output");
        }
    }

private:
    void note_start(const job_record& record) {
        for (const auto& [command, earlier] : story_.started) {
            CHECK_MESSAGE(command != record.spec.command, "started twice");
            if (!record.handle.empty()) CHECK(earlier.handle != record.handle);
        }
        story_.started[record.spec.command] = record;
    }

    faulty_disk files_;
    true_story& story_;
};

/// A conversation as its log has it, read without the runtime's help.
struct told_story {
    explicit told_story(std::string_view log) {
        for (std::size_t end = 0; (end = log.find('\n')) != std::string::npos; log.remove_prefix(end + 1)) {
            const json::value line = json::parse(log.substr(0, end));
            const auto& entry = line.as_object();
            if (const auto* made = entry.if_contains("calls")) {
                for (const auto& one : made->as_array()) calls.emplace_back(one.at("id").as_string());
            }
            if (const auto* id = entry.if_contains("call_id")) {
                answered.emplace_back(id->as_string());
                results[answered.back()] = entry.at("text").as_string();
            }
            if (const auto* events = entry.if_contains("delivers");
                events != nullptr && field(line, "from") != "person") {
                for (const auto& id : events->as_array()) {
                    // A query may show an end again: the model asked for it.
                    auto& texts = ends[std::string(id.as_string())];
                    if (texts.empty() || !entry.contains("call_id")) texts.emplace_back(entry.at("text").as_string());
                }
            }
        }
    }

    std::vector<std::string> calls;
    std::vector<std::string> answered;
    std::map<std::string, std::string> results;            ///< By call id.
    std::map<std::string, std::vector<std::string>> ends;  ///< By event id.
};

struct fault_rig : agent_rig {
    fault_rig() {
        options.storage = options.storage.resolved();
        options.model = std::make_shared<forgetful_model>();
        options.prompt.clear();
        std::erase_if(options.tools,
                      [](const tool& one) { return one.spec.name != "shell" && !one.spec.name.ends_with("_job"); });
    }

    faulty_disk empty_disk() const {
        return std::make_shared<faulty_file_system>(std::vector{options.storage.workspace, options.storage.state_home});
    }

    store::path log_name(const true_story& story) const {
        return options.storage.state_folder() / "conversations" / (story.conversation + ".jsonl");
    }

    template <typename T>
    T drive(awaitable<T> operation, witness& commands) {
        const auto running = start(std::move(operation));
        for (int round = 0; !running.done(); ++round) {
            REQUIRE_MESSAGE(round < 40, "it hangs");
            commands.end_something();
            settle();
            if (running.done()) break;
            time->advance(std::chrono::seconds(1));
            settle();
        }
        return running.get();
    }

    /// One process: it goes on with the conversation if there is one, runs `runs` times and closes.
    error live(const faulty_disk& files, true_story& story, int runs = 1) {
        const auto commands = std::make_shared<witness>(executor(), files, story);
        options.storage.files = files;
        options.executor = commands;
        options.observer = commands;
        options.conversation = files->peek(log_name(story)) ? story.conversation : "";
        std::optional<agent> one;
        error failure = error_from([&] { one.emplace(executor(), options); });
        if (!one) return failure;
        story.conversation = one->conversation_id();
        do {
            failure = error_from([&] { drive(one->async_run("Go on."), *commands); });
        } while (!failure.code().empty() && --runs > 0);
        drive(one->async_close(), *commands);
        CHECK(context.poll() == 0);
        return failure;
    }

    /// Resumes on a sound disk, and checks what a power cut would then leave.
    void check_recovery(const faulty_disk& files, true_story story) {
        const error failure = live(files, story);
        REQUIRE_MESSAGE(failure.code().empty(), std::string(failure.what()));
        const auto last = files->after_power_cut();
        told_story told(last->peek(log_name(story)).value());
        CHECK(told.calls == std::vector<std::string>{"a", "b", "fg", "query", "cancel", "c"});
        CHECK(told.answered == told.calls);

        const store::job_store stored(files, options.storage.state_folder());
        for (const auto& [command, job] : story.started) {
            // A power cut may take both the record and the placeholder of a job that has only just started.
            const bool is_forgotten = story.lost_power && told.results[command].starts_with("Error [interrupted]");
            if (job.handle.empty() || is_forgotten) continue;
            REQUIRE_MESSAGE(stored.load(job.id()), command, " ran without a record");
        }
        for (const auto& [id, status] : story.acknowledged) CHECK(stored.load(id).value().status() == status);
        for (const store::path name : files->list(stored.records_folder())) {
            if (name.extension() != ".json") continue;
            const auto job = stored.load(name.stem());
            REQUIRE_MESSAGE((job || story.lost_power), "a record is blank");
            if (job) check_told(*job, told, story);
        }
        CHECK_MESSAGE(told.ends.empty(), "an end was told of a job that has no record");
    }

    static void check_told(const job_record& job, told_story& told, const true_story& story) {
        INFO("job ", job.spec.command);
        const auto ran = story.started.find(job.spec.command);
        const bool has_run = ran != story.started.end() && ran->second.id() == job.id();
        const std::string& result = told.results[job.spec.command];
        // The disk may have refused to take back the record of a job that it kept from starting.
        if (!has_run && !contains(result, job.id())) return;
        CHECK(contains(result, job.id()));
        const auto ends = told.ends.extract(job.event_id());
        REQUIRE(ends);
        REQUIRE(ends.mapped().size() == 1);
        const std::string& end = ends.mapped().front();
        if (job.end) CHECK(contains(end, R"("status":")" + std::string(to_string(job.status()))));
        if (!has_run) CHECK(contains(end, R"("status":"interrupted)"));
    }

    void check_every_fault(const faulty_file_system& start, const true_story& so_far) {
        const auto operations = for_every_fault(start, [&](const faulty_disk& files, const fault_plan& plan) {
            true_story story = so_far;
            // After a passing fault, the same agent is tried again.
            const error failure = live(files, story, plan.lasting ? 1 : 2);
            if (!failure.code().empty()) {
                REQUIRE(files->has_struck());
                CHECK(failure.code() == "storage_error");
                CHECK(contains(failure.what(), plan.kind < fault::io_error ? "No space left" : "Input/output error"));
            }
            if (plan.kind == fault::death) {
                check_recovery(files->after_kill(), story);
                story.lost_power = true;
                check_recovery(files->after_power_cut(), story);
                check_recovery(files->after_power_cut(static_cast<unsigned>(plan.at) + 1), story);
            } else {
                story.lost_power = !plan.lasting;
                check_recovery(plan.lasting ? files->after_kill() : files->after_power_cut(), story);
            }
        });
        CHECK(operations > 20);
    }
};

TEST_CASE_FIXTURE(fault_rig, "an agent recovers from a fault at any operation") {
    check_every_fault(*empty_disk(), {});
}

TEST_CASE_FIXTURE(fault_rig, "an agent recovers from a fault at any operation of its recovery") {
    // The first life dies with one job running, and another's end stored but not told.
    for (std::size_t at = 0;; ++at) {
        const auto files = empty_disk();
        files->arm({.at = at});
        true_story story;
        live(files, story);
        REQUIRE(files->is_dead());
        if (story.acknowledged.empty()) continue;
        check_every_fault(*files, story);
        break;
    }
}

TEST_CASE_FIXTURE(fault_rig, "an agent resumes from a log that is cut at any byte") {
    const auto files = empty_disk();
    true_story whole;
    REQUIRE(live(files, whole).code().empty());
    REQUIRE(whole.started.size() == 4);
    const std::string log = files->peek(log_name(whole)).value();
    const store::job_store stored(files, options.storage.state_folder());
    const auto state_folder = options.storage.state_folder();
    const auto reloads = files->after_kill();
    const auto name = log_name(whole);
    std::size_t messages = 0;
    for (std::size_t size = 0; size <= log.size(); ++size) {
        CAPTURE(size);
        reloads->put(name, log.substr(0, size));
        history reloaded(whole.conversation, store::conversation_log(reloads, state_folder, whole.conversation), {});
        reloaded.lock();
        run(reloaded.load());
        const bool ends_line = size > 0 && log[size - 1] == '\n';
        if (ends_line && contains(log.substr(log.rfind('\n', size - 2) + 1, 20), "message")) ++messages;
        CHECK(reloaded.messages().size() == messages);
        // Cuts within one line have just been shown to reload alike, so a sample of them will do for a whole run.
        if (!ends_line && size % 37 != 0 && log[size] != '\n') continue;

        const auto cut = files->after_kill();
        cut->put(name, log.substr(0, size));
        // No command starts before its call is durable, so those whose call is cut off have not happened.
        true_story story = whole;
        const std::string kept = log.substr(0, log.substr(0, size).rfind('\n') + 1);
        for (const auto& [command, job] : whole.started) {
            if (contains(kept, R"({"id":")" + command + '"')) continue;
            story.started.erase(command);
            story.acknowledged.erase(job.id());
            cut->remove(stored.record_path(job.id()));
        }
        check_recovery(cut, story);
    }
}

TEST_CASE_FIXTURE(fault_rig, "an agent refuses a log that makes no sense, and leaves it as it is") {
    const auto files = empty_disk();
    true_story story;
    REQUIRE(live(files, story).code().empty());
    const std::string log = files->peek(log_name(story)).value();
    const auto replaced = [&](std::string_view from, std::string_view to) {
        return std::string(log).replace(log.find(from), from.size(), to);
    };
    const std::map<std::string, std::string> codes{
        {replaced(R"("call_id":"a")", R"("call_id":"z")"), "damaged_file"},
        {replaced(R"("role":"assistant")", R"("role":7)"), "damaged_file"},
        {replaced(R"("calls":[)", R"("calls":[1,)"), "damaged_file"},
        {replaced(R"("type":"prompt")", R"("type":"poem")"), "newer_format"},
        {replaced(R"("job":{"format":2)", R"("job":{"format":9)"), "newer_format"},
        {replaced(R"({"format":3)", R"({"format":9)"), "newer_format"}};
    for (const auto& [bytes, code] : codes) {
        files->put(log_name(story), bytes);
        const error failure = live(files, story);
        CHECK(failure.code() == code);
        CHECK(contains(failure.what(), log_name(story).native() + ", line "));
        CHECK(files->peek(log_name(story)) == bytes);
    }
}

}  // namespace
}  // namespace whilst::test

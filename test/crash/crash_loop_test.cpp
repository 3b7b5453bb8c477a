#include "store/base/ids.hpp"
#include "store/base/json_fields.hpp"
#include "store/records/job_store.hpp"
#include "test/apps/cli/served_program.hpp"
#include "test/support/processes.hpp"
#include "test/support/tree.hpp"

#include <whilst/tools/checkpoints.hpp>
#include <whilst/tools/subagent.hpp>
#include <whilst/workspace.hpp>

#include <boost/json.hpp>
#include <doctest/doctest.h>
#include <fmt/format.h>
#include <re2/re2.h>

#include <cmath>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <random>
#include <set>
#include <sstream>

// Kills the real program at random moments whilst replies stream, jobs start, end and are cancelled, and messages
// arrive on its stdin and from another process. Then lets it finish, and compares what the model was told with what
// really ran. WHILST_KILLS and WHILST_SEED set the length and the seed, and WHILST_MODE=auto puts the jobs in the
// sandbox.
namespace whilst::test {
namespace {

constexpr int kills_per_conversation = 4;

unsigned long setting_or(const char* name, unsigned long otherwise) {
    const char* value = std::getenv(name);
    return value != nullptr ? std::stoul(value) : otherwise;
}

struct tally {
    unsigned long kills = 0;
    std::map<job_status, unsigned long> ends;
    unsigned long interrupted_calls = 0;
    unsigned long cut_replies = 0;
    unsigned long messages = 0;
    unsigned long messages_in_flight = 0;  ///< Those that a kill found in the inbox.
};

class crashing_conversation {
public:
    crashing_conversation(std::mt19937& chance, tally& totals) : chance_(chance), totals_(totals) {
        run_bash(place_.path(), "git init -q work");
        server_.answer_first = answer_subagent;
    }

    void live_until_killed() {
        script(true);
        program agent;
        const std::vector<std::string> typed{next_message(), next_message()};
        for (const std::string& text : typed) {
            const json::object line{
                {"type", "user"}, {"text", text}, {"urgency", chance_() % 2 == 0 ? "immediate" : "deferred"}};
            agent.input += json::serialize(line) + '\n';
        }
        start(agent);
        // Half count from the first request, so that a slow build is not always killed before it has done anything.
        if (const std::size_t seen = server_.requests.size(); chance_() % 2 == 0) {
            events_.until([&] { return server_.requests.size() > seen || agent.has_exited(); });
        }
        // From 2 to 120 ms, as often among the first steps as among the last.
        const double milliseconds = 2 * std::pow(60.0, std::uniform_real_distribution(0.0, 1.0)(chance_));
        const double until_post = std::uniform_real_distribution(0.0, milliseconds)(chance_);
        let_pass(until_post);
        post_message();
        let_pass(milliseconds - until_post);
        agent.signal(SIGKILL);
        events_.until([&] { return agent.has_exited(); });
        REQUIRE_MESSAGE((agent.status() == -SIGKILL || agent.status() == 0), agent.err());
        totals_.kills += agent.status() == -SIGKILL ? 1 : 0;
        note_accepted(typed);
        if (chance_() % 4 == 0) kill_a_waiting_keeper();
    }

    void live_to_the_end() {
        script(false);
        program agent;
        start(agent);
        events_.until([&] { return agent.has_exited(); });
        REQUIRE_MESSAGE(agent.status() == 0, agent.err());
        started_ = true;
    }

    void check() {
        events_.until([] { return descendants().empty(); });
        std::multiset<std::string> ran;
        std::istringstream runs(place_.read("work/runs"));
        for (std::string id; runs >> id;) ran.insert(id);
        for (const auto& id : ran) REQUIRE_MESSAGE(ran.count(id) == 1, id, " ran twice");

        check_messages();
        check_calls(ran);
        auto told = ends_told();
        const store::job_store jobs = records();
        for (const std::filesystem::path name : store::native_file_system()->list(jobs.records_folder())) {
            if (name.extension() != ".json") continue;
            const job_record job = jobs.load(name.stem()).value();
            const std::string& call_id = job.spec.source_tool_call_id;
            INFO("job ", call_id);
            REQUIRE(told.count(job.id()) == 1);
            const json::object end = told.extract(job.id()).mapped();
            REQUIRE(end.at("status") == json::string_view(to_string(job.status())));
            ++totals_.ends[job.status()];
            const bool did_run = ran.erase(call_id) == 1;
            const auto has_completed = [&](const std::string& id) {
                return jobs.load(id).value().status() == job_status::completed;
            };
            const bool could_start = std::ranges::all_of(job.spec.after, has_completed);
            REQUIRE((could_start || !did_run));
            if (job.status() == job_status::cancelled ||
                (job.status() == job_status::interrupted && has_killed_keeper_))
                continue;
            REQUIRE((job.status() == job_status::skipped) != could_start);
            if (!could_start) continue;
            REQUIRE(end.at("result").at("content") == json::string_view(call_id + "\n"));
            if (job.spec.kind == tools::subagent_kind) continue;
            REQUIRE(did_run);
            REQUIRE(end.at("exit_code") == std::stoi(call_id.substr(1)) % 3);
        }
        REQUIRE(told.empty());
        for (const auto& id : ran) REQUIRE_MESSAGE(id.starts_with('f'), id, " ran with no record");
    }

    /// Every command added to one file, so a single change that is in no step would keep that from going.
    void undo_everything() {
        supervisor jobs(events_.executor(), {.storage = where()});
        const tools::checkpoints saved(where(), nullptr);
        tools::undo_plan plan = events_.run(saved.plan_undo(jobs, {.steps = 1000}));
        plan.takes_doubtful = true;
        events_.run(saved.undo(jobs, plan));
        events_.run(jobs.async_close());
        REQUIRE_FALSE(place_.has("work/runs"));
    }

private:
    storage where() const { return storage{place_.path() / "work", place_.path() / "state/whilst"}.resolved(); }
    store::job_store records() const { return where().jobs(); }

    void let_pass(double milliseconds) {
        events_.context.restart();
        events_.context.run_for(std::chrono::microseconds(std::lround(milliseconds * 1000)));
    }

    std::string next_message() { return sent_.emplace_back(fmt::format("message-{}-end", ++totals_.messages)); }

    void post_message() {
        const whilst::workspace outsider(events_.executor(), {{.storage = where()}});
        const std::string text = *accepted_.insert(next_message()).first;
        outsider.send(newest_conversation, {text, chance_() % 16 == 0 ? urgency::interrupt : urgency::immediate});
    }

    /// A line on stdin has been accepted if it has reached the inbox or the conversation.
    void note_accepted(const std::vector<std::string>& typed) {
        for (const char* folder : {"inbox", "conversations"}) {
            std::error_code missing;
            for (const auto& entry :
                 std::filesystem::recursive_directory_iterator(where().state_folder() / folder, missing)) {
                // A draft that was killed before its rename has reached neither.
                if (!entry.is_regular_file() || entry.path().extension() == ".tmp") continue;
                totals_.messages_in_flight += entry.path().extension() == ".json" ? 1 : 0;
                const std::string stored = place_.read(entry.path());
                for (const std::string& text : typed) {
                    if (contains(stored, text)) accepted_.insert(text);
                }
            }
        }
    }

    void check_messages() const {
        const std::string& request = last_request();
        for (const std::string& text : sent_) {
            INFO(text);
            REQUIRE(contains(request, text) == accepted_.contains(text));
            REQUIRE(request.find(text) == request.rfind(text));
        }
    }

    /// Each command that ran is among the model's calls, and each call is followed by its one result.
    void check_calls(const std::multiset<std::string>& ran) const {
        std::vector<std::string> calls;
        std::size_t answered = 0;
        const json::value request = json::parse(last_request());
        for (const auto& entry : request.at("messages").as_array()) {
            if (entry.at("role") == "tool") {
                REQUIRE(entry.at("tool_call_id") == json::string_view(calls.at(answered++)));
                continue;
            }
            REQUIRE(answered == calls.size());
            for (const auto& made : items_of(field(entry, "tool_calls"))) calls.emplace_back(made.at("id").as_string());
        }
        REQUIRE(answered == calls.size());
        // A subagent's command is in its own conversation.
        for (const auto& id : ran) REQUIRE_MESSAGE(std::ranges::count(calls, id) == (id.starts_with("ft") ? 0 : 1), id);
    }

    const std::string& last_request() const {
        const auto is_subagents = [](const auto& one) { return answer_subagent(one).has_value(); };
        return std::find_if_not(server_.requests.rbegin(), server_.requests.rend(), is_subagents)->body;
    }

    void start(program& agent) {
        agent.environment["OPENAI_BASE_URL"] = server_.url();
        agent.environment["OPENAI_MODEL"] = "scripted";
        agent.environment["XDG_STATE_HOME"] = place_.path() / "state";
        std::vector<std::string> arguments{"run", "Go on.", "--yes", "--max-jobs", "6", "-C", place_.path() / "work"};
        if (const char* mode = std::getenv("WHILST_MODE")) arguments.insert(arguments.end(), {"--mode", mode});
        if (!agent.input.empty()) arguments.insert(arguments.end(), {"--input-format", "jsonl"});
        if (started_) arguments.emplace_back("--continue");
        agent.start(std::move(arguments));
    }

    void add_call(json::array& calls, char kind, const char* tool,
                  const std::function<json::object(std::string)>& make) {
        const std::string id = kind + std::to_string(++calls_made_);
        const json::object function{{"name", tool}, {"arguments", json::serialize(make(id))}};
        calls.push_back({{"index", calls.size()}, {"id", id}, {"type", "function"}, {"function", function}});
    }

    void add_to_graph(const std::string& id, json::object& arguments) {
        arguments["name"] = id;
        if (!names_.empty() && chance_() % 3 == 0)
            arguments["after"] = json::array(1, json::value(names_[chance_() % names_.size()]));
        names_.push_back(id);
    }

    /// A subagent runs one command, named after it, and then answers.
    static std::optional<scripted_response> answer_subagent(const received_request& request) {
        std::string id;
        if (!RE2::PartialMatch(request.body, R"re("role":"user","content":"Be (t\d+))re", &id)) return std::nullopt;
        if (contains(request.body, R"("role":"tool")")) return scripted_response{chat_reply(id + "\n")};
        const json::object arguments{{"command", fmt::format("echo f{} >>runs; sleep 0.01", id)}};
        const json::object function{{"name", "shell"}, {"arguments", json::serialize(arguments)}};
        return reply_with(json::array(1, json::object{{"id", "inner"}, {"function", function}}));
    }

    /// Its job is then interrupted, and what comes after it is skipped.
    void kill_a_waiting_keeper() {
        const auto name_of = [](pid_t process) {
            std::string name;
            std::ifstream("/proc/" + std::to_string(process) + "/comm") >> name;
            return name;
        };
        const auto all = descendants();
        for (const pid_t process : all) {
            // A keeper's child has its name too, until it becomes bash.
            const bool is_keeper =
                name_of(process) == "whilst-keeper" && name_of(parent_of(process)) == "whilst-launcher";
            if (!is_keeper || std::ranges::count(all, process, parent_of) > 0 || chance_() % 8 != 0) continue;
            has_killed_keeper_ = true;
            return kill_descendant(process);
        }
    }

    void add_command(json::array& calls, bool in_background) {
        add_call(calls, in_background ? 'j' : 'f', "shell", [&](const std::string& id) {
            const bool is_instant = chance_() % 4 == 0;
            const auto pause = is_instant ? ":" : fmt::format("sleep 0.0{:02}", chance_() % (in_background ? 80 : 10));
            const auto command = fmt::format("echo {0} >>runs; {1}; echo {0}; exit {2}", id, pause, calls_made_ % 3);
            json::object arguments{{"command", command}, {"run_in_background", in_background}};
            if (in_background) add_to_graph(id, arguments);
            return arguments;
        });
    }

    static scripted_response reply_with(const json::array& calls) {
        const std::string event = R"(data: {"choices":[{"finish_reason":"tool_calls","delta":{"tool_calls":)" +
                                  json::serialize(calls) + "}}]}\n\ndata: [DONE]\n\n";
        return {stream_head() + http_chunk(event) + http_chunk("")};
    }

    /// The calls come one or a few at a time, over some tens of milliseconds, so that kills fall inside the reply.
    scripted_response streamed(const json::array& calls) {
        scripted_response response{stream_head()};
        for (const json::value& one : calls) {
            const std::string event =
                R"(data: {"choices":[{"delta":{"tool_calls":[)" + json::serialize(one) + "]}}]}\n\n";
            if (response.later.empty() || chance_() % calls.size() < 6) response.later.emplace_back();
            response.later.back() += http_chunk(event);
        }
        // Now and then the reply runs to its length limit.
        const std::string reason = chance_() % 8 == 0 ? "length" : "tool_calls";
        response.later.push_back(
            http_chunk(R"(data: {"choices":[{"finish_reason":")" + reason + "\"}]}\n\ndata: [DONE]\n\n") +
            http_chunk(""));
        response.pause = std::chrono::milliseconds(1 + chance_() % 8);
        return response;
    }

    void script(bool with_work) {
        server_.responses.clear();
        for (int reply = 0; with_work && reply < 2; ++reply) {
            json::array calls;
            names_.clear();
            add_call(calls, 't', "task", [&](const std::string& id) {
                json::object arguments{{"description", "Be " + id}};
                add_to_graph(id, arguments);
                return arguments;
            });
            // Enough, now and then, for a reply's jobs to be submitted in several groups.
            const std::size_t count = chance_() % 4 == 0 ? 40 : 4;
            for (std::size_t i = 0; i < count; ++i) add_command(calls, true);
            const std::size_t highest = store::native_file_system()->list(records().records_folder()).size() + count;
            const auto any_job = [&](auto) {
                return json::object{{"job_id", store::format_handle(highest - chance_() % 4)}};
            };
            add_call(calls, 'c', "cancel_background_job", any_job);
            if (chance_() % 2 == 0) add_command(calls, false);
            server_.responses.push_back(chance_() % 4 == 0 ? reply_with(calls) : streamed(calls));
        }
        for (int i = 0; i < 200; ++i) server_.responses.push_back({chat_reply("waiting")});
    }

    /// Each job's end in the last request, by event or by a cancel's reply.
    std::multimap<std::string, json::object> ends_told() {
        std::multimap<std::string, json::object> told;
        const json::value request = json::parse(last_request());
        for (const auto& entry : request.at("messages").as_array()) {
            const auto* content = entry.at("content").if_string();
            if (content == nullptr) continue;
            totals_.interrupted_calls += content->starts_with("Error [interrupted]") ? 1 : 0;
            totals_.cut_replies += contains(std::string(*content), "The rest was lost") ? 1 : 0;
            // Adjacent user messages may have been merged, a line each.
            std::istringstream lines{std::string(*content)};
            for (std::string line; std::getline(lines, line);) {
                if (!line.starts_with('{')) continue;
                json::object fields = json::parse(line).as_object();
                if (fields.contains("runtime_event")) fields = json::object(fields.at("runtime_event").as_object());
                if (fields.at("status") != "running" && fields.at("status") != "queued")
                    told.emplace(fields.at("job_id").as_string(), fields);
            }
        }
        return told;
    }

    std::mt19937& chance_;
    tally& totals_;
    scratch place_;
    loop events_;
    http_server server_{events_};
    std::vector<std::string> sent_;
    std::set<std::string> accepted_;
    int calls_made_ = 0;
    bool started_ = false;
    bool has_killed_keeper_ = false;
    std::vector<std::string> names_;  ///< Of the jobs of the reply that is being made.
};

TEST_CASE("killed at any moment, no end or message is lost or doubled, no command runs twice and no process is left") {
    const unsigned long seed = setting_or("WHILST_SEED", 1);
    std::mt19937 chance(seed);
    tally totals;
    while (totals.kills < setting_or("WHILST_KILLS", 60)) {
        INFO("seed ", seed, ", after ", totals.kills, " kills");
        const process_guard guard;
        crashing_conversation conversation(chance, totals);
        conversation.live_to_the_end();
        for (int i = 0; i < kills_per_conversation; ++i) conversation.live_until_killed();
        conversation.live_to_the_end();
        conversation.check();
        conversation.undo_everything();
    }
    CHECK(totals.ends[job_status::completed] + totals.ends[job_status::failed] > 0);
    CHECK(totals.messages_in_flight > 0);
    CHECK(totals.cut_replies > 0);
    MESSAGE(totals.kills, " kills; jobs: ", totals.ends[job_status::completed], " completed, ",
            totals.ends[job_status::failed], " failed, ", totals.ends[job_status::cancelled], " cancelled, ",
            totals.ends[job_status::skipped], " skipped, ", totals.ends[job_status::interrupted], " interrupted; ",
            totals.interrupted_calls, " calls interrupted; ", totals.cut_replies, " replies cut; ", totals.messages,
            " messages, with ", totals.messages_in_flight, " found in the inbox at a kill");
}

}  // namespace
}  // namespace whilst::test

#include "apps/cli/demo/demo.hpp"
#include "apps/cli/terminal/console.hpp"
#include "apps/cli/terminal/input.hpp"

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include <charconv>

namespace whilst::cli {
namespace {

constexpr const char* sample_program = R"sh(echo "$(seq 2 "$1" | factor | grep -c '^[0-9]*: [0-9]*$') primes up to $1"
)sh";

constexpr const char* sample_test = R"sh(sleep 0.5  # stands in for a slow test
known=(0 4 25 168 1229)
[ "$(bash primes.sh $((10 ** $1)))" = "${known[$1]} primes up to $((10 ** $1))" ] && echo "test $1 passed"
)sh";

constexpr const char* sample_build = R"sh(case $1 in  # the pauses stand in for work
    docs) pause=0.09 ;;
    arm) pause=0.6 ;;
    x86) pause=0.15 ;;
    *) pause=3 ;;
esac
for percent in 0 10 20 30 40 50 60 70 80 90; do
    echo "$percent%"
    sleep "$pause"
done
echo "built $1"
)sh";

constexpr const char* sample_release = R"sh(echo >>runs
sleep 0.5  # stands in for an upload
echo "released with receipt $RANDOM, on run $(wc -l <runs) of this script"
)sh";

/// What a request holds, sorted. Like any model, a scripted one knows nothing else of the run.
struct sightings {
    sightings(const model_request& request) {  // NOLINT(*-explicit-*): a script takes this in place of its request.
        std::map<std::string, std::string> tool_of_call;
        for (const auto& one : request.messages) {
            if (one->is_error) throw error(errc::model_failed, "the demo cannot go on: " + one->text);
            for (const auto& call : one->calls) tool_of_call[call.id] = call.name;
            if (one->role == role::tool) results.emplace_back(tool_of_call.at(one->call_id), one->text);
            if (one->role != role::user) continue;
            if (!one->text.starts_with('{')) {
                said.push_back(one->text);
            } else if (auto event = json::parse(one->text).at("runtime_event");
                       kind_of_event(event.as_object()) == event_kind::job_ended) {
                ends.push_back(std::move(event));
            }
        }
    }

    /// The results of the calls of one tool, oldest first.
    std::vector<std::string> results_of(std::string_view tool) const {
        std::vector<std::string> found;
        for (const auto& [name, result] : results) {
            if (name == tool) found.push_back(result);
        }
        return found;
    }

    std::vector<std::string> said;                             ///< By the user.
    std::vector<json::value> ends;                             ///< The events of jobs that have ended.
    std::vector<std::pair<std::string, std::string>> results;  ///< A tool's name, and what it gave.
};

message saying(std::string text, std::vector<tool_call> calls = {}) {
    return {.role = role::assistant, .text = std::move(text), .calls = std::move(calls)};
}

tool_call shell_call(std::string_view command, bool in_background) {
    const json::object arguments{{"command", command}, {"run_in_background", in_background}};
    return {.name = "shell", .arguments = json::serialize(arguments)};
}

tool_call call_with(std::string tool, std::string_view argument, std::string_view value) {
    json::object arguments;
    arguments[argument] = value;
    return {.name = std::move(tool), .arguments = json::serialize(arguments)};
}

std::string string_at(const json::value& object, std::string_view key) {
    return std::string(object.at(key).as_string());
}

double seconds_of(const json::value& end) {
    return end.at("duration_ms").to_number<double>() / 1000;
}

/// The last line of output in a job's event, or in the reply to a query.
std::string last_output_of(const json::value& job) {
    const json::value& result = job.at("result");
    return std::string(last_line_of(result.is_null() ? string_at(job, "output") : string_at(result, "content")));
}

void expect_status(const json::value& job, std::string_view status) {
    if (string_at(job, "status") == status) return;
    throw error(errc::model_failed, fmt::format("the demo cannot go on: {} is {}, not {}: {}", string_at(job, "handle"),
                                                string_at(job, "status"), status, last_output_of(job)));
}

/// Runs the same tests in both ways, and times each by the clock.
class timed_comparison {
public:
    message operator()(const sightings& seen) {
        if (seen.results.empty()) {
            lap();
            return saying("First one after another.", test_calls(false));
        }
        if (seen.results.size() == tests) {
            in_turn_ = lap();
            return saying(fmt::format("That took {:.1f} s. Now side by side.", in_turn_), test_calls(true));
        }
        for (const auto& end : seen.ends) expect_status(end, "completed");
        if (seen.ends.size() < tests) return saying(fmt::format("{} of {} are done.", seen.ends.size(), tests));
        return saying(fmt::format("{} tests passed: in {:.1f} s one after another, and in {:.1f} s side by side.",
                                  seen.ends.size(), in_turn_, lap()));
    }

private:
    using stopwatch = std::chrono::steady_clock;
    static constexpr std::size_t tests = 4;

    static std::vector<tool_call> test_calls(bool in_background) {
        std::vector<tool_call> calls(tests);
        for (std::size_t i = 0; i < tests; ++i)
            calls[i] = shell_call(fmt::format("bash test.sh {}", i + 1), in_background);
        return calls;
    }

    double lap() {
        const auto now = stopwatch::now();
        return std::chrono::duration<double>(now - std::exchange(lap_start_, now)).count();
    }

    stopwatch::time_point lap_start_;
    double in_turn_ = 0;
};

std::string account_of(const json::value& end) {
    expect_status(end, "completed");
    return fmt::format("{} took {:.1f} s: {}.", string_at(end, "handle"), seconds_of(end), last_output_of(end));
}

std::string last_word_of(std::string_view sentence) {
    sentence = sentence.substr(0, sentence.find_last_not_of(".?") + 1);
    return std::string(sentence.substr(sentence.rfind(' ') + 1));
}

message answer_meanwhile(const sightings& seen) {
    if (seen.results.empty()) return saying("", {shell_call("bash build.sh x86", true)});
    if (seen.said.size() == 1)
        return saying(seen.ends.empty() ? "The build is running." : account_of(seen.ends.front()));

    const auto file = last_word_of(seen.said.back());
    const auto read = seen.results_of("read_file");
    if (read.empty()) return saying("", {call_with("read_file", "path", file)});
    if (!seen.ends.empty()) return saying(account_of(seen.ends.front()));
    return saying(fmt::format(R"({} says "{}" The build is still running.)", file, trimmed(read.front())));
}

message change_course(const sightings& seen) {
    if (seen.results.empty()) return saying("", {shell_call("bash build.sh everything", true)});
    if (seen.said.size() == 1) return saying("This will take a while.");

    const auto& stopped = seen.ends.at(0);
    expect_status(stopped, "cancelled");
    if (seen.results.size() == 1) {
        return saying(fmt::format("{} was stopped after {:.1f} s.", string_at(stopped, "handle"), seconds_of(stopped)),
                      {shell_call("bash primes.sh " + last_word_of(seen.said.back()), false)});
    }
    return saying(fmt::format("There are {}.", trimmed(seen.results.back().second)));
}

int percent_of(const json::value& job) {
    if (job.at("status") == "completed") return 100;
    const auto line = last_output_of(job);
    int percent = 0;
    std::from_chars(line.data(), line.data() + line.size(), percent);
    return percent;
}

message query_the_rest(const sightings& seen) {
    const auto first = string_at(seen.ends.front(), "handle");
    std::vector<tool_call> queries;
    for (const auto& placeholder : seen.results_of("shell")) {
        const auto handle = string_at(json::parse(placeholder), "handle");
        if (handle != first) queries.push_back(call_with("query_background_job", "job_id", handle));
    }
    return saying(first + " ended first. How far are the others?", std::move(queries));
}

message cancel_the_laggard(const sightings& seen) {
    if (seen.results.empty()) {
        return saying("", {shell_call("bash build.sh x86", true), shell_call("bash build.sh arm", true),
                           shell_call("bash build.sh docs", true)});
    }
    if (seen.ends.empty()) return saying("All three are running.");

    std::vector<json::value> others;
    for (const auto& reply : seen.results_of("query_background_job")) others.push_back(json::parse(reply));
    if (others.empty()) return query_the_rest(seen);
    std::ranges::sort(others, {}, percent_of);
    const auto laggard = string_at(others.front(), "handle");
    const auto runner_up = string_at(others.back(), "handle");

    const auto cancelled = seen.results_of("cancel_background_job");
    if (cancelled.empty()) {
        return saying(fmt::format("{} is at {}% and {} at {}%, so {} goes.", runner_up, percent_of(others.back()),
                                  laggard, percent_of(others.front()), laggard),
                      {call_with("cancel_background_job", "job_id", laggard)});
    }
    expect_status(json::parse(cancelled.front()), "cancelled");
    // If the query showed the runner-up's end, no event brings it.
    const auto& second = seen.ends.size() > 1 ? seen.ends.back() : others.back();
    if (second.at("status") == "running") return saying(runner_up + " may finish.");
    return saying(fmt::format("{} {} {} was cancelled.", account_of(seen.ends.front()), account_of(second), laggard));
}

tool_call step_call(std::string_view command, std::string_view name, json::array after) {
    const json::object arguments{{"command", command}, {"name", name}, {"after", std::move(after)}};
    return {.name = "shell", .arguments = json::serialize(arguments)};
}

message release_once(const sightings& seen) {
    if (seen.results.empty()) {
        return saying("", {step_call("bash build.sh docs", "build", {}),
                           step_call("bash test.sh 1", "test", json::array(1, "build")),
                           step_call("bash release.sh", "release", json::array(1, "test"))});
    }
    if (seen.ends.empty()) return saying("The pipeline is on its way.");
    for (const auto& end : seen.ends) expect_status(end, "completed");
    const auto release =
        std::ranges::find(seen.ends, "release", [](const auto& end) { return string_at(end, "name"); });
    return saying(
        fmt::format("{} steps ran. {}", seen.ends.size(), release != seen.ends.end() ? account_of(*release) : ""));
}

}  // namespace

std::vector<scene> demo_scenes() {
    return {{.title = "Four jobs side by side, against one after another",
             .prompt = "Run the four tests in both ways, and time them.",
             .script = timed_comparison()},
            {.title = "A question is answered during a job",
             .prompt = "Build for x86.",
             .script = answer_meanwhile,
             .remark = "Meanwhile, what is in README.md?"},
            {.title = "An interrupt",
             .prompt = "Build everything.",
             .script = change_course,
             .remark = "Stop. Just count the primes up to 5000.",
             .remark_urgency = urgency::interrupt},
            {.title = "Three jobs at different speeds",
             .prompt = "Build x86, arm and docs. When the first ends, cancel the slowest.",
             .script = cancel_the_laggard},
            {.title = "The agent is killed, and its pipeline finishes without it",
             .prompt = "Build, test and publish the release.",
             .script = release_once,
             .crashes = true}};
}

std::map<std::string, std::string> demo_files() {
    return {{"README.md", "primes.sh counts the primes up to a limit.\n"},
            {"primes.sh", sample_program},
            {"test.sh", sample_test},
            {"build.sh", sample_build},
            {"release.sh", sample_release}};
}

}  // namespace whilst::cli
